"""A fitted Gaussian mixture."""

import dataclasses
import functools
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import Columns, row_blocks
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.result import Clustering, frozen
from clusterx._base.summaries import center_columns, columns_shown, counted, noted
from clusterx._base.types import Array, Floats, Labels, Seed, TableLike
from clusterx._kernels.records import quick
from clusterx.mixture import _models
from clusterx.mixture._density import Density
from clusterx.mixture._fitting import Cell, Outcome, Outputs, Problem, criteria


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MixtureResult(Clustering):
    """A Gaussian mixture. Each row's label is its likeliest component, or -1 for noise.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
    k : int
    model : str
    proportions : ndarray of shape (k,)
        With `noise_proportion`, they sum to 1.
    means : ndarray of shape (k, d)
    uncertainty : ndarray of shape (n,)
        1 minus each row's largest posterior probability.
    loglik : float
        Of the returned parameters.
    objective : float
        What EM raised: `loglik`, plus any prior's log density but for a constant.
    n_params : int
    bic, aic, icl : float
        Lower is better.
    n_iter : int
    converged : bool
    notes : tuple of str
        Columns that were left out of the model, and any prior that had to be added.
    columns : tuple or None
        The names of a data frame's columns.
    """

    model: str
    proportions: Floats
    noise_proportion: float
    means: Floats
    uncertainty: Floats
    loglik: float
    objective: float
    n_params: int
    bic: float
    aic: float
    icl: float
    n_iter: int
    converged: bool
    notes: tuple[str, ...]
    columns: Columns
    _density: Density

    @functools.cached_property
    def covariances(self) -> Floats:
        """Of shape (k, d, d), whatever the model."""
        width = self.means.shape[1]
        covariances = result_array((self.k, width, width), self.means.dtype, "Use fewer columns.")
        with np.errstate(over="ignore", under="ignore"):
            for component in range(self.k):
                covariances[component] = self._density.covariance(component)
        return frozen(covariances)

    @functools.cached_property
    def posterior(self) -> Floats:
        """`predict_proba` of the fitted rows, worked out from them on first use."""
        values = vars(self).get("_fitted_rows")
        if values is None:
            raise ValueError("this result no longer has its rows: call predict_proba(X)")
        labels, uncertainty = np.empty_like(self.labels), np.empty_like(self.uncertainty)
        posterior = self._posterior(values, Job(), labels=labels, uncertainty=uncertainty)
        if not (
            np.array_equal(labels, self.labels) and np.array_equal(uncertainty, self.uncertainty)
        ):
            raise ValueError("X has been changed since the fit: call predict_proba on the old rows")
        return frozen(posterior)

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """Each row's likeliest component. A data frame's columns are matched by name.

        Examples
        --------
        >>> cx.gaussian_mixture([0, 1, 2, 10, 11, 12], 2).predict([13, -1])
        array([1, 0], dtype=int32)
        """
        job = Job(n_threads)
        values = self._values(X, job)
        labels = np.empty(len(values), np.int32)
        self._density.evaluate(values, Outputs(labels), job)
        return labels

    def predict_proba(self, X: TableLike, *, n_threads: int | None = None) -> Floats:
        """Each row's posterior probability of each component, and last of any noise.

        Examples
        --------
        >>> cx.gaussian_mixture([0, 1, 2, 10, 11, 12], 2).predict_proba([6]).round(3)
        array([[0.5, 0.5]])
        """
        job = Job(n_threads)
        return self._posterior(self._values(X, job), job)

    def log_density(self, X: TableLike, *, n_threads: int | None = None) -> Floats:
        """The mixture's log density at each row, in the columns that were modelled.

        Examples
        --------
        >>> cx.gaussian_mixture([-1, 1], 1).log_density([0]).round(4)
        array([-0.9189])
        """
        job = Job(n_threads)
        values = self._values(X, job)
        log_density = np.empty(len(values), values.dtype)
        self._density.evaluate(values, Outputs(log_density=log_density), job)
        return log_density

    def sample(self, n: int, rng: Seed = None, *, return_labels: bool = False) -> Any:
        """Rows drawn from the Gaussian components, and if asked, the component of each.

        Examples
        --------
        >>> cx.gaussian_mixture(cx.datasets.iris().X, 3, rng=0).sample(5, rng=0).shape
        (5, 4)
        """
        n, density = arguments.whole_number(n, "n", 0), self._density
        generator = np.random.default_rng(arguments.seed_of(rng))
        rows = result_array((n, self.means.shape[1]), self.means.dtype, "Draw fewer at a time.")
        shares = density.proportions[:-1]
        labels = generator.choice(self.k, n, p=shares / shares.sum()).astype(np.int32)
        by_label = np.argsort(labels.astype(np.min_scalar_type(self.k)), kind="stable")
        ends = np.bincount(labels, minlength=self.k).cumsum()
        for component, members in enumerate(np.split(by_label, ends[:-1])):
            mean = density.means[component]
            for block in row_blocks(len(members), len(mean) // 8 + 1):
                normals = generator.standard_normal((len(members[block]), len(mean)))
                cells = mean + density.deviations(component, normals)
                rows[members[block]] = density.space.to_table(cells)
        return (rows, labels) if return_labels else rows

    def _values(self, X: TableLike, job: Job) -> Array:
        table = as_table(X, "X", job)
        values: Array = matched(table, "the fitted table", self.columns, self.means.shape[1]).values
        return values

    def _posterior(self, values: Array, job: Job, **others: Array) -> Floats:
        shape = len(values), self.k + (self._density.noise_log_density is not None)
        posterior = result_array(shape, values.dtype, "Call predict_proba on blocks of rows.")
        self._density.evaluate(values, Outputs(posterior=posterior, **others), job)
        return posterior

    def _headline(self) -> str:
        return f"{super()._headline()}, {self.model}, BIC {self.bic:.6g}"

    def _summary_lines(self) -> list[str]:
        lines = [
            f"Gaussian mixture: {super()._headline()}",
            f"Model {self.model}: {_models.in_words(self.model)}",
            f"Log-likelihood {self.loglik:.6g} with {counted(self.n_params, 'parameter')}; "
            f"BIC {self.bic:.6g}, ICL {self.icl:.6g} (lower is better)",
        ]
        if self._density.noise_log_density is not None:
            n_noise = len(self.labels) - int(self.sizes.sum())
            lines.append(
                f"Noise: {counted(n_noise, 'row')}, proportion {self.noise_proportion:.3f}"
            )
        lines += noted(self.notes)
        ending = "Converged" if self.converged else "Not converged"
        shown = columns_shown(self.means)
        return [
            *lines,
            f"{ending} after {counted(self.n_iter, 'round')}. Sizes, proportions and means{shown}:",
        ]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        proportions = [f"{self.proportions[j]:.3f}" for j in clusters]
        return [
            ("proportion", proportions),
            *center_columns(self.means[: len(clusters)], self.columns),
        ]


def mixture_result(
    problem: Problem, cell: Cell, outcome: Outcome, notes: tuple[str, ...], job: Job
) -> MixtureResult:
    plan, density = problem.plan, Density.of(problem, cell)
    if not plan.is_given:
        density = density.in_order(np.sqrt(problem.sample.variances))
    is_here = plan.rows.elsewhere is None
    are_filled = plan.outputs.labels is not None and outcome.n_iter == plan.max_iter
    outputs = plan.outputs if are_filled or not is_here else None
    notes = problem.sample.notes + notes
    weight = plan.rows.total_weight
    return assembled(problem.table, density, outputs, outcome, weight, notes, job)


def assembled(
    table: Table,
    density: Density,
    outputs: Any,
    outcome: Outcome,
    total_weight: float,
    notes: tuple[str, ...],
    job: Job,
) -> MixtureResult:
    """The rows are labelled now if `outputs` is None."""
    if outputs is None:
        density.evaluate(table.values, outputs := Outputs.of_a_fit(table), job)
    model, space, noise, proportions, _, means = density[:6]
    (k, d), dtype = means.shape, table.dtype
    result = MixtureResult(
        outputs.labels, k, model, proportions[:-1].astype(dtype), proportions.item(-1),
        space.to_table(means).astype(dtype, copy=False), outputs.uncertainty, outcome.loglik,
        outcome.objective, *criteria(model, k, d, noise is not None, total_weight, outcome),
        outcome.n_iter, outcome.converged, notes, table.columns, density,
    )  # fmt: skip
    if outputs.labels is not None:  # or the rows are on other machines
        vars(result)["_fitted_rows"] = table.values  # no field, so never pickled
    return result
