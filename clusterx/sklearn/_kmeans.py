"""KMeans and BisectingKMeans, and what MiniBatchKMeans shares with them."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state

from clusterx._base import arguments
from clusterx._base.gate import Table, as_table
from clusterx._base.job import Job
from clusterx._base.moments import column_moments
from clusterx._base.steps import run
from clusterx._base.types import Array
from clusterx.partition._source import assigned
from clusterx.partition.bisecting import bisecting_kmeans
from clusterx.partition.kmeans import KMeansResult, kmeans_steps
from clusterx.sklearn._base import (
    Estimator,
    cluster_count,
    seed_of,
    warn_of_fewer,
    weights_of,
    with_parameters,
)

STARTS = ("k-means++", "random")
_ALGORITHMS = ("lloyd", "elkan")  # which give the same result


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    cluster_centers_: Array
    labels_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _result(self) -> KMeansResult:
        """From the public attribute, which users may set."""
        centers, no_labels = np.asarray(self.cluster_centers_).view(), np.empty(0, np.int32)
        return KMeansResult(no_labels, len(centers), centers, 0, 0, True, "euclidean", None)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return np.asarray(self.fit(X, sample_weight=sample_weight).labels_)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Each row's cluster."""
        X = self._checked(X, is_fit=False)
        return self._result().predict(X)

    def transform(self, X: Any) -> Array:
        """Each row's distance to each centre."""
        X = self._checked(X, is_fit=False)
        return self._result().transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        table = as_table(self._checked(X, is_fit=False), "X", job := Job(), takes_sparse=True)
        return -assigned(
            table, self.cluster_centers_, weights_of(sample_weight, table.n_rows), job
        )[1]

    def _keep(self, fit: KMeansResult, k: int) -> None:
        """If there are too few centres, they repeat."""
        self.cluster_centers_, self.labels_, self.inertia_ = fit.centers, fit.labels, fit.inertia
        self.cluster_centers_.flags.writeable = self.labels_.flags.writeable = True
        if fit.k < k:
            warn_of_fewer(fit.k, k)
            self.cluster_centers_ = np.resize(fit.centers, (k, fit.centers.shape[1]))
        if self.verbose:
            print(fit.summary())


def mean_variance(table: Table, job: Job) -> float:
    """Of the columns. scikit-learn's `tol` is relative to this."""
    n, width = table.values.shape
    if table.is_sparse:
        values = table.values.values.astype(float)
        sums = np.bincount(table.values.indices, values)
        return max(float(values @ values - sums @ sums / n), 0) / int(n * width)
    sums, squares = column_moments(table.values, table.values[0].astype(float), job)[2:]
    return max(float(squares.sum() - sums @ sums / n), 0) / int(n * width)


def count_starts(estimator: Any, n_by_default: int) -> int:
    """The default is for a start that is random, or a function."""
    init, n_init = estimator.init, estimator.n_init
    is_named = isinstance(init, str) and arguments.one_of(init, "init", STARTS)
    is_array = not (is_named or callable(init))
    if n_init == "auto":
        return 1 if is_array or init == "k-means++" else n_by_default
    if arguments.whole_number(n_init, "n_init", 1) > 1 and is_array:
        warnings.warn(
            f"init is an array, so there is one start and not n_init={n_init}",
            RuntimeWarning,
            stacklevel=3,
        )
    return 1 if is_array else int(n_init)


def starts_of(estimator: Any, X: Any, k: int, n_starts: int) -> list[tuple[Any, int]]:
    """Each `init` to run, and how often."""
    if not callable(estimator.init):
        return [(estimator.init, n_starts)]
    state = check_random_state(estimator.random_state)
    return [(estimator.init(X, k, random_state=state), 1) for _ in range(n_starts)]


def lloyd(
    table: Table, k: int, starts: list[tuple[Any, int]], job: Job, **options: Any
) -> KMeansResult:
    """The best of the starts, with fewer clusters if there are too few distinct rows."""
    options |= {"refine": False, "metric": None, "tol": 0}
    try:
        fits = [
            run(kmeans_steps(table, k, job, init=init, n_init=count, **options), job)
            for init, count in starts
        ]
    except arguments.TooFewRowsError as error:
        return run(kmeans_steps(table, error.n_rows, job, init="maxmin", n_init=1, **options), job)
    return fits[0] if len(fits) == 1 else min(fits, key=lambda fit: fit.inertia)


@with_parameters
class KMeans(CenterEstimator):
    """As `sklearn.cluster.KMeans`: Lloyd's rounds, without `clusterx.kmeans`' refining.

    Examples
    --------
    >>> KMeans(2, init=[[0], [9]]).fit([[0], [2], [10]]).cluster_centers_.ravel()
    array([ 1., 10.])
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "lloyd"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is not used."""
        X, job = self._checked(X, is_fit=True), Job()
        arguments.one_of(self.algorithm, "algorithm", _ALGORITHMS)
        table, k = (
            as_table(X, "X", job, takes_sparse=True),
            cluster_count(self.n_clusters, X.shape[0]),
        )
        fit = lloyd(
            table, k, starts_of(self, X, k, count_starts(self, 10)), job,
            weights=weights_of(sample_weight, table.n_rows), rng=seed_of(self.random_state),
            max_iter=arguments.whole_number(self.max_iter, "max_iter", 1),
            least_shift=arguments.tolerance(self.tol) and self.tol * mean_variance(table, job),
        )  # fmt: skip
        self._keep(fit, k)
        self.n_iter_ = fit.n_iter
        return self


@with_parameters
class BisectingKMeans(CenterEstimator):
    """As `sklearn.cluster.BisectingKMeans`."""

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "random"
    n_init: int = 1
    random_state: Any = None
    max_iter: int = 300
    verbose: int = 0
    tol: float = 1e-4
    copy_x: bool = True
    algorithm: str = "lloyd"
    bisecting_strategy: str = "biggest_inertia"

    def _result(self) -> KMeansResult:
        return self._fit

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is not used."""
        X, splits = (
            self._checked(X, is_fit=True),
            {"biggest_inertia": "error", "largest_cluster": "size"},
        )
        arguments.one_of(self.algorithm, "algorithm", _ALGORITHMS)
        k = cluster_count(self.n_clusters, X.shape[0])
        options: Any = {
            "split": splits[
                arguments.one_of(self.bisecting_strategy, "bisecting_strategy", splits)
            ],
            "init": arguments.one_of(self.init, "init", STARTS),
            "n_init": self.n_init,
            "weights": weights_of(sample_weight, X.shape[0]),
            "max_iter": arguments.whole_number(self.max_iter, "max_iter", 1),
            "tol": self.tol,
            "rng": seed_of(self.random_state),
        }
        try:
            self._fit = bisecting_kmeans(X, k, **options)
        except arguments.TooFewRowsError as error:
            self._fit = bisecting_kmeans(X, error.n_rows, **options)
        del vars(self._fit)["_input"]
        self._keep(self._fit, k)
        return self
