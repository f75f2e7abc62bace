"""Shadows."""

import dataclasses

import numpy as np

from clusterx._base.cells import NamedCells
from clusterx._base.gate import Table, matched
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.result import Clustering, Result, with_input
from clusterx._base.summaries import Summary, cluster_table, counted
from clusterx._base.types import Array, Floats, Labels, TableLike
from clusterx._kernels import shadows
from clusterx._kernels.records import quick
from clusterx.distance._items import Items, as_items
from clusterx.distance._search import nearest_among
from clusterx.distance._sources import read_rows
from clusterx.distance.metrics import Metric, resolve


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Shadow(Result):
    """How doubtful each row's nearest centre is: near 0 is clear, and near 1 doubtful.

    Attributes
    ----------
    values : ndarray of shape (n,)
        2 d1 / (d1 + d2), from the distances to the nearest two centres.
    labels, second : ndarrays of int32, shape (n,)
        Those centres.
    distances : ndarray of shape (n, 2)
    by_cluster : ndarray of shape (k,)
        The mean shadow; NaN for a centre without rows.
    closeness : ndarray of shape (k, k)
        The summed shadows of the rows of i whose second is j, over the size of i. The diagonal
        is 1.
    """

    values: Floats
    labels: Labels
    second: Labels
    distances: Floats
    by_cluster: Floats
    closeness: Floats

    def __repr__(self) -> str:
        return (
            f"<Shadow: mean {self.values.mean():.4f} over {counted(len(self.closeness), 'centre')}>"
        )

    def summary(self) -> Summary:
        """The mean, and a table of the clusters."""
        k = len(self.closeness)
        sizes = np.bincount(self.labels, minlength=k)
        table = cluster_table(np.arange(k), sizes, {"shadow": self.by_cluster})
        return Summary.of(f"Mean shadow: {self.values.mean():.4f}", "", *table)


def shadow(
    X: TableLike, centers: TableLike, *, metric: Metric | None = None, n_threads: int | None = None
) -> Shadow:
    """Each row's distance to its nearest centre, next to that to the second.

    Parameters
    ----------
    X : table of shape (n, d)
        With ``metric="precomputed"``, a square or condensed matrix; `centers` are then row numbers.
    centers : table of shape (k, d), or a result that has centres or means
    metric : str or metric object, optional
        By default that of a result, or Euclidean. One that learns does so from the centres,
        unless they are a result's.
    n_threads : int, optional
        By default, as many as this process may use.

    References
    ----------
    F. Leisch (2010), Neighborhood graphs, stripes and shadow plots for cluster visualization.

    Examples
    --------
    >>> cx.shadow([[0], [4], [10]], [[0], [10]]).values
    array([0. , 0.8, 0. ])
    """
    job = Job(n_threads)
    exemplars = getattr(centers, "_exemplars", None)
    is_given = isinstance(metric, str) and metric == "precomputed"
    if is_given or (
        metric is None and exemplars is not None and exemplars.items.metric == "precomputed"
    ):
        items = as_items(X, "precomputed", job)
        rows = _center_rows(getattr(centers, "medoids", centers), items.n_rows)
        others, k = items.take(rows), len(rows)
    elif metric is None and exemplars is not None:
        (items, others), k = exemplars.queries(X, job), len(exemplars.rows)
    else:
        items, others = _rows_and_centers(X, centers, metric, job)
        k = others.n_rows
    if k < 2:
        raise ValueError("shadows need at least 2 centres")
    check_fits(16 * k * k, f"The closeness of {k:,} centres", "Use fewer.")
    nearest, distances = nearest_among(items.in_float64(), others.in_float64(), job, 2, k)
    labels, values = np.empty((2, len(nearest)), np.int32), np.empty(len(nearest))
    closeness, by_cluster = np.zeros((k, k)), np.zeros(k)
    shadows.sum_shadows(nearest, distances, labels, values, closeness, by_cluster)
    floats: list[Array] = [values, distances, by_cluster, closeness]
    if items.data.dtype != values.dtype:
        floats = [part.astype(np.float32) for part in floats]
    fit = Shadow(floats[0], labels[0], labels[1], *floats[1:])
    return with_input(fit, X, metric)


def _center_rows(centers: TableLike, n: int) -> Array:
    rows = np.asarray(centers)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < n)).all():
        raise ValueError(f"with precomputed distances, centers must be row numbers below {n:,}")
    return rows.astype(np.int64)


def _rows_and_centers(
    X: TableLike, centers: TableLike, metric: Metric | None, job: Job
) -> tuple[Items, Items]:
    if isinstance(centers, Clustering):
        fit = centers
        centers = getattr(fit, "centers", getattr(fit, "means", None))
        if centers is None:
            raise ValueError(f"centers is a {type(fit).__name__}, which has none")
        centers = NamedCells(centers, getattr(fit, "columns", None))
        metric = getattr(fit, "metric", None) if metric is None else metric
    metric = resolve(metric)
    rows, points = read_rows(X, "X", metric, job), read_rows(centers, "centers", metric, job)
    if isinstance(rows, Table) and isinstance(points, Table):
        rows = matched(rows, "centers", points.columns, points.width)
    return Items(rows, metric), Items(points, metric, "centers")
