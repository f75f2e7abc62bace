"""BIRCH."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import Columns
from clusterx._base.chunks import checked_chunks
from clusterx._base.gate import Table, as_table, as_weights
from clusterx._base.job import Job
from clusterx._base.result import Clustering, with_input
from clusterx._base.summaries import center_columns, counted
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx.distance._exemplars import nearest_points
from clusterx.hierarchy._feature_tree import FeatureTree
from clusterx.hierarchy.linkage import linkage


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BirchResult(Clustering):
    """Each row's label is that of its nearest subcluster: an entry of one of the tree's leaves.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        None after an iterator: use `predict`. `sizes` then counts the subclusters' rows.
    k : int
    centers : ndarray of shape (k, d)
        The weighted means of each cluster's subclusters.
    subcluster_centers : ndarray of shape (m, d)
    subcluster_weights, subcluster_radii, subcluster_labels : ndarrays of shape (m,)
        A radius is the root mean squared distance to the centre.
    threshold : float
    columns : tuple or None
        The names of a data frame's columns.
    """

    centers: Floats
    subcluster_centers: Floats
    subcluster_weights: Floats
    subcluster_radii: Floats
    subcluster_labels: Labels
    threshold: float
    columns: Columns

    @functools.cached_property
    def sizes(self) -> Array:
        if self.labels is not None:
            return super().sizes
        return np.bincount(self.subcluster_labels, self.subcluster_weights).astype(int)

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's nearest subcluster.

        Examples
        --------
        >>> cx.birch(iter([[0, 1], [10, 11]]), 1).predict([12, -3])
        array([1, 0], dtype=int32)
        """
        nearest = nearest_points(X, self.subcluster_centers, self.columns, Job(n_threads))
        return self.subcluster_labels.take(nearest)

    def _summary_lines(self) -> list[str]:
        parts = counted(len(self.subcluster_labels), "subcluster")
        return [f"BIRCH with threshold {self.threshold:g} and {parts}: {self._headline()}"]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        return center_columns(self.centers[: len(clusters)], self.columns)


def birch(
    X: TableLike | Iterator[TableLike],
    threshold: float,
    *,
    k: int | None = None,
    branching: int = 50,
    weights: Any = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> BirchResult:
    """Sum the rows up in one pass as small subclusters, and then cluster those.

    Parameters
    ----------
    X : table of shape (n, d), or an iterator of them
        An iterator is read once. The result depends on the order of the rows.
    threshold : float
        The largest radius of a subcluster.
    k : int, optional
        Join the subclusters into this many clusters, by Ward's method with their weights. By
        default they are the clusters.
    branching : int
        The most entries in a node of the tree.
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 only gets a label.
    n_threads : int, optional
        By default, as many as this process may use. The pass itself is sequential.
    progress : bool or tqdm bar
        Show the rows done.

    Returns
    -------
    BirchResult

    References
    ----------
    T. Zhang, R. Ramakrishnan and M. Livny (1996), BIRCH: an efficient data clustering method for
    very large databases. A. Lang and E. Schubert (2020), BETULA: numerically stable CF-trees for
    BIRCH clustering.

    Examples
    --------
    >>> fit = cx.birch([0, 1, 5, 6, 20, 21], 0.5, k=2)
    >>> fit.subcluster_centers.ravel(), fit.labels
    (array([ 0.5,  5.5, 20.5]), array([0, 0, 0, 0, 1, 1], dtype=int32))
    """
    job, threshold = Job(n_threads, progress), arguments.positive_number(threshold, "threshold")
    k = None if k is None else arguments.whole_number(k, "k", 1)
    branching = arguments.whole_number(branching, "branching", 2, 10_000)
    is_whole = not isinstance(X, Iterator)
    chunks = iter([as_table(X, "X", job)]) if is_whole else checked_chunks(X, weights, job, False)
    with job.showing("birch", "rows"):
        table = next(chunks)
        if weights is not None:
            weights = as_weights(weights, "weights", table.n_rows, "row", job)
        tree = FeatureTree(threshold, branching, table.width)
        tree.add(table, weights, job)
        for chunk in chunks:
            tree.add(chunk, None, job)
    fit = result_of(tree, table, is_whole, threshold, k, job)
    return with_input(fit, X)


def result_of(
    tree: FeatureTree, table: Table, labels_rows: bool, threshold: float, k: int | None, job: Job
) -> BirchResult:
    means, weights, radii = tree.leaves()
    if k is not None and k > len(means):
        raise ValueError(
            f"k is {k}, but the threshold {threshold:g} leaves only "
            f"{counted(len(means), 'distinct subcluster')}: lower it"
        )
    owners, centers = np.arange(len(means), dtype=np.int32), means
    if k is not None:
        owners = linkage(
            means, metric="euclidean", weights=weights, n_threads=job.requested_threads
        ).cut(k)
        centers, shares = np.zeros((k, table.width)), weights / np.bincount(owners, weights)[owners]
        np.add.at(centers, owners, shares[:, None] * (means - means[0]))
        centers += means[0]
    parts = [part.astype(table.dtype) for part in (centers, means, weights, radii)]
    labels: Any = owners.take(nearest_points(table, parts[1], None, job)) if labels_rows else None
    return BirchResult(
        labels,
        len(centers),
        parts[0],
        parts[1],
        parts[2],
        parts[3],
        owners,
        threshold,
        table.columns,
    )
