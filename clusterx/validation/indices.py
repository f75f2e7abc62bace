"""Sums of squares, and the indices that are one number."""

import dataclasses
import math
from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import row_blocks
from clusterx._base.job import Job
from clusterx._base.moments import scatter_between
from clusterx._base.result import Result
from clusterx._base.summaries import Summary, cluster_table
from clusterx._base.types import Array, Bar, Floats, TableLike
from clusterx._kernels.records import quick
from clusterx.distance._items import finite_pairs, sweep_cost
from clusterx.distance.metrics import Metric
from clusterx.distance.pairwise import cdist
from clusterx.validation._labelled import Geometry, Labelled, as_labelled, geometry_of


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SumsOfSquares(Result):
    """How a clustering divides the rows' scatter.

    Attributes
    ----------
    within : float
        The squared distances from rows to their clusters' means.
    between : float
        Size x the squared distance from each cluster's mean to the grand mean.
    total : float
    explained : float
        `between` over `total`; 0 if all rows are equal.
    between_centers : float
        As `between`, without the sizes, and about the mean of the centres.
    by_cluster : ndarray of shape (k,)
        The part of `within` in each of `classes`.
    classes, sizes : ndarrays of shape (k,)
    n_noise : int
    """

    within: float
    between: float
    total: float
    explained: float
    between_centers: float
    by_cluster: Floats
    classes: Array
    sizes: Array
    n_noise: int

    def __repr__(self) -> str:
        return f"<SumsOfSquares: {self._headline()}>"

    def summary(self) -> Summary:
        """The totals, and a table of the clusters."""
        table = cluster_table(self.classes, self.sizes, {"within": self.by_cluster})
        return Summary.of(f"Sums of squares: {self._headline()}", "", *table)

    def _headline(self) -> str:
        return (
            f"within {self.within:.6g}, between {self.between:.6g}, {self.explained:.1%} explained"
        )


def sums_of_squares(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> SumsOfSquares:
    """The scatter within and between clusters. The arguments are those of `silhouette`.

    In a metric other than Euclidean, a cluster's sum is that of the squared distances over its
    ordered pairs, divided by twice its size.

    Examples
    --------
    >>> cx.sums_of_squares([[0], [2], [10], [12]], ["a", "a", "b", "b"])
    <SumsOfSquares: within 4, between 100, 96.2% explained>
    """
    job = Job(n_threads, progress)
    labelled = as_labelled(X, labels, metric, job)
    return sums_of(labelled, geometry_of(labelled, "sums_of_squares", job))


def _between(geometry: Geometry, weights: Array) -> float:
    if geometry.centers is None:
        return float((geometry.separations * weights).sum(axis=1) @ weights / (2 * weights.sum()))
    return float(np.add.reduce(scatter_between(geometry.centers, weights)[1]))


def sums_of(labelled: Labelled, geometry: Geometry) -> SumsOfSquares:
    within, between = float(geometry.within.sum()), _between(geometry, labelled.sizes.astype(float))
    among_centers, scale = _between(geometry, np.ones(labelled.k)), geometry.scale
    with np.errstate(over="ignore", under="ignore"):
        by_cluster = geometry.within / scale / scale
    return SumsOfSquares(
        within=within / scale / scale,
        between=between / scale / scale,
        total=(within + between) / scale / scale,
        explained=between / (within + between) if within + between else 0.0,
        between_centers=among_centers / scale / scale,
        by_cluster=by_cluster,
        classes=labelled.classes,
        sizes=labelled.sizes,
        n_noise=labelled.n_noise,
    )


def calinski_harabasz(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> float:
    """(between / (k - 1)) / (within / (n - k)). Higher is better, up to infinity.

    The arguments are those of `silhouette`.

    Examples
    --------
    >>> cx.calinski_harabasz([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    job = Job(n_threads, progress)
    labelled = as_labelled(X, labels, metric, job)
    labelled.needs_two_clusters("the Calinski-Harabasz index")
    return variance_ratio(labelled, geometry_of(labelled, "calinski_harabasz", job))


def variance_ratio(labelled: Labelled, geometry: Geometry) -> float:
    within, between = float(geometry.within.sum()), _between(geometry, labelled.sizes.astype(float))
    if within == between == 0:
        raise ValueError("the rows are all equal, so the Calinski-Harabasz index is undefined")
    n, k = int(labelled.sizes.sum()), labelled.k
    return between / within * (n - k) / (k - 1) if within else math.inf


def davies_bouldin(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> float:
    """The mean over clusters of the worst (spread + other's spread) / separation. Lower is better.

    A spread is the mean distance to the centre. Two clusters with one centre give infinity. The
    arguments are those of `silhouette`.

    Examples
    --------
    >>> cx.davies_bouldin([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    job = Job(n_threads, progress)
    labelled = as_labelled(X, labels, metric, job)
    labelled.needs_two_clusters("the Davies-Bouldin index")
    return worst_overlap(labelled, geometry_of(labelled, "davies_bouldin", job, True), job)


def worst_overlap(labelled: Labelled, geometry: Geometry, job: Job) -> float:
    spreads, total, k = geometry.distances / labelled.sizes, 0.0, labelled.k
    for block in row_blocks(k, k // 8 + 1):
        if geometry.separations is None:
            centers: Any = geometry.centers
            apart = cdist(centers[block], centers, n_threads=job.requested_threads)
        else:
            apart = np.sqrt(np.maximum(geometry.separations[block], 0))
        np.fill_diagonal(apart[:, block], np.inf)
        if not apart.all():
            return math.inf
        total += ((spreads[block, None] + spreads) / apart).max(axis=1).sum()
    return float(total / k)


def dunn(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> float:
    """The least distance between two clusters over the largest within one. Higher is better.

    The arguments are those of `silhouette`.

    Examples
    --------
    >>> cx.dunn([[0], [2], [10], [12]], [0, 0, 1, 1])
    4.0
    """
    job = Job(n_threads, progress)
    labelled = as_labelled(X, labels, metric, job)
    labelled.needs_two_clusters("the Dunn index")
    items, codes = labelled.items.in_float64(), labelled.codes
    if labelled.n_noise:
        items, codes = items.take(np.flatnonzero(codes >= 0)), codes[codes >= 0]
    pairs, kernel = finite_pairs(items, job), _kernels.load("triangle", 8)
    by_band = np.empty((kernel.count_bands(pairs.source), 2))
    with job.showing("dunn", "rows", len(codes)):
        kernel.find_gaps(
            pairs.source, codes.astype(float), by_band, job.sized(sweep_cost(pairs) / 2)
        )
    least, largest = float(by_band[:, 0].min()), float(by_band[:, 1].max())
    return least / largest if largest else math.inf if least else 0.0
