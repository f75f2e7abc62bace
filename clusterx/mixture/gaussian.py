"""Gaussian mixtures by EM."""

from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import warn_if_cut_short, with_input
from clusterx._base.steps import Steps, run
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx._kernels.labels import counts_of
from clusterx.mixture import _fitting, _models
from clusterx.mixture._fitting import Problem
from clusterx.mixture._small import fit_in_one_step
from clusterx.mixture._starts import STRATEGIES, Starts, given_start
from clusterx.mixture.prior import MixturePrior, weak_prior
from clusterx.mixture.result import MixtureResult, mixture_result


def gaussian_mixture(
    X: TableLike,
    k: int,
    model: str = "VVV",
    *,
    init: str | TableLike = "auto",
    n_init: int | None = None,
    prior: MixturePrior | bool | None = None,
    ridge: float = 0,
    noise: bool | float = False,
    weights: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-7,
    accelerate: bool | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> MixtureResult:
    """Fit a mixture of `k` Gaussians by maximum likelihood.

    Parameters
    ----------
    X : table of shape (n, d)
    k : int
    model : str
        Three letters for the covariances' volume, shape and orientation, each Equal, Varying or
        Identity: see docs/mixtures.md. In one dimension, ``"E"`` or ``"V"``.
    init : {"auto", "kmeans", "hierarchy", "random"}, labels or posteriors
        ``"auto"`` tries all three kinds of start. Component j starts from label j.
    n_init : int, optional
        Starts to run briefly, of which the best are carried on. The default is 4, and up to 24
        on a small table.
    prior : MixturePrior or bool, optional
        True is ``MixturePrior()``. By default there is none, unless every start collapses: then
        a weak one is added, and `notes` says so. False forbids that.
    ridge : float
        Added to the variances, in the squared units of X.
    noise : bool or float
        Add a uniform component, whose rows get the label -1. A number is its volume; True takes
        that of a box around the rows.
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 only gets a label.
    max_iter : int, optional
        Rounds of an M-step and an E-step. The default is 1000, with a warning if that is reached.
    tol : float
        Stop when a round changes the mean log-likelihood per row by no more. 0 runs until
        nothing changes.
    accelerate : bool, optional
        Extrapolate where EM is slow. The default is True, unless the start is given.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the rounds done.

    Returns
    -------
    MixtureResult

    References
    ----------
    G. Celeux and G. Govaert (1995), Gaussian parsimonious clustering models. R. Varadhan and
    C. Roland (2008), Simple and globally convergent methods for accelerating the convergence of
    any EM algorithm.

    Examples
    --------
    >>> fit = cx.gaussian_mixture(cx.datasets.iris().X, 3, rng=0)
    >>> fit.sizes, round(fit.loglik, 2)
    (array([50, 45, 55]), -180.19)
    """
    job, table, fit = Job(n_threads, progress), X, None
    is_plain = (
        n_init is prior is weights is accelerate is rng is None and noise is progress is False
    )
    if is_plain and type(init) is np.ndarray and type(ridge) is int and not ridge:
        table = as_table(X, "X", job)
        fit = fit_in_one_step(table, k, model, init, max_iter, tol, job)
    if fit is None:
        steps = mixture_steps(
            table, k, job, model=model, init=init, n_init=n_init, prior=prior, ridge=ridge,
            noise=noise, weights=weights, max_iter=max_iter, tol=tol, accelerate=accelerate,
            rng=rng,
        )  # fmt: skip
        fit = run(steps, job)
    warn_if_cut_short(fit, max_iter, "EM")
    return with_input(fit, X)


def mixture_steps(
    X: TableLike,
    k: int,
    job: Job,
    *,
    model: str,
    init: Any,
    n_init: Any,
    accelerate: Any,
    rng: Seed,
    **options: Any,
) -> Steps[MixtureResult]:
    k, model = arguments.whole_number(k, "k", 1), _models.checked_model(model)
    is_given = not isinstance(init, str)
    if not is_given:
        arguments.one_of(init, "init", STRATEGIES)
    if n_init is not None:
        n_init = arguments.whole_number(n_init, "n_init", 1)
    accelerates = not is_given if accelerate is None else arguments.flag(accelerate, "accelerate")
    seed = 0 if is_given and rng is None else arguments.seed_of(rng)
    problem = _fitting.open_problem(
        X, [model], k, job, is_given=is_given, accelerates=accelerates, is_lone=True, **options
    )
    model, is_here = _models.model_in(model, problem.d), problem.plan.rows.elsewhere is None
    work = 50 * _fitting.round_cost(model, k, problem.table.n_rows, problem.d)

    if is_given:
        starts = _checked_start(problem, init, k, job) if is_here else np.empty((0, k))
        yield work
    else:
        source = Starts(problem.sample, k, seed, job)
        if source.n_distinct < k:
            raise arguments.too_few_rows(k, source.n_distinct)
        problem, n_starts = _fitting.with_starts(problem, source.rows, [model], k, n_init)
        yield work
        starts = yield from source.partitions(init, k, n_starts)

    cell = _fitting.new_cell(problem, model, k, starts, job)
    notes: tuple[str, ...] = ()
    with job.showing("gaussian_mixture", "rounds"):
        [outcome] = yield from _fitting.run_cells(problem, [cell])
        if outcome.status != "fitted" and options["prior"] is None and not is_given:
            notes = (
                f"from every start {_fitting.failure(cell, outcome)}, so a weak prior was added",
            )
            cell = cell._replace(prior=weak_prior(problem.sample, k, _models.is_full(model)))
            [outcome] = yield from _fitting.run_cells(problem, [cell])
    if outcome.status != "fitted":
        raise ValueError(
            f"model {model} cannot be fitted with k = {k}: {_fitting.failure(cell, outcome)}. "
            + _advice(model, is_given, cell.prior is not None)
        )
    return mixture_result(problem, cell, outcome, notes, job)


def _checked_start(problem: Problem, init: Any, k: int, job: Job) -> Array:
    has_noise = problem.plan.noise_log_density is not None
    start = given_start(init, problem.table.n_rows, k, has_noise, job)
    are_labels = start.dtype.kind == "i"
    if problem.counted_rows is not None:
        start = start.take(problem.counted_rows, axis=int(are_labels))
    totals = counts_of(start[0], k) if are_labels else start.sum(axis=0)[:k]
    if np.count_nonzero(totals) < k:
        raise ValueError(f"init gives component {np.argmin(totals)} no row of positive weight")
    return start


def _advice(model: str, is_given: bool, has_prior: bool) -> str:
    ways = ["a smaller k", "a ridge" if has_prior else "prior=True"]
    if model not in ("E", "EII"):
        ways.append(f'a model with fewer parameters, such as "{"EII"[: len(model)]}"')
    if is_given:
        ways.append("another start")
    return f"Try {', '.join(ways[:-1])} or {ways[-1]}."
