"""The max-min distance algorithm."""

import dataclasses

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.types import Bar, TableLike
from clusterx.distance._engine import Pairs
from clusterx.distance._items import as_items, finite_pairs
from clusterx.distance.metrics import Metric
from clusterx.partition.threshold import ThresholdResult

_LONG_ROW = 64  # multiply-adds


def maxmin(
    X: TableLike,
    theta: float = 0.5,
    *,
    first: int = 0,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> ThresholdResult:
    """Make the row farthest from all centres a centre, for as long as it is far enough.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    theta : float
        From 0 to 1. The threshold is this share of the distance between the first two centres.
    first : int
        The row that is the first centre.
    metric : str or metric object, optional
        Euclidean by default.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the centres found.

    Returns
    -------
    ThresholdResult

    References
    ----------
    B. G. Batchelor and B. R. Wilkins (1969), Method for location of clusters of patterns to
    initialise a learning machine.

    Examples
    --------
    >>> cx.maxmin([[0], [1], [6], [7], [13]], 0.4).founders
    array([0, 4, 2], dtype=int32)
    """
    job, theta = Job(n_threads, progress), arguments.share(theta, "theta")
    items = as_items(X, metric, job, keeps_float32=True)
    pairs = finite_pairs(items.in_float64(), job)
    first = arguments.whole_number(first, "first", 0, pairs.n_rows - 1)
    job.sized(10 * pairs.n_rows * ((cost := pairs.pair_cost) + 4))
    looks_ahead = cost >= _LONG_ROW and _waits_on_memory(pairs)
    with job.showing("maxmin", "centres"):
        labels, rows, threshold = _kernels.load("thresholds", 8).spread_centers(
            pairs.source, theta, first, looks_ahead, job
        )
    fit = ThresholdResult.on_rows(items, labels, rows, threshold, "max-min", job)
    if fit._exemplars.rounds_differently:
        fit = dataclasses.replace(fit, labels=fit._exemplars.nearest_to_own(items, job)[0])
    return with_input(fit, X, metric)


def _waits_on_memory(pairs: Pairs) -> bool:
    """Whether measuring several centres takes little longer than measuring one."""
    return pairs.prepared is not None and pairs.prepared.recipe.sum != "powers"
