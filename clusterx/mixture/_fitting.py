"""What a single fit and a search share: their checked settings, and the call of the kernel."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.covariance import Elsewhere, Rows
from clusterx._base.gate import Table, as_table, as_weights, magnitudes
from clusterx._base.job import Job
from clusterx._base.memory import ALWAYS_FITS, check_fits
from clusterx._base.steps import Steps
from clusterx._base.types import Array, TableLike
from clusterx._kernels.records import quick
from clusterx.mixture import _models
from clusterx.mixture._space import Sample, Space, log_volume
from clusterx.mixture._survey import survey_table
from clusterx.mixture.prior import MadeUpRows, MixturePrior, made_up_rows

DEFAULT_MAX_ITER = 1000
USUAL_ROUNDS = 20
_BRIEF_ROUNDS = 10
_LEAST_STARTS = 4
_MOST_STARTS = 24
_STARTS_PER_FINALIST = 4
_MOST_CHECKED_COLUMNS = 256  # for dependence, where the models themselves need no d x d matrix
_START_BUDGET = 5e6  # multiply-adds, counting one round per start
_WORKING_COPIES = 12  # of the covariances


@quick
class Outputs(NamedTuple):
    """Arrays to fill, by row."""

    labels: Array | None = None
    uncertainty: Array | None = None
    log_density: Array | None = None
    posterior: Array | None = None

    @classmethod
    def of_a_fit(cls, table: Table) -> Self:
        return cls(np.empty(table.n_rows, np.int32), np.empty(table.n_rows, table.dtype))


_NO_OUTPUTS = Outputs()


@quick
class Plan(NamedTuple):
    """As the kernel reads it."""

    rows: Rows
    sample: Rows  # those that the starts are for
    variances: Array
    noise_log_density: float | None
    ridge: float
    max_iter: int
    tol: float
    is_given: bool
    accelerates: bool
    counts_rounds: bool = False
    brief_rounds: int = _BRIEF_ROUNDS
    n_finalists: int = 1
    trace: Array | None = None  # by round, for the log-likelihoods of a lone start
    outputs: Outputs = _NO_OUTPUTS  # for the last E-step of a lone start that runs to its limit


@quick
class Cell(NamedTuple):
    """One model and k."""

    model: str
    k: int
    starts: Array
    prior: MadeUpRows | None
    parameters: Array

    @property
    def letters(self) -> str:
        return _models.letters_of(self.model)


@quick
class Outcome(NamedTuple):
    """In the table's units."""

    status: str
    loglik: float
    objective: float
    log_certainty: float
    n_iter: int
    converged: bool


@quick
class Problem(NamedTuple):
    table: Table
    counted_rows: Array | None  # those of positive weight, if not all
    sample: Sample
    prior: MixturePrior | None
    plan: Plan

    @property
    def d(self) -> int:
        return len(self.sample.mean)


def open_problem(
    X: TableLike,
    models: list[str],
    most_k: int,
    job: Job,
    *,
    weights: Any,
    prior: Any,
    ridge: Any,
    noise: Any,
    max_iter: Any,
    tol: Any,
    elsewhere: Elsewhere | None = None,
    is_given: bool = False,
    accelerates: bool = True,
    is_lone: bool = False,
) -> Problem:
    """`is_lone` says that there is one model and k, whose rounds a progress bar counts."""
    if not (prior is None or isinstance(prior, bool | np.bool_ | MixturePrior)):
        raise TypeError(f"prior must be None, True, False or a MixturePrior, not {prior!r}")
    ridge = arguments.length(ridge, "ridge")
    limit = arguments.whole_number(
        DEFAULT_MAX_ITER if max_iter is None else max_iter, "max_iter", 1
    )
    tol = arguments.tolerance(tol)
    table = fitted = as_table(X, "X", job)
    counted_rows = None
    if weights is not None:
        weights = as_weights(weights, "weights", table.n_rows, "row", job)
        check_heaviest(weights.max())
        if not weights.all():
            counted_rows = np.flatnonzero(weights)
            fitted, weights = table.take(counted_rows), weights[counted_rows]
            fitted = Table(*fitted[:4], *magnitudes(fitted.values, job))

    is_full = any(map(_models.is_full, models))
    width = table.width
    if (n_bytes := 8 * _WORKING_COPIES * most_k * width ** (1 + is_full)) > ALWAYS_FITS:
        check_fits(
            n_bytes,
            f"A mixture of {most_k:,} components in {width:,} columns",
            'Use fewer columns, or a model along the columns, such as "VVI".',
        )
    finds_dependence = is_full or width <= _MOST_CHECKED_COLUMNS
    sample = survey_table(
        fitted, weights, elsewhere, finds_dependence=finds_dependence, keeps_all=ridge > 0, job=job
    )
    rows = sample.rows.bound(sample.variances)
    fills_outputs = is_given and not accelerates and elsewhere is None and counted_rows is None
    plan = Plan(
        rows,
        rows,
        sample.variances,
        _noise_log_density(noise, sample),
        ridge * sample.space.scale * sample.space.scale,
        limit,
        tol,
        is_given,
        accelerates,
        is_lone,
        outputs=Outputs.of_a_fit(table) if fills_outputs else _NO_OUTPUTS,
    )
    prior = prior if isinstance(prior, MixturePrior) else MixturePrior() if prior else None
    return Problem(table, counted_rows, sample, prior, plan)


