"""KMedoids, as in scikit-learn-extra."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.distance._engine import store_pairs
from clusterx.distance._items import as_items
from clusterx.distance._matrix import distances_to
from clusterx.distance.pairwise import cdist
from clusterx.partition.kmedoids import kmedoids
from clusterx.sklearn._base import (
    Estimator,
    cluster_count,
    seed_of,
    warn_of_fewer,
    warn_unconverged,
    with_parameters,
)
from clusterx.sklearn._metrics import Measure
from clusterx.validation._labelled import distance_sums, with_labels

_METHODS = {"alternate": "fasterpam", "pam": "pam"}
_STARTS = ("random", "heuristic", "k-medoids++", "build")


@with_parameters
class KMedoids(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, Estimator):
    """As `sklearn_extra.cluster.KMedoids`.

    ``"alternate"`` runs FasterPAM, whose result no alternating step can improve.
    """

    n_clusters: int = 8
    metric: Any = "euclidean"
    method: str = "alternate"
    init: Any = "heuristic"
    max_iter: int = 300
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used."""
        X, measure, seed = (
            self._checked(X, is_fit=True),
            Measure.of(self.metric),
            seed_of(self.random_state),
        )
        k = cluster_count(
            self.n_clusters if isinstance(self.init, str) else len(self.init), X.shape[0]
        )
        rows, _, metric = measure.inputs(X)
        options: Any = {
            "method": _METHODS[arguments.one_of(self.method, "method", _METHODS)],
            "metric": metric,
            "n_init": 1,
            "max_iter": self.max_iter,
            "rng": seed,
        }
        try:
            fit = kmedoids(rows, k, init=self._start(X, rows, metric, k, seed), **options)
        except arguments.TooFewRowsError as error:
            warn_of_fewer(error.n_rows, k)
            fit = kmedoids(rows, error.n_rows, init="build", **options)
        if self.max_iter and not fit.converged:
            warn_unconverged(f"KMedoids did not converge in max_iter={self.max_iter} rounds")
        self.medoid_indices_, self.labels_ = (
            np.resize(fit.medoids, k).astype(np.intp),
            fit.labels.astype(np.intp),
        )
        self.cluster_centers_ = None if measure.is_given else X[self.medoid_indices_]
        self.inertia_, self.n_iter_, self._n_features_out = fit.cost, fit.n_iter, k
        return self

    def _start(self, X: Any, rows: Any, metric: Any, k: int, seed: int) -> Any:
        if not isinstance(self.init, str):
            distances, nearest = self._distances(X, np.asarray(self.init, X.dtype)).T, list[int]()
            for own in distances:
                own[nearest] = np.inf
                nearest.append(int(own.argmin()))
            return nearest
        if arguments.one_of(self.init, "init", _STARTS) in ("random", "build"):
            return self.init
        items = as_items(rows, metric, job := Job())
        n = items.n_rows
        if self.init == "heuristic":  # the rows with the least sums of distances
            totals = np.empty(n)
            for own, sums, _ in distance_sums(
                with_labels(items, np.zeros(n, np.int32)), False, "", job
            ):
                totals[own] = sums[0]
            return np.argsort(totals, kind="stable")[:k]
        generator, closest, line = np.random.default_rng(seed), np.full(n, np.inf), np.empty((1, n))
        chosen = [int(generator.integers(n))]
        while len(chosen) < k:
            store_pairs(items.take(np.array(chosen[-1:])).pairs_to(items, job), line, job)
            closest = np.minimum(closest, line[0])
            keys = closest / np.sqrt(generator.standard_exponential(n) + 1e-30)
            keys[chosen] = -1
            chosen.append(int(keys.argmax()))
        return chosen

    def _distances(self, X: Any, centers: Any) -> Array:
        centers, X, metric = Measure.of(self.metric).inputs(centers, X)
        return np.asarray(X) if metric == "precomputed" else cdist(X, centers, metric)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each medoid."""
        X = self._checked(X, is_fit=False)
        if self.cluster_centers_ is None:
            return distances_to(X, "X", X.shape[1], Job()).values[:, self.medoid_indices_]
        return self._distances(X, self.cluster_centers_)

    def predict(self, X: Any) -> Array:
        """Each row's nearest medoid."""
        return np.asarray(np.asarray(self.transform(X)).argmin(axis=1))
