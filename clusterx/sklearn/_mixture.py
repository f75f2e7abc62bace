"""GaussianMixture. Its iteration is an E-step and then an M-step, where ours is the reverse."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from clusterx._base import arguments
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.steps import run
from clusterx._base.types import Array
from clusterx.mixture import _fitting, _models
from clusterx.mixture._density import Density
from clusterx.mixture._fitting import Outputs, Problem
from clusterx.mixture._space import Space
from clusterx.mixture._starts import UNUSED
from clusterx.mixture.prior import MadeUpRows
from clusterx.sklearn._base import (
    Estimator,
    cluster_count,
    seed_of,
    warn_unconverged,
    with_parameters,
)
from clusterx.sklearn._kmeans import lloyd, mean_variance

_MODELS = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
_STARTS = ("kmeans", "k-means++", "random", "random_from_data")
_TRACE_OF_ROWS = 1e-15  # in each component, so that one without rows lives on
_COLLAPSE = (
    "A component has an ill-defined empirical covariance, as its rows are too few or too alike: "
    "lower n_components, raise reg_covar, or scale X"
)


class _Parameters(NamedTuple):
    """With a matrix or a diagonal for each component. Any may be unknown."""

    proportions: Any
    means: Any
    covariances: Any


class _Run(NamedTuple):
    density: Density
    bounds: Array  # the mean log-likelihood before each M-step
    converged: bool


@with_parameters
class GaussianMixture(DensityMixin, Estimator):
    """As `sklearn.mixture.GaussianMixture`."""

    _takes_sparse: ClassVar[bool] = False

    n_components: int = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10

    @property
    def _model(self) -> str:
        return _MODELS[arguments.one_of(self.covariance_type, "covariance_type", _MODELS)]

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is not used."""
        is_warm = self.warm_start and hasattr(self, "converged_")
        X, job = self._checked(X, is_fit=not is_warm, least_rows=2), Job()
        k, limit = (
            cluster_count(self.n_components, len(X), "n_components"),
            arguments.whole_number(self.max_iter, "max_iter", 0),
        )
        arguments.one_of(self.init_params, "init_params", _STARTS)
        options: Any = {
            "weights": None,
            "prior": False,
            "noise": False,
            "max_iter": 1,
            "tol": self.tol,
        }
        problem = _fitting.open_problem(
            X, [self._model], k, job, ridge=arguments.length(self.reg_covar, "reg_covar"), **options
        )
        if problem.d < X.shape[1]:
            raise ValueError(_COLLAPSE)
        if is_warm:
            start = _statistics(
                problem,
                _Parameters(self.weights_, self.means_, self._by_component(self.covariances_)),
            )
            best = self._run(problem, start, min(limit, 1), job)
            if limit and abs(best.bounds[0] - self.lower_bound_) < self.tol:
                best = best._replace(converged=True)
            elif limit > 1:
                best = self._run(problem, start, limit, job)
        else:
            given, generator = (
                self._given(k, X.shape[1]),
                np.random.default_rng(seed_of(self.random_state)),
            )
            starts = (
                self._start(problem, given, generator, job)
                for _ in range(arguments.whole_number(self.n_init, "n_init", 1))
            )
            best = max(
                (self._run(problem, start, limit, job) for start in starts),
                key=lambda each: each.bounds[-1:].sum(),
            )
        self._keep(best, X.dtype)
        if limit and not best.converged:
            warn_unconverged(
                "The best start did not converge: raise max_iter or tol, or try others"
            )
        return self

    def _by_component(self, values: Array) -> Array:
        k, d = self.n_components, self.n_features_in_
        values = values[:, None] if self.covariance_type == "spherical" else values
        return np.broadcast_to(values, (k, d, d) if _models.is_full(self._model) else (k, d))

    def _as_typed(self, values: Array) -> Array:
        """The reverse."""
        if values.ndim == 2 and _models.is_full(self._model):  # one column has only variances
            values = values[:, :, None]
        typed = {"tied": values[0], "spherical": values[:, 0]}
        return np.asarray(typed.get(self.covariance_type, values))

    def _given(self, k: int, d: int) -> _Parameters:
        shape = self._as_typed(
            self._by_component(np.zeros((k,) if self.covariance_type == "spherical" else ()))
        ).shape
        proportions, means, precisions = (
            _array(getattr(self, name), name, own)
            for name, own in (
                ("weights_init", (k,)),
                ("means_init", (k, d)),
                ("precisions_init", shape),
            )
        )
        if proportions is not None and not (
            proportions.min() >= 0 and abs(proportions.sum() - 1) < 1e-6
        ):
            raise ValueError("weights_init must be from 0 to 1, and sum to 1")
        if precisions is None:
            return _Parameters(proportions, means, None)
        precisions = self._by_component(precisions)
        is_sound: Any = (precisions > 0).all()
        if precisions.ndim == 3:
            is_sound = (
                np.allclose(precisions, precisions.mT)
                and (np.linalg.eigvalsh(precisions) > 0).all()
            )
        if not is_sound:
            raise ValueError("precisions_init must be symmetric and positive definite")
        return _Parameters(
            proportions,
            means,
            np.linalg.inv(precisions) if precisions.ndim == 3 else 1 / precisions,
        )

    def _start(self, problem: Problem, given: _Parameters, generator: Any, job: Job) -> Array:
        if all(part is not None for part in given):
            return _statistics(problem, given)
        table, k = problem.table, self.n_components
        if self.init_params == "random":
            start = generator.random((table.n_rows, k))
            start /= start.sum(axis=1, keepdims=True)
        elif self.init_params == "random_from_data":
            start = np.full((1, table.n_rows), UNUSED, np.int32)
            start[0, generator.choice(table.n_rows, k, replace=False)] = range(k)
        else:
            options = {
                "max_iter": 300 * (self.init_params == "kmeans"),
                "least_shift": 1e-4 * mean_variance(table, job),
            }
            fit = lloyd(table, k, [("k-means++", 1)], job, weights=None, rng=generator, **options)
            start = fit.labels[None]
            if self.init_params == "k-means++":  # each component starts on its seed alone
                rows = fit.transform(table).argmin(axis=0)
                start = np.full_like(start, UNUSED)
                start[0, rows] = range(fit.k)
        if all(part is None for part in given):
            return np.asarray(start)
        found = _parameters(self._run(problem, start, 0, job).density)
        return _statistics(
            problem,
            _Parameters(
                *(
                    own if own is not None else other
                    for own, other in zip(given, found, strict=True)
                )
            ),
        )

    def _run(self, problem: Problem, start: Array, limit: int, job: Job) -> _Run:
        trace, model = np.empty(limit + 1), _models.model_in(self._model, problem.d)
        plan = problem.plan._replace(
            max_iter=limit + 1, tol=self.tol or -1, is_given=True, accelerates=False, trace=trace
        )
        problem, no_scatter = (
            problem._replace(plan=plan),
            np.zeros(problem.d ** (1 + _models.is_full(model))),
        )
        cell = _fitting.new_cell(problem, model, self.n_components, start, job)
        cell = cell._replace(
            prior=MadeUpRows(_TRACE_OF_ROWS, no_scatter, 0, 0, problem.sample.mean)
        )
        [outcome] = run(_fitting.run_cells(problem, [cell]), job)
        if outcome.status != "fitted":
            raise ValueError(_COLLAPSE)
        bounds = trace[: outcome.n_iter - 1] / problem.table.n_rows + problem.sample.space.log_unit
        for step in (
            range(self.verbose_interval, len(bounds) + 1, self.verbose_interval)
            if self.verbose
            else ()
        ):
            print(f"  Iteration {step}: mean log-likelihood {bounds[step - 1]:.6g}")
        if self.verbose:
            print(f"A start {'converged' if outcome.converged else 'did not converge'}.")
        return _Run(Density.of(problem, cell), bounds, outcome.converged)

    def _keep(self, best: _Run, dtype: Any) -> None:
        proportions, means, covariances = _parameters(best.density)
        roots = best.density.whitenings()
        precisions = roots.mT @ roots if roots.ndim == 3 else roots * roots
        self.weights_, self.means_ = proportions.astype(dtype), means.astype(dtype)
        self.covariances_, self.precisions_, self.precisions_cholesky_ = (
            self._as_typed(part).astype(dtype, order="C")
            for part in (covariances, precisions, roots.mT if roots.ndim == 3 else roots)
        )
        self.converged_, self.n_iter_, self.lower_bounds_ = (
            best.converged,
            len(best.bounds),
            best.bounds.tolist(),
        )
        self.lower_bound_ = self.lower_bounds_[-1] if self.n_iter_ else -math.inf

    def _evaluated(self, X: Any, name: str) -> Array:
        """By the public attributes, which users may set."""
        table = as_table(self._checked(X, is_fit=False), "X", job := Job())
        (k, d), means = np.shape(self.means_), np.asarray(self.means_, float)
        if table.width != d:
            raise ValueError(f"X has {table.width} features, but the mixture has {d}")
        roots = np.asarray(self.precisions_cholesky_, float)
        roots = (
            np.broadcast_to(roots.mT, (k, d, d))
            if _models.is_full(self._model)
            else np.broadcast_to(roots.reshape(k, -1), (k, d))
        )
        space = Space(
            np.arange(d),
            1.0,
            np.asarray(self.weights_, float) @ means,
            np.empty(0),
            np.empty((d, 0)),
        )
        density = Density.of_whitenings(
            self._model, space, self.weights_, means - space.origin, roots
        )
        out = np.empty(
            (table.n_rows, k) if name == "posterior" else table.n_rows,
            np.int32 if name == "labels" else table.dtype,
        )
        density.evaluate(table.values, Outputs(**{name: out}), job)
        return out

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return each row's likeliest component."""
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's likeliest component."""
        return self._evaluated(X, "labels").astype(np.intp)

    def predict_proba(self, X: Any) -> Array:
        """Each row's posterior probability of each component."""
        return self._evaluated(X, "posterior")

    def score_samples(self, X: Any) -> Array:
        """The log density at each row."""
        return self._evaluated(X, "log_density")

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean(dtype=float))

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        return _models.count_parameters(self._model, k, d, False)

    def bic(self, X: Any) -> float:
        """Lower is better."""
        n = len(densities := self.score_samples(X))
        return -2 * float(densities.sum(dtype=float)) + self._n_parameters() * math.log(n)

    def aic(self, X: Any) -> float:
        """Lower is better."""
        return -2 * float(self.score_samples(X).sum(dtype=float)) + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows, sorted by their components, and those."""
        check_is_fitted(self)
        state, shares = check_random_state(self.random_state), self.weights_.astype(float)
        counts = state.multinomial(
            arguments.whole_number(n_samples, "n_samples", 1), shares / shares.sum()
        )
        parts = []
        for count, mean, covariance in zip(
            counts, self.means_, self._by_component(self.covariances_), strict=True
        ):
            normals = state.standard_normal((count, len(mean)))
            parts.append(
                mean
                + (
                    normals @ np.linalg.cholesky(covariance).T
                    if covariance.ndim == 2
                    else normals * np.sqrt(covariance)
                )
            )
        return np.vstack(parts).astype(self.means_.dtype), np.repeat(np.arange(len(counts)), counts)


def _array(values: Any, name: str, shape: tuple[int, ...]) -> Array | None:
    if values is None:
        return None
    array = np.asarray(values, float)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite and of shape {shape}, not {array.shape}")
    return array


def _parameters(density: Density) -> _Parameters:
    volumes = density.volumes.reshape(-1, *[1] * (density.shapes.ndim - 1))
    covariances = volumes * density.shapes / density.space.scale / density.space.scale
    return _Parameters(density.proportions[:-1], density.space.to_table(density.means), covariances)


def _statistics(problem: Problem, given: _Parameters) -> Array:
    """Those of which an M-step makes these parameters."""
    space, counts = (
        problem.sample.space,
        np.asarray(given.proportions, float) * problem.table.n_rows,
    )
    covariances = np.asarray(given.covariances, float) * space.scale * space.scale
    covariances -= problem.plan.ridge * (np.eye(problem.d) if covariances.ndim == 3 else 1)
    means = np.asarray(given.means, float) * space.scale - space.origin
    scatters = counts[:, None] * covariances.reshape(len(counts), -1)
    return np.concatenate([counts, [0], means.ravel(), scatters.ravel()])
