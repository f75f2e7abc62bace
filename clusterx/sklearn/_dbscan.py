"""DBSCAN."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from clusterx._base import arguments
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.labels import components
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array
from clusterx.density.dbscan import dbscan
from clusterx.distance._items import as_items
from clusterx.sklearn._base import Estimator, threads_of, weights_of, with_parameters
from clusterx.sklearn._metrics import Measure, check_search


@with_parameters
class DBSCAN(ClusterMixin, Estimator):
    """As `sklearn.cluster.DBSCAN`. A border row goes to its nearest core row."""

    eps: float = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is not used."""
        X, measure = (
            self._checked(X, is_fit=True),
            Measure.of(self.metric, self.metric_params, self.p),
        )
        check_search(self)
        n, eps, n_threads = (
            X.shape[0],
            arguments.positive_number(self.eps, "eps"),
            threads_of(self.n_jobs),
        )
        weights, least = (
            weights_of(sample_weight, n),
            arguments.whole_number(self.min_samples, "min_samples", 1),
        )
        if measure.is_given and is_sparse(X):
            labels, is_core = _on_graph(X, eps, least, np.ones(n) if weights is None else weights)
        elif least > (n if weights is None else weights.sum()):
            as_items(*measure.inputs(X)[::2], Job(n_threads))  # only to check it
            labels, is_core = np.full(n, -1), np.zeros(n, bool)
        else:
            rows, _, metric = measure.inputs(X)
            if weights is not None:  # in scikit-learn, a row of weight 0 can be core
                weights = np.maximum(weights, np.finfo(float).tiny)
            fit = dbscan(
                rows, eps, min_samples=least, metric=metric, weights=weights, n_threads=n_threads
            )
            labels, is_core = fit.labels, fit.core
        self.core_sample_indices_ = core = np.flatnonzero(is_core)
        # scikit-learn numbers clusters by their first core rows.
        firsts = np.full(labels.max() + 1, n)
        firsts[labels.take(core[::-1])] = core[::-1]
        self.labels_ = np.append(firsts.argsort().argsort(), [-1]).take(labels)
        self.components_ = X[core] if is_sparse(X) else X.take(core, axis=0)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return np.asarray(self.fit(X, sample_weight=sample_weight).labels_)


def _on_graph(graph: Any, eps: float, least: int, weights: Array) -> tuple[Array, Array]:
    """Only the distances that a sparse matrix stores can make neighbours."""
    stored, n = as_table(graph, "X", Job(), takes_sparse=True).values, len(weights)
    if graph.shape != (n, n) or (stored.values < 0).any():
        raise ValueError("a graph of distances must be square, and Negative values are none")
    rows = np.repeat(np.arange(n), np.diff(stored.offsets))
    near = np.flatnonzero((stored.values <= eps) & (rows != stored.indices))
    near = near[np.argsort(-stored.values[near], kind="stable")]
    rows, others = rows[near], stored.indices[near]
    is_core = np.bincount(rows, weights[others], n) + weights >= least
    rows, others = rows[is_core[rows]], others[is_core[rows]]
    is_inner = is_core[others]
    labels = np.where(is_core, components(n, rows[is_inner], others[is_inner]), -1)
    labels[others[~is_inner]] = labels[rows[~is_inner]]  # the nearest comes last
    return labels, is_core
