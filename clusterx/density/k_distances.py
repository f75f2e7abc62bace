"""The sorted k-distances, from which DBSCAN's eps is read."""

import dataclasses

import numpy as np

from clusterx._base.job import Job
from clusterx._base.result import Result
from clusterx._base.summaries import counted
from clusterx._base.types import Bar, Floats, TableLike
from clusterx.density._arguments import rows_up_to
from clusterx.distance._items import as_items, finite_pairs
from clusterx.distance._search import nearest_in
from clusterx.distance.metrics import Metric

_FAR_SHARE = 0.002  # of the rows, which may be too far out to set the curve's scale


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class KDistances(Result):
    """For each row, the least eps at which it is core.

    Attributes
    ----------
    distances : ndarray of float64, shape (n,)
        In rising order.
    eps : float
        The knee of that curve, where it lies farthest below its chord. Rows beyond are not core.
    min_samples : int
    """

    distances: Floats
    eps: float
    min_samples: int

    def __repr__(self) -> str:
        return f"<KDistances: eps {self.eps:.6g} for {counted(len(self.distances), 'row')}>"


def k_distances(
    X: TableLike,
    min_samples: int = 5,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> KDistances:
    """Each row's distance to its `min_samples`-th nearest row, counting itself, and an eps.

    The arguments are those of `dbscan`.

    Examples
    --------
    >>> cx.k_distances([[0], [1], [2], [10], [11], [50]], 2)
    <KDistances: eps 1 for 6 rows>
    """
    job = Job(n_threads, progress)
    items = as_items(X, metric, job)
    min_samples = rows_up_to(min_samples, "min_samples", items.n_rows, 2)
    with job.showing("k_distances", "rows", items.n_rows):
        found = nearest_in(finite_pairs(items, job), items, items, min_samples - 1, job)[1]
    distances = np.sort(found[:, -1])
    curve = distances[distances > 0]
    if not len(curve):
        raise ValueError(
            f"every row has {min_samples - 1} equal ones, so any eps makes all rows core"
        )
    curve = curve[: len(curve) - int(_FAR_SHARE * len(curve))]
    knee = np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)
    return KDistances(distances, float(curve[knee]), min_samples)
