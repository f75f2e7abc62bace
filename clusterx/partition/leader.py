"""The leader algorithm."""

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.scales import scaled_rows
from clusterx._base.types import Array, Bar, Labels, TableLike
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import as_items, finite_pairs
from clusterx.distance.metrics import Metric
from clusterx.partition.threshold import ThresholdResult


def leader(
    X: TableLike,
    threshold: float,
    *,
    fixed: bool | None = None,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> ThresholdResult:
    """One pass: a row joins its nearest centre within `threshold`, or else founds a cluster.

    Parameters
    ----------
    X : table of shape (n, d), or distances
        The result depends on the order of the rows.
    threshold : float
    fixed : bool, optional
        Whether a centre stays on its founder, or becomes the mean of its members. Means need dense
        rows and the Euclidean metric, and are the default there.
    metric : str or metric object, optional
        Euclidean by default.
    n_threads : int, optional
        The pass itself is sequential.
    progress : bool or tqdm bar
        Show the rows done.

    Returns
    -------
    ThresholdResult

    References
    ----------
    J. A. Hartigan (1975), Clustering Algorithms, chapter 3.

    Examples
    --------
    >>> cx.leader([[0], [2], [3], [9]], 2).labels
    array([0, 0, 0, 1], dtype=int32)
    >>> cx.leader([[0], [2], [3], [9]], 2, fixed=True).labels
    array([0, 0, 1, 2], dtype=int32)
    """
    job, threshold = Job(n_threads, progress), arguments.length(threshold, "threshold")
    items = as_items(X, metric, job, keeps_float32=True)
    table = items.dense_table if items.metric == "euclidean" else None
    if fixed is not None and arguments.flag(fixed, "fixed"):
        table = None
    elif table is None and (fixed is not None or items.metric == "euclidean"):
        what = "X is a sparse matrix" if items.is_sparse else f"the metric is {items.metric!r}"
        raise (TypeError if items.is_sparse else ValueError)(
            f"{what}, but centres that move need dense Euclidean rows: pass fixed=True"
        )
    labels = np.empty(items.n_rows, np.int32)
    with job.showing("leader", "rows", items.n_rows):
        if table is None:
            rows, pairs = np.empty(items.n_rows, np.int64), finite_pairs(items.in_float64(), job)
            k = _kernels.load("thresholds", 8).fix_leaders(
                pairs.source, threshold, rows, labels, job.sized(0)
            )
            fit = ThresholdResult.on_rows(items, labels, rows[:k], threshold, "leader", job)
            return with_input(fit, X, metric)
        centers = _moving_centers(table, threshold, labels, job)
    founders = np.searchsorted(
        np.maximum.accumulate(labels), np.arange(len(centers), dtype=np.int32)
    )
    fit = ThresholdResult(
        labels, len(centers), centers, founders.astype(np.int32), threshold, "leader",
        table.columns, Exemplars.of_points(items, centers, job),
    )  # fmt: skip
    return with_input(fit, X, metric)


def _moving_centers(table: Table, threshold: float, labels: Labels, job: Job) -> Array:
    kernel, (rows, scale) = _kernels.load("thresholds", 8), scaled_rows(table)
    panels, sizes, done, k = np.empty((0, table.width, kernel.panel_rows())), np.empty(0), 0, 0
    while done < len(rows):
        more = np.full((len(panels) + 4, *panels.shape[1:]), np.nan)
        panels, sizes = np.vstack([panels, more]), np.append(sizes, more[:, 0])
        done, k = kernel.follow_leaders(
            rows, threshold * scale, done, k, panels, sizes, labels, job
        )
    centers: Array = panels.transpose(0, 2, 1).reshape(-1, table.width)[:k] / scale
    return centers.astype(table.dtype, order="C")
