"""The search among Gaussian mixtures."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.result import Result, warn_if_cut_short, with_input
from clusterx._base.steps import run
from clusterx._base.summaries import Summary, TextTable, counted, noted
from clusterx._base.types import Array, Bar, Floats, Seed, TableLike
from clusterx.mixture import _fitting, _models
from clusterx.mixture._starts import STRATEGIES, Starts
from clusterx.mixture.prior import MixturePrior
from clusterx.mixture.result import MixtureResult, mixture_result

_CRITERIA = ("bic", "aic", "icl")
_N_SHOWN = 3
_TIE = 1e-9  # per row, within which two cells are the same model


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MixtureSelection(Result):
    """The best mixture of a search, and how every cell did.

    Attributes
    ----------
    best : MixtureResult
    table : ndarray of shape (len(ks), len(models))
        The criterion, of which lower is better; NaN where a cell failed.
    status : ndarray of str, of the same shape
        ``"ok"``, ``"not converged"``, or why the cell failed.
    ks : tuple of int
    models : tuple of str
    criterion : str
    """

    best: MixtureResult
    table: Floats
    status: Array
    ks: tuple[int, ...]
    models: tuple[str, ...]
    criterion: str

    @property
    def notes(self) -> tuple[str, ...]:
        return self.best.notes

    def __repr__(self) -> str:
        return f"<MixtureSelection: {self._headline()}>"

    def summary(self) -> Summary:
        """The three best cells, with what their models mean."""
        best = self.ks.index(self.best.k) * len(self.models) + self.models.index(self.best.model)
        values = self.table.ravel()
        ranked = [
            i
            for i in np.argsort(values, kind="stable").tolist()
            if i != best and not np.isnan(values[i])
        ]
        top = [best, *ranked[: _N_SHOWN - 1]]
        models = [self.models[i % len(self.models)] for i in top]
        table = TextTable(
            [
                ("model", models),
                ("k", [str(self.ks[i // len(self.models)]) for i in top]),
                (self.criterion.upper(), [f"{values[i]:,.2f}" for i in top]),
                ("behind", [f"{max(values[i] - values[best], 0):,.2f}" for i in top]),
            ],
            ("", [*map(_models.in_words, models)]),
        )
        notes = list(self.notes)
        if n_failed := int(np.isnan(values).sum()):
            notes.append(f"{n_failed} of {len(values)} cells failed, and `status` says why")
        if len(self.ks) > 1 and self.best.k == max(self.ks):
            notes.append("the best k is the largest tried, so a larger one may be better")
        title = f"Mixture search: {self._headline()}"
        return Summary.of(title, "", table, *[""] * bool(notes), *noted(notes))

    def _headline(self) -> str:
        components = counted(self.best.k, "component")
        return f"{self.best.model} with {components} is best by {self.criterion.upper()}"


def select_mixture(
    X: TableLike,
    ks: int | Iterable[int] = range(1, 10),
    *,
    models: str | Iterable[str] | None = None,
    criterion: str = "bic",
    init: str = "auto",
    n_init: int | None = None,
    prior: MixturePrior | bool = False,
    ridge: float = 0,
    noise: bool | float = False,
    weights: Any = None,
    max_iter: int | None = None,
    tol: float = 1e-6,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> MixtureSelection:
    """Fit every model with every number of components, and pick the best.

    Parameters
    ----------
    X : table of shape (n, d)
    ks : int or iterable of int
    models : str or iterable of str, optional
        All 14 by default, or in one dimension E and V.
    criterion : {"bic", "aic", "icl"}
    init, n_init, prior, ridge, noise, weights, max_iter, tol, rng, n_threads
        As in `gaussian_mixture`. The models share their starts. No prior is ever added unasked,
        so a cell that collapses fails.
    progress : bool or tqdm bar
        Show the cells done.

    Returns
    -------
    MixtureSelection

    References
    ----------
    C. Fraley and A. E. Raftery (2002), Model-based clustering, discriminant analysis, and density
    estimation.

    Examples
    --------
    >>> cx.select_mixture(cx.datasets.iris().X, range(1, 5), rng=0)
    <MixtureSelection: VEV with 2 components is best by BIC>
    """
    job = Job(n_threads, progress)
    counts = [arguments.whole_number(k, "each of ks", 1) for k in _listed(ks, "ks")]
    names = _models.MODELS if models is None else _listed(models, "models")
    names = tuple(_models.checked_model(name, "each of models") for name in names)
    arguments.one_of(criterion, "criterion", _CRITERIA)
    arguments.one_of(init, "init", STRATEGIES)
    if n_init is not None:
        n_init = arguments.whole_number(n_init, "n_init", 1)
    seed = arguments.seed_of(rng)
    problem = _fitting.open_problem(
        X, list(names), max(counts), job,
        weights=weights, prior=prior, ridge=ridge, noise=noise, max_iter=max_iter, tol=tol,
    )  # fmt: skip
    names = tuple(dict.fromkeys(_models.model_in(name, problem.d) for name in names))

    source = Starts(problem.sample, max(counts), seed, job)
    problem, n_starts = _fitting.with_starts(problem, source.rows, names, max(counts), n_init)
    places, cells = [], []
    for row, k in enumerate(counts):
        if k <= source.n_distinct:
            starts = run(source.partitions(init, k, n_starts), job)
            places += [(row, column) for column in range(len(names))]
            cells += [_fitting.new_cell(problem, name, k, starts, job) for name in names]
    with job.showing("select_mixture", "cells", len(cells)):
        outcomes = run(_fitting.run_cells(problem, cells), job)

    table = np.full((len(counts), len(names)), np.nan)
    status = np.full(
        table.shape, f"X has only {counted(source.n_distinct, 'distinct row')}", object
    )
    has_noise, total = problem.plan.noise_log_density is not None, problem.plan.rows.total_weight
    for place, cell, outcome in zip(places, cells, outcomes, strict=True):
        if outcome.status == "fitted":
            scores = _fitting.criteria(cell.model, cell.k, problem.d, has_noise, total, outcome)
            table[place] = getattr(scores, criterion)
            status[place] = "ok" if outcome.converged else "not converged"
        else:
            status[place] = _fitting.failure(cell, outcome)
    if np.isnan(table).all():
        raise ValueError(
            f"no cell could be fitted; for the first, {status[0, 0]}. Try smaller ks, the model "
            '"EII", or prior=True.'
        )
    limit = np.nanmin(table) + _TIE * problem.plan.rows.total_weight
    best = next(index for index, place in enumerate(places) if table[place] <= limit)
    fit = mixture_result(problem, cells[best], outcomes[best], (), job)
    warn_if_cut_short(fit, max_iter, "the best cell")
    return MixtureSelection(
        with_input(fit, X), table, status.astype(str), tuple(counts), names, criterion
    )


def _listed(values: Any, name: str) -> tuple[Any, ...]:
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    listed = tuple(dict.fromkeys(values)) if is_many else (values,)
    if not listed:
        raise ValueError(f"{name} is empty")
    return listed
