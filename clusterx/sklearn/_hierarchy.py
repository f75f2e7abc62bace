"""AgglomerativeClustering and Birch."""

import heapq
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted, check_memory

from clusterx._base import arguments
from clusterx._base.cells import row_blocks
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.distance.pairwise import cdist
from clusterx.hierarchy import _nodes
from clusterx.hierarchy._feature_tree import FeatureTree
from clusterx.hierarchy.linkage import linkage
from clusterx.hierarchy.tree import Tree
from clusterx.partition._source import nearest_centers, open_source
from clusterx.sklearn._base import Estimator, cluster_count, warn_unconverged, with_parameters
from clusterx.sklearn._metrics import Measure

_LINKAGES = ("ward", "complete", "average", "single")


def _labels(tree: Tree, k: int) -> Array:
    """scikit-learn numbers clusters by their places in a heap that gives up the latest merge."""
    n, heap = tree.n_leaves, [2 - 2 * tree.n_leaves]
    for first, second in _nodes.children(tree.matrix[n - k :])[::-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heappushpop(heap, -second)
    labels, rows = tree.cut(k), tree.order[_nodes.starts(tree.matrix)[np.negative(heap)]]
    return np.argsort(labels[rows])[labels]


@with_parameters
class AgglomerativeClustering(ClusterMixin, Estimator):
    """As `sklearn.cluster.AgglomerativeClustering`, but for `connectivity`."""

    _takes_sparse: ClassVar[bool] = False

    n_clusters: int | None = 2
    _: KW_ONLY
    metric: Any = "euclidean"
    memory: Any = None
    connectivity: Any = None
    compute_full_tree: bool | str = "auto"
    linkage: str = "ward"
    distance_threshold: float | None = None
    compute_distances: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used."""
        X, measure, threshold = (
            self._checked(X, is_fit=True, least_rows=2),
            Measure.of(self.metric),
            self.distance_threshold,
        )
        if self.connectivity is not None:
            raise ValueError(
                "connectivity must be None, since clusterx has no linkage under constraints"
            )
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be None")
        if threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set")
        if (
            arguments.one_of(self.linkage, "linkage", _LINKAGES) == "ward"
            and measure.ours != "euclidean"
        ):
            raise ValueError(f"Ward's linkage needs the Euclidean metric, not {self.metric!r}")
        k = None if self.n_clusters is None else cluster_count(self.n_clusters, len(X))
        rows, _, metric = measure.inputs(X)
        grow = linkage if self.memory is None else check_memory(self.memory).cache(linkage)
        tree = grow(rows, self.linkage, metric=metric)
        self.n_clusters_ = k or 1 + int(
            (tree.heights >= arguments.length(threshold, "distance_threshold")).sum()
        )
        self.labels_, self.children_ = (
            _labels(tree, self.n_clusters_),
            tree.matrix[:, :2].astype(np.intp),
        )
        self.n_leaves_, self.n_connected_components_ = len(X), 1
        if self.compute_distances or threshold is not None:
            self.distances_ = tree.heights.copy()
        return self


@with_parameters
class Birch(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, Estimator):
    """As `sklearn.cluster.Birch`, but for the attributes that hold its nodes."""

    _: KW_ONLY
    threshold: float = 0.5
    branching_factor: int = 50
    n_clusters: Any = 3
    compute_labels: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used."""
        self.__dict__.pop("_tree", None)
        return self._grow(self._checked(X, is_fit=True))

    def partial_fit(self, X: Any = None, y: Any = None) -> Self:
        """Add rows to the tree, if any are given, and cluster its subclusters again."""
        if X is not None:
            return self._grow(self._checked(X, is_fit=not hasattr(self, "_tree")))
        check_is_fitted(self)
        self.subcluster_labels_ = self._joined(self.subcluster_centers_)
        return self

    def _grow(self, X: Any) -> Self:
        table = as_table(X, "X", job := Job(), takes_sparse=True)
        if not hasattr(self, "_tree"):
            branching = arguments.whole_number(self.branching_factor, "branching_factor", 2, 10_000)
            self._tree = FeatureTree(
                arguments.positive_number(self.threshold, "threshold"), branching, table.width
            )
        for block in row_blocks(table.n_rows, table.width) if table.is_sparse else [None]:
            self._tree.add(
                table if block is None else as_table(X[block].toarray(), "X", job), None, job
            )
        self.subcluster_centers_ = self._tree.leaves().means.astype(table.dtype)
        self.subcluster_labels_ = self._joined(self.subcluster_centers_)
        self._n_features_out = len(self.subcluster_centers_)
        if self.compute_labels:
            self.labels_ = self._labels(table)
        return self

    def _joined(self, centers: Array) -> Array:
        if hasattr(self.n_clusters, "fit_predict"):
            return np.asarray(clone(self.n_clusters).fit_predict(centers))
        k = (
            len(centers)
            if self.n_clusters is None
            else arguments.whole_number(self.n_clusters, "n_clusters", 1)
        )
        if k > len(centers):
            warn_unconverged(
                f"BIRCH found {len(centers)} subclusters, under n_clusters={k}: lower threshold"
            )
        if k >= len(centers):
            return np.arange(len(centers))
        return _labels(linkage(centers, metric="euclidean"), k)

    def _labels(self, X: Any) -> Array:
        table, centers = as_table(X, "X", job := Job(), takes_sparse=True), self.subcluster_centers_
        source = open_source(table, len(centers), False, centers, job)
        return self.subcluster_labels_[nearest_centers(source, source.scaled(centers), job)]

    def predict(self, X: Any) -> Array:
        """The label of each row's nearest subcluster."""
        return self._labels(self._checked(X, is_fit=False))

    def transform(self, X: Any) -> Array:
        """Each row's distance to each subcluster."""
        return cdist(self._checked(X, is_fit=False), self.subcluster_centers_)
