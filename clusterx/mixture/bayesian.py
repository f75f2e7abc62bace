"""A Bayesian Gaussian mixture, by Gibbs sampling."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.cells import Columns, row_blocks
from clusterx._base.gate import as_table, matched
from clusterx._base.job import Job
from clusterx._base.memory import check_fits, result_array
from clusterx._base.result import Clustering, ConvergenceWarning, with_input
from clusterx._base.steps import run, running, together, with_defaults
from clusterx._base.summaries import center_columns, counted
from clusterx._base.types import Array, Bar, Floats, Labels, Seed, TableLike
from clusterx.mixture._density import Density
from clusterx.mixture._draws import Draws, covariances_of, largest_r_hat, unswitched
from clusterx.mixture._fitting import Outputs
from clusterx.mixture._space import Sample, Space
from clusterx.mixture._survey import survey_table
from clusterx.mixture.gaussian import gaussian_mixture, mixture_steps
from clusterx.mixture.prior import MixturePrior, made_up_rows

_DRAWS = 1000
_AGREEMENT = 1.1  # the largest R-hat of chains that have converged
_AVERAGED_DRAWS = 50
_PARAMETERS = ("proportions", "means", "covariances")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BayesianMixture(Clustering):
    """Posterior draws of a Gaussian mixture. Each row's label is its most probable component.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    uncertainty : ndarray of shape (n,)
        1 minus each row's largest assignment probability.
    proportions, means, covariances : ndarrays
        Posterior means, of shape (k,), (k, d) and (k, d, d).
    draws : dict of ndarrays
        Those three and ``"loglik"``, by draw, one chain after another. Label switching is undone.
    r_hat : float
        The largest split R-hat among the log-likelihood, proportions and means. Near 1, the chains
        agree.
    converged : bool
        Whether that is under 1.1.
    n_iter : int
        Sweeps per chain, with the burn-in.
    notes : tuple of str
        Columns that were left out of the model.
    columns : tuple or None
        The names of a data frame's columns.
    """

    uncertainty: Floats
    proportions: Floats
    means: Floats
    covariances: Floats
    draws: dict[str, Array]
    r_hat: float
    converged: bool
    n_iter: int
    notes: tuple[str, ...]
    columns: Columns
    _space: Space
    _averaged: Draws

    def interval(self, name: str, level: float = 0.95) -> Floats:
        """A parameter's equal-tailed credible intervals: the low ends, then the high ends.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(5, 1, 400)
        >>> cx.bayesian_mixture(X, 1, rng=0).interval("means").round(1).ravel()
        array([4.9, 5.1])
        """
        draws, tail = (
            self.draws[arguments.one_of(name, "name", _PARAMETERS)],
            (1 - arguments.share(level, "level")) / 2,
        )
        ends: Array = np.quantile(draws, [tail, 1 - tail], axis=0)
        return ends

    def predict_proba(self, X: TableLike, *, n_threads: int | None = None) -> Floats:
        """Each row's probability of each component, averaged over 50 evenly spaced draws.

        Examples
        --------
        >>> fit = cx.bayesian_mixture([0, 1, 2, 20, 21, 22], 2, rng=0)
        >>> fit.predict_proba([1]).round(1)
        array([[1., 0.]])
        """
        job = Job(n_threads)
        table = matched(
            as_table(X, "X", job), "the fitted table", self.columns, self.means.shape[1]
        )
        out = result_array((table.n_rows, self.k), table.dtype, "Call it on blocks of rows.")
        for block in row_blocks(table.n_rows, self.k):
            out[block] = _probabilities(table.values[block], self._space, self._averaged, job)
        return out

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """Each row's most probable component.

        Examples
        --------
        >>> cx.bayesian_mixture([0, 1, 2, 20, 21, 22], 2, rng=0).predict([19, 3])
        array([1, 0], dtype=int32)
        """
        job = Job(n_threads)
        table = matched(
            as_table(X, "X", job), "the fitted table", self.columns, self.means.shape[1]
        )
        return _assigned(table.values, self._space, self._averaged, job)[0]

    def _summary_lines(self) -> list[str]:
        verdict = "the chains agree" if self.converged else "the chains do not agree"
        return [
            f"Bayesian mixture: {self._headline()}",
            *(f"Note: {note}." for note in self.notes),
            f"{counted(len(self.draws['loglik']), 'draw')}, R-hat {self.r_hat:.3f}: {verdict}. "
            "Sizes, proportions with 95% intervals, and means:",
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        low, high = self.interval("proportions")
        shares = [f"{self.proportions[j]:.3f} ({low[j]:.3f} to {high[j]:.3f})" for j in clusters]
        return [("proportion", shares), *center_columns(self.means[: len(clusters)], self.columns)]


class _Prior(NamedTuple):
    """As the kernel reads it."""

    concentration: float
    mean_count: float
    dof: float
    mean: Array
    scatter: Array


def bayesian_mixture(
    X: TableLike,
    k: int,
    *,
    n_draws: int | None = None,
    burn_in: int = 100,
    n_chains: int = 4,
    prior: MixturePrior | None = None,
    concentration: float = 1,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> BayesianMixture:
    """Draw from the posterior of a mixture of `k` Gaussians with full covariances. Needs SciPy.

    The chains start from the partition of `gaussian_mixture`, so they explore that mode.

    Parameters
    ----------
    X : table of shape (n, d)
    k : int
    n_draws : int, optional
        Over all chains. The default is 1,000, with a warning if the chains do not then agree.
    burn_in : int
        The sweeps that each chain discards.
    n_chains : int
    prior : MixturePrior, optional
        Normal-inverse-Wishart. The default has d + 2 degrees of freedom, the start's pooled
        covariance as its scale, and a mean that counts for at most 0.01 rows.
    concentration : float
        Of the proportions' symmetric Dirichlet prior.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the sweeps done.

    Returns
    -------
    BayesianMixture

    References
    ----------
    J. Diebolt and C. P. Robert (1994), Estimation of finite mixture distributions through Bayesian
    sampling. J.-M. Marin, K. Mengersen and C. P. Robert (2005), Bayesian modelling and inference
    on mixtures of distributions.

    Examples
    --------
    >>> cx.bayesian_mixture(cx.datasets.iris().X, 2, rng=0).sizes
    array([ 50, 100])
    """
    job, k, seed = (
        Job(n_threads, progress),
        arguments.whole_number(k, "k", 1),
        arguments.seed_of(rng),
    )
    n_chains, burn_in = (
        arguments.whole_number(n_chains, "n_chains", 1),
        arguments.whole_number(burn_in, "burn_in", 0),
    )
    length = -(
        -arguments.whole_number(_DRAWS if n_draws is None else n_draws, "n_draws", 4 * n_chains)
        // n_chains
    )
    concentration = arguments.positive_number(concentration, "concentration")
    if not (prior is None or (isinstance(prior, MixturePrior) and prior.shrinkage > 0)):
        raise TypeError(f"prior must be a MixturePrior with a shrinkage above 0, not {prior!r}")
    table, quiet = as_table(X, "X", job), job.quiet()
    check_fits(48 * n_chains * length * k * table.width**2, "Keeping the draws", "Take fewer.")
    start = run(
        mixture_steps(table, k, quiet, **with_defaults(gaussian_mixture, tol=1e-4, rng=seed)), quiet
    ).labels
    sample = survey_table(table, None, finds_dependence=True, keeps_all=False, job=job)
    rows = sample.rows.cells()
    (n, d), space = rows.shape, sample.space
    anchors = np.array(
        [rows[start == j].mean(axis=0) if (start == j).any() else sample.mean for j in range(k)]
    )
    own_prior = _prior_of(prior, concentration, sample, rows - anchors[start], anchors, job)
    cells = np.zeros((d, -(-n // 32) * 32))
    cells[:, :n] = rows.T
    del rows

    raw, logliks = np.empty((n_chains, length, k, 1 + d + d * d)), np.empty((n_chains, length))
    calls = [
        _kernels.load("gibbs", 8).ChainCall(
            cells, start, anchors, own_prior, burn_in, seed, i, raw[i], logliks[i]
        )
        for i in range(n_chains)
    ]
    with job.showing("bayesian_mixture", "sweeps", n_chains * (burn_in + length)):
        run(
            together([running(call, (burn_in + length) * n * k * (d * d + 20)) for call in calls]),
            job,
        )
    if any(call.is_singular for call in calls):
        raise ValueError(
            "a component's scatter is singular within rounding: raise the prior's scale"
        )
    flat = raw.reshape(-1, *raw.shape[2:])
    draws = Draws(flat[..., 0], flat[..., 1 : 1 + d], flat[..., 1 + d :].reshape(-1, k, d, d))
    draws = unswitched(draws, int(logliks.argmax()))
    r_hat = largest_r_hat(
        np.column_stack([logliks.ravel(), draws.proportions, draws.means.reshape(-1, k * d)]),
        n_chains,
    )
    if r_hat >= _AGREEMENT and n_draws is None:
        message = f"the chains do not agree (R-hat {r_hat:.2f}): raise n_draws, or lower k"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    averaged = Draws(*(part[:: -(-len(flat) // _AVERAGED_DRAWS)].copy() for part in draws))
    named = {
        "proportions": draws.proportions,
        "means": space.to_table(draws.means.reshape(-1, d)).reshape(len(flat), k, -1),
        "covariances": space.covariances_in_table(covariances_of(draws.factors)),
    }
    with np.errstate(over="ignore", invalid="ignore"):
        summaries: Any = [part.mean(axis=0).astype(table.dtype) for part in named.values()]
    named["loglik"] = logliks.ravel() + n * space.log_unit
    labels, uncertainty = _assigned(table.values, space, averaged, job)
    fit = BayesianMixture(
        labels, k, uncertainty, summaries[0], summaries[1], summaries[2], named, r_hat,
        r_hat < _AGREEMENT, burn_in + length, sample.notes, table.columns, space, averaged,
    )  # fmt: skip
    return with_input(fit, X)


def _prior_of(
    prior: MixturePrior | None,
    concentration: float,
    sample: Sample,
    gaps: Array,
    anchors: Array,
    job: Job,
) -> _Prior:
    (n, d), k = gaps.shape, len(anchors)
    if prior is not None:
        given = made_up_rows(prior, sample, k, True, job)
        return _Prior(
            concentration,
            given.mean_count,
            given.count - d - 2,
            given.mean,
            given.scatter * given.factor,
        )
    scatter = (np.einsum("ia,ib->ab", gaps, gaps) + np.diag(sample.local_variances)) / (n + 1)
    offsets = anchors - sample.mean
    farthest = (offsets * np.linalg.solve(scatter, offsets.T).T).sum(axis=1).max()
    # A stronger pull to the mean would widen the clusters that lie far from it.
    return _Prior(concentration, 1 / max(float(farthest), 100), d + 2, sample.mean, scatter)


def _probabilities(values: Array, space: Space, draws: Draws, job: Job) -> Array:
    k = draws.proportions.shape[1]
    total, posterior = np.zeros((len(values), k)), np.empty((len(values), k), values.dtype)
    for draw in zip(*draws, strict=True):
        Density.of_whitenings("VVV", space, *draw).evaluate(
            values, Outputs(posterior=posterior), job
        )
        total += posterior
    return total / len(draws.means)


def _assigned(values: Array, space: Space, draws: Draws, job: Job) -> tuple[Labels, Array]:
    labels, uncertainty = np.empty(len(values), np.int32), np.empty(len(values), values.dtype)
    for block in row_blocks(len(values), draws.proportions.shape[1]):
        probabilities = _probabilities(values[block], space, draws, job)
        labels[block], uncertainty[block] = (
            probabilities.argmax(axis=1),
            1 - probabilities.max(axis=1),
        )
    return labels, np.maximum(uncertainty, 0)
