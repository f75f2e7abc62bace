"""Gaussian mixtures: the Python entry points. The design is in mixing/__init__.pxd."""

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.mixing cimport model as models
from clusterx._kernels.mixing.em cimport Options, Outcome
from clusterx._kernels.mixing.fit cimport Fit, fit_mixture
from clusterx._kernels.mixing.maximize cimport Prior
from clusterx._kernels.mixing.model cimport (
    Model, Rows, Statistics, count_parameters, model_of, parameters_in,
)
from clusterx._kernels.mixing.passes cimport (
    Outputs, Pass, Start, open_pass, prepare_expectation, run_pass, sum_start,
)
from clusterx._kernels.runtime cimport Arena, Call, Monitor, Team, count_steps, release


cdef dict LETTERS = {"I": models.IDENTITY, "E": models.EQUAL, "V": models.VARYING}
cdef dict STATUSES = {models.FITTED: "fitted", models.EMPTY: "empty", models.COLLAPSED: "collapsed"}


cdef Rows view_rows(rows):
    return Rows(
        values=<const char*>address_of(rows.values),
        n=rows.values.shape[0],
        width=rows.values.shape[1],
        is_float32=rows.values.itemsize == 4,
        columns=<const int64_t*>address_of(rows.columns),
        scale=rows.scale,
        origin=<const double*>address_of(rows.origin),
        weights=<const double*>address_of(rows.weights),
        total_weight=rows.total_weight,
    )


cdef Model view_model(str letters, Py_ssize_t k, Py_ssize_t d, noise_log_density):
    cdef Model model = model_of(k, d, LETTERS[letters[0]], LETTERS[letters[1]], LETTERS[letters[2]])
    if noise_log_density is not None:
        model.has_noise, model.noise_log_density = True, noise_log_density
    return model


cdef Outputs view_outputs(outputs, double log_unit):
    return Outputs(
        <int32_t*>address_of(outputs.labels), <void*>address_of(outputs.uncertainty),
        <void*>address_of(outputs.log_density), <void*>address_of(outputs.posterior), log_unit,
    )


def parameter_length(str letters, Py_ssize_t k, Py_ssize_t d):
    cdef Model model = view_model(letters, k, d, None)
    return count_parameters(&model)


def sum_rows(rows, bint is_full, double[::1] sums, Monitor monitor):
    """Two places for counts, the mean, and the scatter or its diagonal."""
    cdef Rows view = view_rows(rows)
    cdef Model model = view_model("VVV" if is_full else "VVI", 1, len(rows.columns), None)
    cdef Statistics found = Statistics(&sums[0], &sums[2], &sums[2 + model.d], sums.shape[0])
    cdef Arena arena = Arena(NULL, False)
    cdef Pass sweep
    with nogil:
        open_pass(&sweep, &model, &view, True, &monitor.team, &arena)
        if not arena.failed:
            sum_start(&sweep, Start(NULL, NULL), &found)
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError


def assign(
    rows, str letters, Py_ssize_t k, noise_log_density, const double[::1] parameters, outputs,
    double log_unit, Monitor monitor,
):
    cdef Rows view = view_rows(rows)
    cdef Model model = view_model(letters, k, len(rows.columns), noise_log_density)
    cdef Arena arena = Arena(NULL, False)
    cdef Outputs out = view_outputs(outputs, log_unit)
    cdef Pass sweep
    with nogil:
        open_pass(&sweep, &model, &view, False, &monitor.team, &arena)
        if not arena.failed:
            prepare_expectation(&sweep, parameters_in(&model, <double*>&parameters[0]))
            sweep.outputs = out
            run_pass(&sweep, NULL)
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError


cdef void view_cell(cell, plan, Fit* fit) except *:
    starts, prior = cell.starts, cell.prior
    fit.model = view_model(cell.letters, cell.k, len(plan.rows.columns), plan.noise_log_density)
    fit.prior = Prior(0, NULL, 0, 0, NULL, plan.ridge)
    if prior is not None:
        fit.prior = Prior(
            prior.count, <const double*>address_of(prior.scatter), prior.factor, prior.mean_count,
            <const double*>address_of(prior.mean), plan.ridge,
        )
    fit.labels, fit.posteriors, fit.n_starts = NULL, <const double*>address_of(starts), 1
    if starts.dtype.kind == "i":
        fit.labels, fit.n_starts = <const int32_t*>address_of(starts), len(starts)
    fit.is_given, fit.brief_rounds = plan.is_given, plan.brief_rounds
    fit.n_finalists = plan.n_finalists
    fit.parameters = <double*>address_of(cell.parameters)
    fit.outputs = view_outputs(plan.outputs, 0)


cdef class CellCall(Call):
    """Fills a cell's parameters."""

    cdef Fit fit
    cdef Rows rows, sample
    cdef Options options
    cdef object inputs

    def __init__(self, plan, cell):
        self.inputs = plan, cell
        self.rows, self.sample = view_rows(plan.rows), view_rows(plan.sample)
        self.options = Options(
            plan.max_iter, plan.tol, plan.accelerates, plan.counts_rounds,
            <const double*>address_of(plan.variances),
        )
        view_cell(cell, plan, &self.fit)
        self.fit.options, self.fit.rows = &self.options, &self.rows
        self.fit.sample = &self.rows if plan.sample is plan.rows else &self.sample

    cdef bint run(self, Team* team) noexcept nogil:
        fit_mixture(&self.fit, team)
        count_steps(team, not self.options.counts_rounds)
        return self.fit.outcome.status != models.NO_MEMORY

    def outcome(self):
        """Status, log-likelihood, that with the prior, log certainty, rounds, and convergence."""
        cdef Outcome outcome = self.fit.outcome
        self.check()
        return (
            STATUSES[outcome.status], outcome.totals.loglik, outcome.objective,
            outcome.totals.log_certainty, outcome.n_iter, outcome.converged,
        )