def check_heaviest(weight: float) -> None:
    if not 1e-100 < weight < 1e100:
        raise ValueError("the largest weight must be between 1e-100 and 1e100")


def _noise_log_density(noise: Any, sample: Sample) -> float | None:
    if noise is None or isinstance(noise, bool | np.bool_):
        return -log_volume(sample) if noise else None
    volume = arguments.real_number(noise, "noise")
    if not 0 < volume < math.inf:
        raise ValueError(f"noise must be True, False or a positive volume, not {volume}")
    return -math.log(volume) - sample.space.log_unit


def round_cost(model: str, k: int, n: int, d: int) -> float:
    """In multiply-adds."""
    return k * (
        n * (d * d + 4 * d + 40) + 20 * d**3 if _models.is_full(model) else n * (4 * d + 40)
    )


def with_starts(
    problem: Problem, sample: Rows, models: Iterable[str], k: int, n_init: int | None
) -> tuple[Problem, int]:
    """And how many. Small problems have many optima, and make starts cheap."""
    cost = max(round_cost(model, k, len(sample.values), problem.d) for model in models)
    n_starts = n_init or min(max(int(_START_BUDGET / cost), _LEAST_STARTS), _MOST_STARTS)
    n_finalists = max(n_starts // _STARTS_PER_FINALIST, 1)
    return problem._replace(
        plan=problem.plan._replace(sample=sample, n_finalists=n_finalists)
    ), n_starts


def new_cell(problem: Problem, model: str, k: int, starts: Array, job: Job) -> Cell:
    prior = None
    if problem.prior is not None:
        prior = made_up_rows(problem.prior, problem.sample, k, _models.is_full(model), job)
    kernel = _kernels.load("mixture", 8)
    length = kernel.parameter_length(_models.letters_of(model), k, problem.d)
    return Cell(model, k, starts, prior, np.zeros(length))


def run_cells(problem: Problem, cells: list[Cell]) -> Steps[list[Outcome]]:
    plan, kernel = problem.plan, _kernels.load("mixture", 8)
    calls, n, n_rounds = [], len(plan.rows.values), min(plan.max_iter, USUAL_ROUNDS)
    for cell in cells:
        calls.append(call := kernel.CellCall(plan, cell))
        call.work = n_rounds * round_cost(cell.model, cell.k, n, problem.d)
    yield calls
    total, space = plan.rows.total_weight, problem.sample.space
    return [
        in_table_units(call.outcome(), total, cell.prior.count * cell.k if cell.prior else 0, space)
        for call, cell in zip(calls, cells, strict=True)
    ]


def in_table_units(told: Any, total_weight: float, made_up: float, space: Space) -> Outcome:
    """From the kernel's outcome. `made_up` counts the rows that a prior stands for."""
    status, loglik, objective, log_certainty, n_iter, converged = told
    unit = space.log_unit
    loglik, objective = (
        loglik + total_weight * unit,
        objective + made_up * unit + total_weight * unit,
    )
    return Outcome(status, loglik, objective, log_certainty, n_iter, converged)


@quick
class Criteria(NamedTuple):
    n_params: int
    bic: float
    aic: float
    icl: float


def criteria(
    model: str, k: int, d: int, has_noise: bool, total_weight: float, outcome: Outcome
) -> Criteria:
    n_params = _models.count_parameters(model, k, d, has_noise)
    bic = -2 * outcome.loglik + n_params * math.log(total_weight)
    return Criteria(n_params, bic, 2 * (n_params - outcome.loglik), bic - 2 * outcome.log_certainty)


def failure(cell: Cell, outcome: Outcome) -> str:
    if outcome.status == "empty":
        return "a component was left without rows"
    if cell.prior is not None:
        return "a covariance is singular within rounding, as rows far from all others can make it"
    return "a component collapsed onto rows that are too few, or too alike, for its covariance"
