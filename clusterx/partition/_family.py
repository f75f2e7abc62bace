"""What the methods that are built on k-means share."""

from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import Table, as_table, as_weights
from clusterx._base.job import Job
from clusterx._base.scales import power_of_two
from clusterx._base.steps import Steps, with_defaults
from clusterx._base.types import Array, TableLike
from clusterx.partition.kmeans import KMeansResult, kmeans, kmeans_steps


def checked_rows(
    X: TableLike, k: int, weights: Any, job: Job, takes_sparse: bool = True
) -> tuple[Table, int, Array | None, float]:
    """The table, k, the weights, and the scale by which the table's inertias were kept in range."""
    k = arguments.whole_number(k, "k", 1)
    table = as_table(X, "X", job, takes_sparse=takes_sparse)
    if weights is not None:
        weights = as_weights(weights, "weights", table.n_rows, "row", job)
    if k > table.n_rows:
        raise arguments.too_few_rows(k, table.n_rows, "row")
    if 1e-100 < table.largest < 1e100:
        return table, k, weights, 1.0
    scale, values = power_of_two(table.largest, 0), table.values
    values = values._replace(values=values.values * scale) if table.is_sparse else values * scale
    scaled = table._replace(values=values, least=table.least * scale, largest=table.largest * scale)
    return scaled, k, weights, scale


def counted_rows(table: Table, weights: Array | None) -> Array:
    """Those of positive weight."""
    return np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)


def plain_steps(table: Table, k: int, job: Job, **options: Any) -> Steps[KMeansResult]:
    """Lloyd's rounds, unless the options ask to refine."""
    return kmeans_steps(
        table, k, job, **with_defaults(kmeans, **{"refine": False, "rng": 0} | options)
    )
