"""How far apart rows lie, from which methods draw their default lengths."""

import numpy as np

from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx.distance._items import Items
from clusterx.distance._search import nearest_among
from clusterx.distance._twins import first_copies

_MOST_ROWS = 2000
_MOST_QUERIES = 200


def spacing(table: Table, n_near: float, quantile: float, job: Job) -> float:
    """A quantile of the distance within which a row has about `n_near` others. 0 if all are equal.

    It is measured on a fixed sample, whose equal rows count once. One column takes thrice as many.
    """
    if table.width == 1:  # along a line, a few rows span less of a cluster
        n_near *= 3
    size = min(table.n_rows, _MOST_ROWS)
    drawn = np.random.default_rng(0).choice(table.n_rows, size, replace=False)
    sample = table.take(drawn)
    sample = sample.take(first_copies(sample.values + 0, 1).rows)
    rank = min(max(round(n_near * sample.n_rows / table.n_rows), 1), sample.n_rows // 4)
    if rank == 0:
        return float(np.ptp(sample.values.astype(float), axis=0).max()) / 8
    known = Items(sample, "euclidean").in_float64()
    with job.uncounted():
        asked = known.take(np.arange(min(sample.n_rows, _MOST_QUERIES)))
        distances = nearest_among(asked, known, job, rank + 1)[1][:, -1]
    return float(np.sort(distances)[int(quantile * len(distances))])
