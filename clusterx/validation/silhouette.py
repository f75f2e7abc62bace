"""Silhouettes."""

import dataclasses
from typing import Any

import numpy as np

from clusterx._base.cells import FLOAT64
from clusterx._base.job import Job
from clusterx._base.result import Result
from clusterx._base.summaries import Summary, cluster_table, counted
from clusterx._base.types import Array, Bar, Floats, TableLike
from clusterx.distance.metrics import Metric
from clusterx.validation._labelled import Labelled, as_labelled, distance_sums


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Silhouette(Result):
    """How much nearer each row is to its own cluster than to the next, from -1 to 1.

    Attributes
    ----------
    score : float
        The mean over the rows that are not noise.
    values : ndarray of shape (n,)
        NaN for noise, and 0 for a row alone in its cluster.
    by_cluster : ndarray of shape (k,)
        The mean in each of `classes`.
    classes, sizes : ndarrays of shape (k,)
        The distinct labels, sorted, and their rows.
    clusters, neighbors : ndarrays of shape (n,)
        The places in `classes` of each row's own cluster and of its next; -1 for noise.
    n_noise : int
    """

    score: float
    values: Floats
    by_cluster: Floats
    classes: Array
    sizes: Array
    clusters: Array
    neighbors: Array
    n_noise: int

    def __repr__(self) -> str:
        return f"<Silhouette: {self.score:.4f} over {counted(len(self.classes), 'cluster')}>"

    def summary(self) -> Summary:
        """The score, and a table of the clusters."""
        table = cluster_table(self.classes, self.sizes, {"silhouette": self.by_cluster})
        return Summary.of(f"Silhouette: {self.score:.4f}", "", *table)


def silhouette(
    X: TableLike,
    labels: Any,
    *,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Silhouette:
    """(b - a) / max(a, b), from a row's mean distances to its own cluster and to the next.

    Parameters
    ----------
    X : table of shape (n, d), or distances
        With ``metric="precomputed"``, a square or condensed matrix.
    labels : n labels of any kind, or a result
        Rows labelled -1 are noise, and are left out.
    metric : str or metric object, optional
        Euclidean by default.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rows done.

    Returns
    -------
    Silhouette

    References
    ----------
    P. J. Rousseeuw (1987), Silhouettes: a graphical aid to the interpretation and validation of
    cluster analysis.

    Examples
    --------
    >>> cx.silhouette([[0], [1], [10], [11], [-50]], [0, 0, 1, 1, -1])
    <Silhouette: 0.8997 over 2 clusters>
    """
    job = Job(n_threads, progress)
    return silhouette_of(as_labelled(X, labels, metric, job), job)


def silhouette_of(labelled: Labelled, job: Job) -> Silhouette:
    labelled.needs_two_clusters("the silhouette")
    n, sizes = len(labelled.codes), labelled.sizes
    values, neighbors = np.full(n, np.nan), np.full(n, -1, np.int32)
    for rows, sums, _ in distance_sums(labelled, False, "silhouette", job):
        codes, places = labelled.codes[rows], np.arange(len(rows))
        inside = sums[codes, places] / np.maximum(sizes[codes] - 1, 1)
        sums /= sizes[:, None]
        sums[codes, places] = np.inf
        neighbors[rows] = nearest = sums.argmin(axis=0)
        outside = sums[nearest, places]
        larger = np.maximum(inside, outside)
        values[rows] = (outside - inside) / np.where(larger > 0, larger, 1) * (sizes[codes] > 1)
    totals = np.bincount(labelled.codes + 1, values)[1:]
    dtype = getattr(labelled.items.data, "dtype", FLOAT64)
    return Silhouette(
        float(totals.sum() / sizes.sum()),
        (values + 0.0).astype(dtype),
        (totals / sizes).astype(dtype),
        labelled.classes,
        sizes,
        labelled.codes,
        neighbors,
        labelled.n_noise,
    )
