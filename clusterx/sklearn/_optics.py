"""OPTICS."""

import math
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_memory

from clusterx._base import arguments
from clusterx.density._steep import smallest_of, valleys
from clusterx.density.optics import optics
from clusterx.sklearn._base import Estimator, threads_of, with_parameters
from clusterx.sklearn._metrics import Measure, check_search


@with_parameters
class OPTICS(ClusterMixin, Estimator):
    """As `sklearn.cluster.OPTICS`."""

    _: KW_ONLY
    min_samples: float = 5
    max_eps: float = math.inf
    metric: Any = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    cluster_method: str = "xi"
    eps: float | None = None
    xi: float = 0.05
    predecessor_correction: bool = True
    min_cluster_size: float | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    memory: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used."""
        X = self._checked(X, is_fit=True, least_rows=2)
        check_search(self)
        arguments.one_of(self.cluster_method, "cluster_method", ("xi", "dbscan"))
        n, (rows, _, metric) = (
            X.shape[0],
            Measure.of(self.metric, self.metric_params, self.p).inputs(X),
        )
        least = _rows(self.min_samples, "min_samples", n)
        order = optics if self.memory is None else check_memory(self.memory).cache(optics)
        found = order(
            rows,
            min_samples=least,
            max_eps=self.max_eps,
            metric=metric,
            n_threads=threads_of(self.n_jobs),
        )
        self.ordering_, self.predecessor_ = (
            found.order.astype(np.intp),
            found.predecessors.astype(np.intp),
        )
        self.reachability_, self.core_distances_ = (
            found.reachability.copy(),
            found.core_distances.copy(),
        )
        self.labels_ = np.empty(n, np.intp)
        if self.cluster_method == "dbscan":
            eps = self.max_eps if self.eps is None else self.eps
            self.labels_[found.order] = found._by_eps(min(eps, np.finfo(float).max))
            return self
        size = (
            least
            if self.min_cluster_size is None
            else _rows(self.min_cluster_size, "min_cluster_size", n)
        )
        sources = found._sources() if self.predecessor_correction else None
        spans = valleys(
            found.reachability[found.order], sources, arguments.share(self.xi, "xi"), least, size
        )
        self.labels_[found.order], self.cluster_hierarchy_ = smallest_of(spans, n), np.array(spans)
        return self


def _rows(size: Any, name: str, n: int) -> int:
    """A count, or a share of the rows."""
    if arguments.real_number(size, name) <= 1:
        return max(2, int(arguments.share(size, name) * n))
    if arguments.whole_number(size, name, 2) > n:
        raise ValueError(f"{name} must be no greater than the number of samples ({n}), not {size}")
    return int(size)
