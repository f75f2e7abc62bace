"""Gaussian mixtures on workers. The local kernel runs EM, and asks them for each E-step's sums."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.covariance import Rows
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import Clustering, warn_if_cut_short
from clusterx._base.steps import run, with_defaults
from clusterx._base.types import Array, Bar
from clusterx.dask._spread import Part, Spread
from clusterx.mixture import _models, gaussian
from clusterx.mixture._fitting import Outputs, check_heaviest, round_cost
from clusterx.mixture._starts import given_start
from clusterx.mixture.result import MixtureResult


def gaussian_mixture(
    X: Any,
    k: int,
    model: str = "VVV",
    *,
    n_threads: int | None = None,
    progress: bool | Bar = False,
    **options: Any,
) -> MixtureResult:
    """`clusterx.gaussian_mixture` on a Dask array or data frame, with the same options.

    `weights`, and labels or posteriors as `init`, may be Dask collections too, and `n_threads` is
    per task. The result's `labels`, `uncertainty` and `posterior` are lazy Dask arrays.

    Examples
    --------
    >>> import dask.array as da
    >>> gaussian_mixture(da.from_array([0, 1, 2, 10, 11, 12], 4), 2).means.ravel()
    array([ 1., 11.])
    """
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    options = with_defaults(gaussian.gaussian_mixture, model=model, **options)
    init, has_noise = options["init"], options["noise"] not in (None, False)
    start = None if isinstance(init, str) else init.labels if isinstance(init, Clustering) else init
    spread = Spread(
        X, options["weights"], n_threads, start, functools.partial(_checked_start, k, has_noise)
    )
    check_heaviest(spread.heaviest)
    options |= {"weights": None, "elsewhere": _Elsewhere(spread)}
    fit = run(gaussian.mixture_steps(spread.outline, k, job, **options), job)
    dtype = spread.outline.dtype
    posterior = spread.lazily(fit.predict_proba, dtype, k + has_noise)
    uncertainty = spread.lazily(functools.partial(_uncertainty, fit), dtype)
    fit = dataclasses.replace(
        fit, labels=spread.lazily(fit.predict, np.int32), uncertainty=uncertainty
    )
    vars(fit)["posterior"] = posterior
    warn_if_cut_short(fit, options["max_iter"], "EM")
    return fit


def _checked_start(k: int, has_noise: bool, start: Any, n: int, job: Job) -> Array:
    return given_start(start, n, k, has_noise, job)


def _uncertainty(fit: MixtureResult, chunk: Any, n_threads: int | None) -> Array:
    job = Job(n_threads)
    table = as_table(chunk, "X", job)
    outputs: Any = Outputs.of_a_fit(table)
    fit._density.evaluate(table.values, outputs, job)
    return np.asarray(outputs.uncertainty)


def _on_rows(part: Part, job: Job, frame: Rows, function: Callable[..., Any], *others: Any) -> Any:
    return function(frame._replace(values=part.table.values, weights=part.weights), *others)


def _answer(
    part: Part,
    job: Job,
    frame: Rows,
    variances: Array | None,
    question: int,
    letters: str,
    k: int,
    noise: float | None,
    parameters: bytes | None,
) -> Array:
    rows, d = frame._replace(values=part.table.values, weights=part.weights), len(frame.columns)
    out = np.zeros(3 + k * (1 + d + d ** (1 + _models.is_full(letters))))
    values = None if parameters is None else np.frombuffer(parameters).copy()
    start = None if variances is None else part.start
    job.sized(round_cost(letters, k, len(rows.values), d))
    _kernels.load("mixture", 8).answer(
        rows, question, letters, k, noise, values, start, variances, out, job
    )
    return out


def _merged(answers: list[Array], k: int, d: int, is_full: bool) -> Array:
    """Scatters are about each part's own means, so the gaps between those add to them."""

    def pieces(answer: Array) -> list[Array]:
        totals, means, scatters = np.split(answer, [3 + k, 3 + k + k * d])
        return [totals, totals[2:-1], means.reshape(k, d), scatters.reshape(k, -1)]

    total = answers[0].copy()
    totals, counts, means, scatters = pieces(total)
    for own_totals, own_counts, own_means, own_scatters in map(pieces, answers[1:]):
        share = (own_counts / np.where(own_counts > 0, counts + own_counts, 1))[:, None]
        gaps = own_means - means
        squares = (gaps[:, :, None] * gaps[:, None]).reshape(k, -1) if is_full else gaps * gaps
        scatters += own_scatters + counts[:, None] * share * squares
        means[:] = np.where(share > 0.5, own_means - (1 - share) * gaps, means + share * gaps)
        totals += own_totals
    return total


@dataclasses.dataclass
class _Elsewhere:
    """See `Elsewhere` in _base/covariance.py."""

    spread: Spread
    frame: Any = None
    variances: Array | None = None
    latest: Array | None = None  # which the kernel reads after `answer` has returned

    @property
    def total_weight(self) -> float:
        return self.spread.total_weight

    def take(self, rows: Array) -> tuple[Array, Array | None]:
        return self.spread.take(rows)

    def bound(self, rows: Rows, variances: Array | None) -> Self:
        return type(self)(self.spread, rows._replace(values=np.empty(0), elsewhere=None), variances)

    def by_part(self, rows: Rows, function: Callable[..., Any], *others: Any) -> list[Any]:
        return self.spread.each(_on_rows, self.bound(rows, None).frame, function, *others)

    def answer(
        self, question: int, columns: list[int], letters: str, k: int, *others: Any
    ) -> Array:
        frame = self.frame._replace(columns=np.array(columns, np.int64))
        answers = self.spread.each(_answer, frame, self.variances, question, letters, k, *others)
        if question == _kernels.load("mixture", 8).PAIRS:
            self.latest = np.sum(answers, axis=0)
        else:
            self.latest = _merged(answers, k, len(columns), _models.is_full(letters))
        return self.latest
