"""scikit-learn's metrics, as ours."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.metrics import pairwise_distances

from clusterx._base import arguments
from clusterx._base.memory import check_fits
from clusterx._base.sparse import is_sparse
from clusterx.distance.metrics import Mahalanobis, Minkowski, resolve

_OTHER_NAMES = {"l2": "euclidean", "l1": "manhattan", "infinity": "chebyshev", "p": "minkowski"}
_SAME = (
    *("euclidean", "sqeuclidean", "manhattan", "cityblock", "chebyshev", "canberra", "cosine"),
    *("correlation", "hamming", "jaccard", "haversine", "precomputed"),
)
_ON_SPARSE = ("euclidean", "sqeuclidean", "cosine", "precomputed")
_SEARCHES = ("auto", "ball_tree", "kd_tree", "brute")


class Measure(NamedTuple):
    name: Any  # or a function
    options: dict[str, Any]
    ours: Any  # None if scikit-learn has to compute the distances

    @classmethod
    def of(cls, metric: Any, params: dict[str, Any] | None = None, p: float | None = None) -> Self:
        options = dict(params or {})
        if callable(metric):
            return cls(metric, options, None)
        if not isinstance(metric, str):
            raise TypeError(f"metric must be a name or a function, not {metric!r}")
        name = _OTHER_NAMES.get(metric, metric)
        if name == "minkowski":
            options = {"p": 2 if p is None else p} | {
                key: value for key, value in options.items() if value is not None
            }
            ours = resolve(Minkowski(options["p"])) if len(options) == 1 else None
            return cls(ours, {}, ours) if isinstance(ours, str) else cls(name, options, ours)
        if name == "mahalanobis" and options.keys() <= {"V", "VI"} and options:
            covariance = options["V"] if "V" in options else np.linalg.inv(options["VI"])
            return cls(name, options, Mahalanobis(covariance))
        return cls(name, options, name if name in _SAME and not options else None)

    @property
    def is_given(self) -> bool:
        return bool(self.name == "precomputed")

    def _suits(self, X: Any) -> bool:
        if self.ours == "cosine":  # scikit-learn puts a row of zeros at 1 from all others
            return bool(((X != 0).sum(axis=1) > 0).all())
        return self.ours is not None

    def inputs(self, X: Any, queries: Any = None) -> tuple[Any, Any, Any]:
        """The two as our functions take them, and the metric to pass."""
        sides = [X] if queries is None else [X, queries]
        if not all(map(self._suits, sides)):
            shape = sides[-1].shape[0], X.shape[0]
            check_fits(
                8 * shape[0] * shape[1],
                f"A matrix in the metric {self.name!r}",
                "Use one that clusterx has.",
            )
            matrix = pairwise_distances(*sides[::-1], metric=self.name, **self.options)
            if queries is None:
                np.fill_diagonal(matrix, 0)
            return matrix, None if queries is None else matrix, "precomputed"
        if any(map(is_sparse, sides)):
            if self.is_given:
                raise TypeError(
                    "this estimator cannot use a sparse graph of distances: pass the rows"
                )
            if self.ours not in _ON_SPARSE:
                check_fits(
                    sum(8 * np.prod(side.shape, dtype=float) for side in sides),
                    f"The metric {self.name!r} on sparse rows",
                    "Use the Euclidean or cosine one.",
                )
                sides = [side.toarray() if is_sparse(side) else side for side in sides]
        return sides[0], None if queries is None else sides[1], self.ours


def check_search(estimator: Any) -> None:
    """Every search gives the same answer, so these two need only be valid."""
    arguments.one_of(estimator.algorithm, "algorithm", _SEARCHES)
    arguments.whole_number(estimator.leaf_size, "leaf_size", 1)
