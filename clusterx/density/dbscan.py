"""DBSCAN."""

import dataclasses
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.gate import as_weights
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row
from clusterx._base.result import Clustering, with_input
from clusterx._base.steps import Steps, calling, run
from clusterx._base.types import Array, Bar, Labels, TableLike
from clusterx._kernels.records import quick
from clusterx.density._arguments import rows_up_to
from clusterx.distance._exemplars import Exemplars
from clusterx.distance._items import Items, as_items, finite_pairs, sweep_cost
from clusterx.distance._search import MAX_ROWS, suits_tree
from clusterx.distance._twins import without_twins
from clusterx.distance.metrics import Metric

_MORE_TREE_COLUMNS = 10  # a radius prunes from the start, and tiles would take two sweeps
_TREE_COST = 1000  # per row, in multiply-adds
_WEIGHT_ROUNDING = 1e-12


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DBSCANResult(Clustering):
    """Clusters of core rows, each with the other rows that are nearest to it and within `eps`.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Noise is -1. Clusters are numbered by their first rows.
    k : int
    core : ndarray of bool, shape (n,)
    eps : float
    min_samples : int
    """

    core: Array
    eps: float
    min_samples: int
    _exemplars: Exemplars  # the core rows, or failing any, row 0

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest core row if that is within `eps`, and otherwise -1.

        After a fit to precomputed distances, `X` holds those from new rows to the fitted ones.

        Examples
        --------
        >>> cx.dbscan([[0], [1], [2], [9]], 1, min_samples=3).predict([[1.5], [2.5]])
        array([ 0, -1], dtype=int32)
        """
        nearest, distances = self._exemplars.nearest(X, Job(n_threads))
        labels = self.labels[self._exemplars.rows[nearest[:, 0]]]
        return np.where(distances[:, 0] <= self.eps, labels, np.int32(-1))

    def _summary_lines(self) -> list[str]:
        return [
            f"DBSCAN with eps {self.eps:g} and min_samples {self.min_samples}: {self._headline()}"
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        counts = np.bincount(self.labels[self.core])
        return [("core", [f"{counts[j]:,}" for j in clusters])]


def dbscan(
    X: TableLike,
    eps: float,
    *,
    min_samples: int = 5,
    metric: Metric | None = None,
    weights: Any = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> DBSCANResult:
    """Join the rows that have many others near them, and leave the rest as noise.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    eps : float
        Rows at most this far apart are neighbours. `k_distances` suggests one.
    min_samples : int
        The neighbours that make a row core, counting itself.
    metric : str or metric object, optional
        Euclidean by default.
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 only gets a label.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rows done.

    Returns
    -------
    DBSCANResult

    References
    ----------
    M. Ester, H.-P. Kriegel, J. Sander and X. Xu (1996), A density-based algorithm for discovering
    clusters in large spatial databases with noise.

    Examples
    --------
    >>> cx.dbscan([[0], [1], [2], [10], [11], [50]], 1.5, min_samples=2).labels
    array([ 0,  0,  0,  1,  1, -1], dtype=int32)
    """
    job = Job(n_threads, progress)
    fit = run(
        dbscan_steps(X, eps, job, min_samples=min_samples, metric=metric, weights=weights), job
    )
    return with_input(fit, X, metric)


def dbscan_steps(
    X: TableLike, eps: float, job: Job, *, min_samples: int, metric: Metric | None, weights: Any
) -> Steps[DBSCANResult]:
    eps = arguments.positive_number(eps, "eps")
    items = members = as_items(X, metric, job)
    if items.n_rows > MAX_ROWS:
        raise ValueError(f"X has {items.n_rows:,} rows, and the limit is {MAX_ROWS:,}")
    if weights is None:
        min_samples = rows_up_to(min_samples, "min_samples", items.n_rows)
    else:
        weights = as_weights(weights, "weights", items.n_rows, "row", job)
        min_samples = arguments.whole_number(min_samples, "min_samples", 1)
        if min_samples * (1 - _WEIGHT_ROUNDING) > weights.sum():
            raise ValueError(
                f"min_samples is {min_samples}, but the weights sum to {weights.sum():g}"
            )
        if not weights.all():
            members, weights = items.take(np.flatnonzero(weights)), weights[weights > 0]
    labels, core = yield from dense_clusters(members, eps, min_samples, weights, job)
    k = int(labels[labels.argmax()]) + 1
    core_rows = core.nonzero()[0] if k else np.zeros(1, np.int64)
    exemplars = Exemplars.of(members, core_rows, job)
    if members is not items or exemplars.rounds_differently:
        nearest, distances = exemplars.nearest_to_own(items, job)
        labels, k = by_first_row(np.where(distances <= eps, labels[core_rows[nearest]], -1))
        core = np.zeros(items.n_rows, bool)
        core[exemplars.rows] = k > 0
    return DBSCANResult(labels, k, core, eps, min_samples, exemplars)


def dense_clusters(
    items: Items, eps: float, min_samples: int, weights: Array | None, job: Job
) -> Steps[tuple[Labels, Array]]:
    """The labels, and which rows are core. Weights are above 0."""
    pairs = finite_pairs(items, job)
    by_tree = suits_tree(pairs, items, more_columns=_MORE_TREE_COLUMNS)
    work = _TREE_COST * pairs.n_rows if by_tree else sweep_cost(pairs)
    yield work

    places = None
    if not by_tree and (fewer := without_twins(pairs, 1, True, job)):
        pairs, places = fewer[0], fewer[1].places
        weights = np.bincount(places, weights).astype(float)
    labels, core = np.empty(pairs.n_rows, np.int32), np.empty(pairs.n_rows, bool)
    call = _kernels.load("dense_clusters", 8).DbscanCall(
        pairs.source, by_tree, eps, min_samples * (1 - _WEIGHT_ROUNDING), weights, labels, core
    )
    with job.showing("dbscan", "rows", pairs.n_rows):
        yield calling(call, work)
    call.check()
    return (labels, core) if places is None else (labels[places], core[places])
