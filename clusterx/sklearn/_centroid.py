"""NearestCentroid, with the shrinking of Tibshirani et al. (2002)."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from clusterx._base import arguments
from clusterx._base.cells import row_blocks
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.labels import coded
from clusterx._base.moments import moments_of
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array
from clusterx.distance.neighbors import knn
from clusterx.distance.pairwise import cdist
from clusterx.sklearn._base import Estimator, with_parameters
from clusterx.sklearn._neighbors import checked_targets


def _is_euclidean(estimator: NearestCentroid) -> bool:
    return estimator.metric == "euclidean"


def _dense_blocks(X: Any, axis: int) -> Iterator[Array]:
    """Of a sparse matrix's rows or columns. A dense table comes whole."""
    if not is_sparse(X):
        yield X
        return
    lines = X if axis == 0 else X.T.tocsr()
    for block in row_blocks(lines.shape[0], lines.shape[1] // 16 + 1):
        yield lines[block].toarray().T if axis else lines[block].toarray()


@with_parameters
class NearestCentroid(ClassifierMixin, Estimator):
    """As `sklearn.neighbors.NearestCentroid`."""

    metric: str = "euclidean"
    _: KW_ONLY
    shrink_threshold: float | None = None
    priors: Any = "uniform"

    def fit(self, X: Any, y: Any) -> Self:
        """A class's centre is its mean, or for the Manhattan metric its median."""
        X = self._checked(X, is_fit=True)
        arguments.one_of(self.metric, "metric", ("euclidean", "manhattan"))
        codes, self.classes_ = coded(checked_targets(y, X.shape[0], False), "y")
        sizes, (n, k) = np.bincount(codes), (len(codes), len(self.classes_))
        if k < 2:
            raise ValueError("y has 1 class, and at least 2 are needed")
        self.class_prior_ = self._priors(sizes)
        parts = [self._by_class(block, codes, sizes) for block in _dense_blocks(X, 1)]
        means, centers, squares = map(np.hstack, zip(*parts, strict=True))
        spreads = self.within_class_std_dev_ = np.sqrt(squares / max(n - k, 1))
        if not spreads.any() and not np.ptp(centers, axis=0).any():
            raise ValueError("All features have zero variance")
        if not spreads.all():
            warnings.warn(
                "within_class_std_dev_ has a zero: a feature is constant within every class",
                stacklevel=2,
            )
        overall = sizes @ means / n
        errors = np.sqrt(1 / sizes - 1 / n)[:, None] * (spreads + np.median(spreads))
        self.deviations_ = np.divide(
            centers - overall, errors, out=np.zeros_like(centers), where=errors > 0
        )
        if self.shrink_threshold is not None:
            threshold = arguments.positive_number(self.shrink_threshold, "shrink_threshold")
            self.deviations_ -= np.clip(self.deviations_, -threshold, threshold)
            centers = overall + errors * self.deviations_
        self.centroids_ = centers
        return self

    def _by_class(self, X: Array, codes: Array, sizes: Array) -> tuple[Array, Array, Array]:
        """The means, the centres, and each column's squares about those."""
        moments = moments_of(as_table(X, "X", job := Job()), codes, len(sizes), job)
        centers = means = moments.means
        if self.metric == "manhattan":
            centers = np.array([np.median(X[codes == j], axis=0) for j in range(len(sizes))], float)
        squares = moments.squares.sum(axis=0) / moments.scale / moments.scale
        return means, centers, squares + sizes @ (centers - means) ** 2

    def _priors(self, sizes: Array) -> Array:
        if isinstance(self.priors, str):
            is_uniform = (
                arguments.one_of(self.priors, "priors", ("uniform", "empirical")) == "uniform"
            )
            return (
                np.full(len(sizes), 1 / len(sizes))
                if is_uniform
                else np.asarray(sizes / sizes.sum())
            )
        priors = np.asarray(self.priors, float)
        if priors.shape != sizes.shape or not (priors >= 0).all() or not priors.any():
            raise ValueError("priors must be non-negative, and one for each class")
        if not np.isclose(priors.sum(), 1):
            warnings.warn(
                "The priors do not sum to 1, and are scaled so that they do", stacklevel=3
            )
        return np.asarray(priors / priors.sum())

    def _scores(self, X: Any) -> Array:
        X, spreads = self._checked(X, is_fit=False), self.within_class_std_dev_
        units = np.where(spreads > 0, spreads, 1)
        distances = np.vstack(
            [
                cdist(block / units, self.centroids_ / units, self.metric)
                for block in _dense_blocks(X, 0)
            ]
        )
        with np.errstate(divide="ignore"):
            return np.asarray(2 * np.log(self.class_prior_) - distances**2)

    def predict(self, X: Any) -> Array:
        """Each row's class: the nearest centre's, or with unequal priors the likeliest."""
        if np.ptp(vars(self).get("class_prior_", 0)) > 1e-8:
            return np.asarray(self.classes_[self._scores(X).argmax(axis=1)])
        blocks = _dense_blocks(self._checked(X, is_fit=False), 0)
        nearest = [
            knn(self.centroids_, 1, queries=block, metric=self.metric).indices[:, 0]
            for block in blocks
        ]
        return np.asarray(self.classes_[np.concatenate(nearest)])

    @available_if(_is_euclidean)
    def decision_function(self, X: Any) -> Array:
        """Each class's score; of two, the second's less the first's."""
        scores = self._scores(X)
        return np.asarray(scores[:, 1] - scores[:, 0]) if scores.shape[1] == 2 else scores

    @available_if(_is_euclidean)
    def predict_log_proba(self, X: Any) -> Array:
        """The log of `predict_proba`."""
        return np.asarray(special.log_softmax(self._scores(X), axis=1))

    @available_if(_is_euclidean)
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability."""
        return np.asarray(special.softmax(self._scores(X), axis=1))
