"""HDBSCAN."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from clusterx._base import arguments
from clusterx._base.cells import row_blocks
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row, grouped
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array
from clusterx.density._arguments import rows_up_to
from clusterx.density._condensed import flat_clusters
from clusterx.density.hdbscan import reachability_tree
from clusterx.distance._engine import store_pairs
from clusterx.distance._items import as_items
from clusterx.hierarchy.tree import Tree
from clusterx.sklearn._base import Estimator, threads_of, with_parameters
from clusterx.sklearn._metrics import Measure, check_search

_INFINITE, _MISSING = -2, -3  # labels


@with_parameters
class HDBSCAN(ClusterMixin, Estimator):
    """As `sklearn.cluster.HDBSCAN`. Edges of equal length are cut together."""

    min_cluster_size: int = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: str = "eom"
    allow_single_cluster: bool = False
    store_centers: str | None = None
    copy: bool = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used. A row with an infinite value gets the label -2, and one with NaN -3."""
        X, measure = (
            self._checked(X, is_fit=True, least_rows=2),
            Measure.of(self.metric, self.metric_params),
        )
        check_search(self)
        if self.store_centers is not None:
            arguments.one_of(self.store_centers, "store_centers", ("centroid", "medoid", "both"))
            if measure.is_given:
                raise ValueError("store_centers needs the rows, and not precomputed distances")
        self._faults = np.zeros(X.shape[0], np.intp) if measure.is_given else _faults_of(X)
        X = X[self._faults == 0] if self._faults.any() else X
        job, size = (
            Job(threads_of(self.n_jobs)),
            arguments.whole_number(self.min_cluster_size, "min_cluster_size", 2),
        )
        items = as_items(*measure.inputs(X)[::2], job)
        least = rows_up_to(
            size if self.min_samples is None else self.min_samples, "min_samples", items.n_rows
        )
        self._matrix = reachability_tree(
            items, least, arguments.positive_number(self.alpha, "alpha"), job
        )[0]
        labels, k, probabilities, _ = flat_clusters(
            self._matrix,
            size,
            arguments.one_of(
                self.cluster_selection_method, "cluster_selection_method", ("eom", "leaf")
            )
            == "leaf",
            arguments.flag(self.allow_single_cluster, "allow_single_cluster"),
            arguments.length(self.cluster_selection_epsilon, "cluster_selection_epsilon"),
            math.inf
            if self.max_cluster_size is None
            else arguments.whole_number(self.max_cluster_size, "max_cluster_size", 1),
        )
        self.labels_ = self._with_faults(labels, self._faults)
        self.probabilities_ = self._with_faults(
            probabilities, np.where(self._faults == _MISSING, np.nan, 0)
        )
        if self.store_centers is not None:
            order, offsets = grouped(labels, k)
            parts = [(X[rows], probabilities[rows]) for rows in np.split(order, offsets[1:])[:k]]
            parts = [(rows.toarray() if is_sparse(rows) else rows, own) for rows, own in parts]
            if self.store_centers != "medoid":
                self.centroids_ = np.reshape(
                    [np.average(rows, 0, own) for rows, own in parts], (k, X.shape[1])
                )
            if self.store_centers != "centroid":
                self.medoids_ = np.reshape(
                    [_medoid(*part, measure, job) for part in parts], (k, X.shape[1])
                )
        return self

    def _with_faults(self, values: Array, others: Array) -> Array:
        if len(values) == len(others):
            return values.astype(others.dtype, copy=False)
        merged = others.copy()
        merged[self._faults == 0] = values
        return merged

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The labels of DBSCAN without border rows, from the fitted tree."""
        check_is_fitted(self)
        labels = Tree(self._matrix.view()).cut(height=math.nextafter(cut_distance, 0))
        labels[np.bincount(labels)[labels] < min_cluster_size] = -1
        return self._with_faults(by_first_row(labels)[0], self._faults)


def _faults_of(X: Any) -> Array:
    faults = np.zeros(X.shape[0], np.intp)
    with np.errstate(invalid="ignore", over="ignore"):
        if not np.isfinite(X.sum()):
            sums = np.asarray(abs(X * 1e-30).sum(axis=1)).ravel()
            faults[np.isinf(sums)], faults[np.isnan(sums)] = _INFINITE, _MISSING
    return faults


def _medoid(rows: Array, weights: Array, measure: Measure, job: Job) -> Array:
    """The row with the least sum of distances, each weighted by the other row's probability."""
    items = as_items(*measure.inputs(rows)[::2], job)
    totals = []
    for block in row_blocks(len(rows), len(rows) // 16 + 1):
        own = np.arange(len(rows))[block]
        store_pairs(
            items.take(own).pairs_to(items, job), lines := np.empty((len(own), len(rows))), job
        )
        totals.append(lines @ weights)
    return np.asarray(rows[np.concatenate(totals).argmin()])
