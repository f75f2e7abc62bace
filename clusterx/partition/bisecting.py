"""Bisecting k-means."""

import dataclasses
import heapq
from typing import Any, NamedTuple

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.steps import run
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx.partition._family import checked_rows
from clusterx.partition._source import nearest_centers, open_source
from clusterx.partition.kmeans import KMeansResult, Settings, source_steps

_LONG_ROW = 64  # columns, from which scattered rows are read as fast as a copy of them
_SPLITS = ("error", "size")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BisectingResult(KMeansResult):
    """As `KMeansResult`, but a row's label follows the splits, and may not be its nearest centre.

    Attributes
    ----------
    splits : ndarray of int32, shape (k - 1,)
        Split i divided this cluster into itself and cluster i + 1.
    split_centers : ndarray of shape (k - 1, 2, d)
        The centres of those two at the time.
    inertias : tuple of k floats
        With 1 to k clusters.
    """

    splits: Labels
    split_centers: Floats
    inertias: tuple[float, ...]

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """Each row's cluster, by taking the nearer side of each split that it meets.

        Examples
        --------
        >>> fit = cx.bisecting_kmeans([0, 1, 10, 11], 2, rng=0)
        >>> (fit.predict([-3, 12]) == fit.labels[[0, 3]]).all()
        np.True_
        """
        job = Job(n_threads)
        table = self._table(X, job)
        members = [np.arange(table.n_rows)]
        for cluster, centers in zip(self.splits, self.split_centers, strict=True):
            rows = members[cluster]
            source = open_source(table, 2, False, centers, job)._replace(
                subset=rows, n_rows=len(rows)
            )
            sides = nearest_centers(source, source.scaled(centers), job) if len(rows) else rows
            members[cluster] = rows[sides == 0]
            members.append(rows[sides == 1])
        return _labels_of(members, table.n_rows)

    def cut(self, k: int) -> Labels:
        """The labels after only the first k - 1 splits.

        Examples
        --------
        >>> np.bincount(cx.bisecting_kmeans([0, 1, 10, 11], 3, rng=0).cut(2))
        array([2, 2])
        """
        labels = np.arange(self.k, dtype=np.int32)
        for cluster in range(arguments.whole_number(k, "k", 1, self.k), self.k):
            labels[cluster] = labels[self.splits[cluster - 1]]
        return labels[self.labels]

    def _title(self) -> str:
        return "Bisecting k-means"


class _Cluster(NamedTuple):
    rows: Array
    center: Array
    error: float


def bisecting_kmeans(
    X: TableLike,
    k: int,
    *,
    split: str = "error",
    init: str = "k-means++",
    n_init: int = 1,
    weights: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-6,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> BisectingResult:
    """From one cluster, split the one with the largest error by 2-means until there are k.

    Parameters
    ----------
    X, k, weights, rng, n_threads
        As in `kmeans`.
    split : {"error", "size"}
        Split the cluster with the largest sum of squares, or with the most rows.
    init, n_init, max_iter, tol
        Those of `kmeans`, for each split.
    progress : bool or tqdm bar
        Show the splits made.

    Returns
    -------
    BisectingResult

    References
    ----------
    M. Steinbach, G. Karypis and V. Kumar (2000), A comparison of document clustering techniques.

    Examples
    --------
    >>> cx.bisecting_kmeans([0, 2, 10, 12, 40], 3, rng=0).inertias
    (1028.8, 104.0, 4.0)
    """
    job, seed = Job(n_threads, progress), arguments.seed_of(rng)
    arguments.one_of(split, "split", _SPLITS)
    arguments.one_of(init, "init", ("k-means++", "random", "first", "maxmin"))
    table, k, weights, scale = checked_rows(X, k, weights, job)
    settings = Settings.of(
        init=init, n_init=n_init, refine=False, metric=None, max_iter=max_iter, tol=tol, rng=0
    )
    quiet, n_iter, converged = job.quiet(), 0, True
    rows = np.arange(table.n_rows)
    whole, clusters = _divided(table, rows, weights, 1, settings._replace(start="first"), quiet)
    waiting, inertias = [(0.0, 0)], [whole.inertia]
    splits, split_centers = (
        np.empty(k - 1, np.int32),
        np.empty((k - 1, 2, table.width), table.dtype),
    )
    with job.showing("bisecting_kmeans", "splits", k - 1):
        while (count := len(clusters)) < k:
            if not waiting:
                raise arguments.too_few_rows(k, count)
            label = heapq.heappop(waiting)[1]
            rows, settings = clusters[label].rows, settings._replace(seed=seed ^ count)
            try:
                fit, (clusters[label], other) = _divided(table, rows, weights, 2, settings, quiet)
            except arguments.TooFewRowsError:  # its rows are all equal
                continue
            clusters.append(other)
            for half in (label, count):
                size = clusters[half].error if split == "error" else len(clusters[half].rows)
                heapq.heappush(waiting, (-size, half))
            splits[count - 1], split_centers[count - 1] = label, fit.centers
            inertias.append(sum(cluster.error for cluster in clusters))
            n_iter, converged = n_iter + fit.n_iter, converged and fit.converged
            job.advance(1)
    unscaled = tuple(inertia / scale / scale for inertia in inertias)
    fit = BisectingResult(
        _labels_of([cluster.rows for cluster in clusters], table.n_rows), k,
        np.array([cluster.center for cluster in clusters]) / scale, unscaled[-1], n_iter, converged,
        "euclidean", table.columns, splits, split_centers / scale, unscaled,
    )  # fmt: skip
    return with_input(fit, X)


def _divided(
    table: Table, rows: Array, weights: Array | None, k: int, settings: Settings, job: Job
) -> tuple[KMeansResult, list[_Cluster]]:
    """k-means on these rows."""
    if len(rows) == table.n_rows:
        source = open_source(table, k, False, None, job)
    elif table.width >= _LONG_ROW and weights is None and not table.is_sparse:
        source = open_source(table, k, False, None, job)._replace(subset=rows, n_rows=len(rows))
    else:
        source = open_source(table.take(rows), k, False, None, job)
        weights = None if weights is None else weights[rows]
    errors = np.zeros(k)
    fit = run(source_steps(table, source, k, settings, weights, None, job, errors), job)
    return fit, [
        _Cluster(rows.take(np.flatnonzero(fit.labels == j)), fit.centers[j], error)
        for j, error in enumerate(errors.tolist())
    ]


def _labels_of(members: list[Array], n_rows: int) -> Labels:
    labels = np.empty(n_rows, np.int32)
    for label, rows in enumerate(members):
        labels[rows] = label
    return labels
