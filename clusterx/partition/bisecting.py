"""Bisecting k-means."""

import dataclasses
import heapq
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.steps import run
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx.partition._family import checked_rows, plain_steps
from clusterx.partition._source import nearest_centers, open_source, squares_to
from clusterx.partition.kmeans import KMeansResult

_COPY_COST = 4  # per value, in multiply-adds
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
    options = {"init": init, "n_init": n_init, "max_iter": max_iter, "tol": tol}
    quiet, n_iter, converged = job.quiet(), 0, True
    whole = run(plain_steps(table, 1, quiet, weights=weights, **options | {"init": "first"}), quiet)
    clusters = [_Cluster(np.arange(table.n_rows), whole.centers[0], whole.inertia)]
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
            rows = clusters[label].rows
            part = table if count == 1 else _part_of(table, rows, quiet)
            own = None if weights is None else weights[rows]
            try:
                fit = run(
                    plain_steps(part, 2, quiet, weights=own, rng=seed ^ count, **options), quiet
                )
            except ValueError:  # its rows are all equal
                continue
            clusters[label], other = _halves(part, rows, own, fit, quiet)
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


def _part_of(table: Table, rows: Array, job: Job) -> Table:
    """NumPy copies on one thread, which for long rows takes a third as long as their split."""
    if table.is_sparse or job.sized(_COPY_COST * len(rows) * table.width).n_threads == 1:
        return table.take(rows)
    values = np.empty((len(rows), table.width), table.dtype)
    _kernels.load("rows", values.itemsize).take_rows(table.values, rows, values, job)
    return table._replace(values=values)


def _halves(
    part: Table, rows: Array, weights: Array | None, fit: KMeansResult, job: Job
) -> list[_Cluster]:
    source = open_source(part, 2, False, fit.centers, job)
    squares = squares_to(source, source.scaled(fit.centers), fit.labels, job)
    squares = squares if weights is None else squares * weights
    halves = []
    for side, center in enumerate(fit.centers):
        inside = np.flatnonzero(fit.labels == side)
        error = float(squares.take(inside).sum()) / source.scale / source.scale
        halves.append(_Cluster(rows.take(inside), center, error))
    return halves


def _labels_of(members: list[Array], n_rows: int) -> Labels:
    labels = np.empty(n_rows, np.int32)
    for label, rows in enumerate(members):
        labels[rows] = label
    return labels
