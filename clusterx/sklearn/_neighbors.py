"""KNeighborsClassifier."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted

from clusterx._base import arguments
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.labels import coded
from clusterx._base.types import Array
from clusterx.distance._items import Items
from clusterx.distance._matrix import Matrix, distances_to
from clusterx.distance._search import KeptTree, nearest_among
from clusterx.distance.neighbors import k_nearest
from clusterx.sklearn._base import Estimator, threads_of, with_parameters
from clusterx.sklearn._metrics import Measure, check_search


def checked_targets(y: Any, n: int, takes_many: bool) -> Array:
    if y is None:
        raise ValueError("this classifier requires y to be passed, but the target y is None")
    y = np.asarray(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
    if y.ndim == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        y = y.ravel()
    if len(y) != n or y.ndim > 1 + takes_many:
        raise ValueError(f"y has shape {y.shape}, but X has {n} rows")
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    return np.asarray(y)


def _nearest_stored(graph: Any, k: int, skips_own: bool) -> tuple[Array, Array]:
    """Among the distances that a sparse matrix stores."""
    stored, n = as_table(graph, "X", Job(), takes_sparse=True).values, graph.shape[0]
    if (stored.values < 0).any():
        raise ValueError("Negative values are no distances")
    rows = np.repeat(np.arange(n), np.diff(stored.offsets))
    order = np.lexsort((stored.values, rows))
    order = order[rows != stored.indices[order]] if skips_own else order
    counts = np.bincount(rows[order], minlength=n)
    if counts.min() < k:
        raise ValueError(f"{k} neighbours are needed, but row {counts.argmin()} has {counts.min()}")
    nearest = order[(counts.cumsum() - counts)[:, None] + np.arange(k)]
    return stored.indices[nearest], stored.values[nearest]


@with_parameters
class KNeighborsClassifier(ClassifierMixin, MultiOutputMixin, Estimator):
    """As `sklearn.neighbors.KNeighborsClassifier`. Of equally near rows, the first counts."""

    n_neighbors: int = 5
    _: KW_ONLY
    weights: Any = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float = 2
    metric: Any = "minkowski"
    metric_params: dict[str, Any] | None = None
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """`y` may have a column for each of several outputs."""
        self._X = X = self._checked(X, is_fit=True)
        self._measure = measure = Measure.of(self.metric, self.metric_params, self.p)
        self._tree = KeptTree()
        check_search(self)
        arguments.whole_number(self.n_neighbors, "n_neighbors", 1)
        if not (self.weights is None or callable(self.weights)):
            arguments.one_of(self.weights, "weights", ("uniform", "distance"))
        if measure.is_given and X.shape[0] != X.shape[1]:
            raise ValueError(f"precomputed distances must be square, not of shape {X.shape}")
        as_table(X, "X", Job(), takes_sparse=True, takes_missing=measure.name == "nan_euclidean")
        y = checked_targets(y, X.shape[0], True)
        self._codes, classes = zip(
            *(coded(column, "y") for column in y.reshape(len(y), -1).T), strict=True
        )
        self.outputs_2d_, self.n_samples_fit_ = y.ndim == 2, len(y)
        self.classes_ = list(classes) if self.outputs_2d_ else classes[0]
        self.effective_metric_, self.effective_metric_params_ = measure.name, measure.options
        return self

    def _nearest(self, X: Any, n_neighbors: int | None) -> tuple[Array, Array]:
        check_is_fitted(self)
        k = arguments.whole_number(
            self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors", 1
        )
        if k > (n := self.n_samples_fit_) - (X is None):
            raise ValueError(f"n_neighbors is {k}, but only n_samples={n} rows were fitted")
        queries = None if X is None else self._checked(X, is_fit=False)
        if self._measure.is_given and sparse.issparse(self._X if X is None else queries):
            return _nearest_stored(self._X if X is None else queries, k, X is None)
        rows = np.empty((0, 0)) if self._measure.is_given and X is not None else self._X
        rows, queries, metric = self._measure.inputs(rows, queries)
        if metric == "precomputed" and queries is not None:
            given = distances_to(queries, "X", n, job := Job(threads_of(self.n_jobs)))
            return nearest_among(
                Items(given, metric), Items(Matrix(np.empty(0), n, 0), metric), job, k
            )
        tree = getattr(self, "_tree", None)  # a pickled estimator may have none
        found = k_nearest(rows, k, queries, metric, Job(threads_of(self.n_jobs)), tree)
        found.distances.flags.writeable = True
        return found.indices, found.distances

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's neighbours, and those. By default, of the fitted rows."""
        indices, distances = self._nearest(X, n_neighbors)
        indices = indices.astype(np.intp)
        return (distances.astype(float, copy=False), indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The same as a sparse matrix, of ones or of distances."""
        is_plain = arguments.one_of(mode, "mode", ("connectivity", "distance")) == "connectivity"
        indices, distances = self._nearest(X, n_neighbors)
        values = np.ones(indices.size) if is_plain else distances.ravel().astype(float)
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        return sparse.csr_matrix(
            (values, indices.ravel().copy(), offsets), (len(indices), self.n_samples_fit_)
        )

    def _votes(self, X: Any) -> list[Array]:
        """By output, row and class."""
        indices, distances = self._nearest(X, None)
        weights = np.asarray(self.weights(distances)).ravel() if callable(self.weights) else None
        if self.weights == "distance":
            nearest = distances[:, :1]  # rows at distance 0 take all of the vote
            weights = np.divide(
                nearest, distances, out=np.ones(distances.shape), where=distances > 0
            ).ravel()
        n, all_classes = len(indices), self.classes_ if self.outputs_2d_ else [self.classes_]
        votes = [
            np.bincount(
                (codes.take(indices) + len(classes) * np.arange(n)[:, None]).ravel(),
                weights,
                n * len(classes),
            ).reshape(n, -1)
            for codes, classes in zip(self._codes, all_classes, strict=True)
        ]
        if weights is not None and not votes[0].any(axis=1).all():
            raise ValueError("All neighbors of some sample have zero weights")
        return votes

    def predict(self, X: Any) -> Array:
        """Each row's class. A tied vote goes to the first class."""
        winners = [votes.argmax(axis=1) for votes in self._votes(X)]
        if not self.outputs_2d_:
            return np.asarray(np.take(self.classes_, winners[0]))
        return np.column_stack(
            [classes[own] for classes, own in zip(self.classes_, winners, strict=True)]
        )

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote."""
        shares = [votes / votes.sum(axis=1, keepdims=True) for votes in self._votes(X)]
        return shares if self.outputs_2d_ else shares[0]
