"""Gaussian mixtures: the Python entry points. The design is in mixing/__init__.pxd."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from numpy cimport (
    NPY_BOOL, NPY_FLOAT32, NPY_FLOAT64, NPY_INT32, NPY_INT64, PyArray_DATA, PyArray_EMPTY,
    PyArray_IS_C_CONTIGUOUS, PyArray_ISCARRAY_RO, PyArray_ISSIGNED, PyArray_ITEMSIZE, PyArray_SIZE,
    import_array, ndarray, npy_intp,
)

from clusterx._kernels.arrays cimport address_of, doubles, int32s, int64s
from clusterx._kernels.entries cimport Dense, Expectation, offered, power_of_two
from clusterx._kernels.mixing cimport model as models
from clusterx._kernels.mixing.em cimport Options, Outcome
from clusterx._kernels.mixing.fit cimport Fit, fit_mixture
from clusterx._kernels.mixing.matrices cimport diagonalize, set_identity
from clusterx._kernels.mixing.maximize cimport Maximizer, Prior, maximize, new_maximizer
from clusterx._kernels.mixing.medians cimport find_medians
from clusterx._kernels.mixing.model cimport (
    Model, Parameters, Question, Rows, Statistics, copy_doubles, count_parameters, model_of,
    new_doubles, new_statistics, parameters_in,
)
from clusterx._kernels.mixing.passes cimport (
    Outputs, Pass, Start, Totals, open_pass, prepare_expectation, run_pass, sum_start,
)
from clusterx._kernels.mixing.small cimport checked_labels, fit_in_one_step
from clusterx._kernels.mixing.support cimport Vote, take_votes
from clusterx._kernels.mixing.survey cimport find_moments, least_share, varies
from clusterx._kernels.plain cimport Alone, begin_alone, new_array, new_zeros
from clusterx._kernels.runtime cimport (
    Arena, Call, Monitor, Team, allocate_zeros, count_steps, release, stop_with,
)


cdef dict LETTERS = {"I": models.IDENTITY, "E": models.EQUAL, "V": models.VARYING}
cdef dict STATUSES = {models.FITTED: "fitted", models.EMPTY: "empty", models.COLLAPSED: "collapsed"}

PAIRS = models.PAIRS

import_array()


cdef const double* ask(const void* context, Question question) noexcept with gil:
    cdef const Pass* sweep = <const Pass*>context
    cdef const Model* model = sweep.model
    cdef const char* values = <const char*>sweep.densities.parameters.proportions
    cdef Py_ssize_t n_bytes = count_parameters(model) * sizeof(double)
    if sweep.team.signals.stopped:
        return NULL
    try:
        letters = "".join(["IEV"[each] for each in (model.volume, model.shape, model.orientation)])
        noise = model.noise_log_density if model.has_noise else None
        parameters = None if question == models.START else values[:n_bytes]
        columns = [sweep.rows.columns[axis] for axis in range(model.d)]
        elsewhere = <object>sweep.rows.asked
        return <const double*>address_of(
            elsewhere.answer(question, columns, letters, model.k, noise, parameters)
        )
    except BaseException as error:
        stop_with(sweep.team.signals, error)
        return NULL


cdef Rows view_rows(rows):
    cdef Rows view = Rows(
        values=<const char*>address_of(rows.values),
        n=rows.values.shape[0],
        width=rows.values.shape[1],
        is_float32=rows.values.itemsize == 4,
        columns=<const int64_t*>address_of(rows.columns),
        scale=rows.scale,
        origin=<const double*>address_of(rows.origin),
        weights=<const double*>address_of(rows.weights),
        total_weight=rows.total_weight,
        ask=NULL,
        asked=<void*>rows.elsewhere,
        is_by_column=rows.elsewhere is None and not PyArray_IS_C_CONTIGUOUS(rows.values),
    )
    if rows.elsewhere is not None:
        view.ask = ask
    return view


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


cdef ndarray copy_of(const double* values, int n_axes, npy_intp length, npy_intp d):
    cdef npy_intp[3] shape = [length, d, d]
    cdef ndarray array = PyArray_EMPTY(n_axes, shape, NPY_FLOAT64, False)
    copy_doubles(doubles(array), values, PyArray_SIZE(array))
    return array


cdef tuple copy_parts(const Model* model, double* values):
    cdef Parameters own = parameters_in(model, values)
    cdef Py_ssize_t k = model.k, d = model.d
    return (
        copy_of(own.proportions, 1, k + 1, d), copy_of(own.volumes, 1, k, d),
        copy_of(own.means, 2, k, d), copy_of(own.shapes, 2 + model.is_full, model.n_shapes, d),
        copy_of(own.factors, 2 + model.is_full, model.n_shapes, d),
    )


def parts_of(str letters, Py_ssize_t k, Py_ssize_t d, parameters):
    """The proportions, volumes, means, shapes and factors."""
    cdef Model model = view_model(letters, k, d, None)
    return copy_parts(&model, doubles(parameters))


def central_row(values, double scale):
    """By column, the median of a few rows that are evenly spread, times the scale."""
    cdef const char* first = <const char*>address_of(values)
    cdef Py_ssize_t n = values.shape[0], width = values.shape[1], pitch = values.strides[0]
    cdef ndarray origin = new_array(width, -1, NPY_FLOAT64)
    find_medians(first, n, width, pitch, values.itemsize == 4, scale, <double*>PyArray_DATA(origin))
    return origin


def sum_rows(rows, bint is_full, Monitor monitor):
    """The mean, and the covariance or its diagonal."""
    cdef Rows view = view_rows(rows)
    cdef Py_ssize_t d = len(rows.columns)
    cdef ndarray mean = new_array(d, -1, NPY_FLOAT64)
    cdef ndarray second = new_array(d, d if is_full else -1, NPY_FLOAT64)
    cdef bint has_memory
    with nogil:
        has_memory = find_moments(
            &view, d, is_full, &monitor.team, <double*>PyArray_DATA(mean),
            <double*>PyArray_DATA(second),
        )
    monitor.raise_if_stopped()
    if not has_memory:
        raise MemoryError
    return mean, second


def find_varying(ndarray second not None, ndarray origin not None):
    """Whether each column varies beyond rounding, how many do, and the variances or else 1."""
    cdef Py_ssize_t d = len(origin), step = d + 1 if second.ndim == 2 else 1, n_varying = 0, i
    cdef ndarray flags = new_array(d, -1, NPY_BOOL), variances = new_array(d, -1, NPY_FLOAT64)
    cdef double variance
    cdef bint does_vary
    for i in range(d):
        variance = (<double*>PyArray_DATA(second))[i * step]
        does_vary = varies(variance, (<double*>PyArray_DATA(origin))[i])
        (<char*>PyArray_DATA(flags))[i], n_varying = does_vary, n_varying + does_vary
        (<double*>PyArray_DATA(variances))[i] = variance if does_vary else 1
    return flags, n_varying, variances


def least_unexplained(covariance, room, Monitor monitor):
    """`least_share`, of contiguous arrays."""
    cdef const double* entries = <const double*>address_of(covariance)
    cdef double* factor = <double*>address_of(room)
    cdef Py_ssize_t d = len(covariance)
    cdef double least
    with nogil:
        least = least_share(entries, d, factor, &monitor.team)
    monitor.raise_if_stopped()
    return least


def find_axes(double[:, ::1] matrix, double[:, ::1] axes, Monitor monitor):
    """One to a row. The symmetric matrix is left with its eigenvalues on the diagonal."""
    with nogil:
        set_identity(&axes[0, 0], matrix.shape[0])
        diagonalize(&matrix[0, 0], &axes[0, 0], matrix.shape[0], &monitor.team)
    monitor.raise_if_stopped()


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


cdef Start view_start(start):
    """Labels by start, posteriors by row, flat statistics, or None."""
    cdef const void* values = address_of(start)
    if start is not None and start.dtype.kind == "i":
        return Start(<const int32_t*>values, NULL, NULL)
    if start is not None and start.ndim == 2:
        return Start(NULL, <const double*>values, NULL)
    return Start(NULL, NULL, <const double*>values)


def answer(
    rows, Question question, str letters, Py_ssize_t k, noise_log_density, parameters, start,
    variances, double[::1] out, Monitor monitor,
):
    """These rows' part of the answer to a fit on another machine."""
    cdef Rows view = view_rows(rows)
    cdef Model model = view_model(letters, k, len(rows.columns), noise_log_density)
    cdef double* values = <double*>address_of(parameters)
    cdef const double* spreads = <const double*>address_of(variances)
    cdef Start own = view_start(start)
    cdef Arena arena = Arena(NULL, False)
    cdef Totals totals = Totals(0, 0, 0)
    cdef Statistics found
    cdef Vote* votes
    cdef Pass sweep
    cdef Py_ssize_t i
    with nogil:
        open_pass(&sweep, &model, &view, True, &monitor.team, &arena)
        found = new_statistics(&model, &arena)
        votes = <Vote*>allocate_zeros(&arena, model.k * model.d, sizeof(Vote))
        if not arena.failed and question == models.PAIRS:
            take_votes(&sweep, parameters_in(&model, values), spreads, votes)
            for i in range(model.k * model.d):
                out[i] = votes[i].n_pairs
        elif not arena.failed:
            if question == models.START:
                sum_start(&sweep, own, &found)
            else:
                prepare_expectation(&sweep, parameters_in(&model, values))
                if question == models.MOMENTS:
                    sweep.centers = sweep.densities.parameters.means
                totals = run_pass(&sweep, &found if question == models.MOMENTS else NULL)
            out[0], out[1] = totals.loglik, totals.log_certainty
            copy_doubles(&out[2], found.counts, found.n_values)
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
    cdef Start start = view_start(starts)
    fit.labels, fit.posteriors, fit.statistics = start.labels, start.posteriors, start.statistics
    fit.n_starts = 1 if start.labels == NULL else len(starts)
    fit.is_given, fit.brief_rounds = plan.is_given, plan.brief_rounds
    fit.n_finalists = plan.n_finalists
    fit.parameters = <double*>address_of(cell.parameters)
    fit.outputs = view_outputs(plan.outputs, 0)


cdef tuple told(Outcome outcome):
    return (
        STATUSES[outcome.status], outcome.totals.loglik, outcome.objective,
        outcome.totals.log_certainty, outcome.n_iter, outcome.converged,
    )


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
            <const double*>address_of(plan.variances), <double*>address_of(plan.trace),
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
        self.check()
        return told(self.fit.outcome)


def fit_small(
    table, Py_ssize_t sampled_step, double suspect_share, ndarray start not None, str letters,
    Py_ssize_t k, Py_ssize_t max_iter, double tol,
):
    """The columns, scale and origin, `parts_of`, the outputs and the outcome; or None."""
    cdef ndarray values = table.values
    cdef Py_ssize_t n = values.shape[0], d = values.shape[1], i
    cdef bint is_float32 = PyArray_ITEMSIZE(values) == 4, succeeds
    cdef Alone call
    cdef Rows rows
    cdef Fit fit
    if start.ndim != 1 or start.shape[0] != n or PyArray_ITEMSIZE(start) < 4:
        return None
    if not (PyArray_ISSIGNED(start) and PyArray_ISCARRAY_RO(start)):
        return None
    memset(&fit, 0, sizeof(fit))
    fit.model = view_model(letters, k, d, None)
    columns, origin = new_array(d, -1, NPY_INT64), new_array(d, -1, NPY_FLOAT64)
    outputs = (
        new_array(n, -1, NPY_INT32), new_array(n, -1, NPY_FLOAT32 if is_float32 else NPY_FLOAT64)
    )
    parameters = new_zeros(count_parameters(&fit.model), NPY_FLOAT64)
    fit.parameters, fit.outputs.labels = doubles(parameters), int32s(outputs[0])
    fit.outputs.uncertainties = <void*>address_of(outputs[1])
    rows = Rows(
        <const char*>PyArray_DATA(values), n, d, is_float32, int64s(columns),
        power_of_two(table.largest, 0), doubles(origin), NULL, n, NULL, NULL, False,
    )
    begin_alone(&call)
    with nogil:
        for i in range(d):
            (<int64_t*>rows.columns)[i] = i
        fit.labels = checked_labels(PyArray_DATA(start), PyArray_ITEMSIZE(start) == 4, n, k, &call)
        succeeds = fit_in_one_step(
            &fit, rows, sampled_step, suspect_share,
            Options(max_iter, tol, False, False, NULL, NULL), &call,
        )
        release(&call.arena)
    if not succeeds:
        return None
    parts = copy_parts(&fit.model, fit.parameters)
    return columns, rows.scale, origin, parts, outputs, told(fit.outcome)


cdef bint expect(Dense given, Expectation* own, Team* team) noexcept nogil:
    """An M-step turns the mixture into the kernel's form. Its first mean is the origin."""
    cdef Py_ssize_t k = own.k, d = given.width, j, i
    cdef double scale = power_of_two(given.largest, 0)
    cdef Model model = model_of(k, d, models.VARYING, models.VARYING, models.VARYING)
    cdef Arena arena = Arena(NULL, False)
    cdef int64_t* columns = <int64_t*>allocate_zeros(&arena, d, sizeof(int64_t))
    cdef double* origin = new_doubles(&arena, d)
    cdef Rows rows = Rows(
        <const char*>given.values, given.n, d, given.is_float32, columns, scale, origin, NULL,
        given.n, NULL, NULL, False,
    )
    cdef Statistics found = new_statistics(&model, &arena)
    cdef Maximizer step = new_maximizer(&model, Prior(0, NULL, 0, 0, NULL, 0), 1, team, &arena)
    cdef Parameters parameters = parameters_in(
        &model, new_doubles(&arena, count_parameters(&model))
    )
    cdef Pass sweep
    open_pass(&sweep, &model, &rows, False, team, &arena)
    if not arena.failed:
        for i in range(d):
            columns[i], origin[i] = i, own.means[i] * scale
        for j in range(k):
            found.counts[j] = own.proportions[j]
            for i in range(j * d, (j + 1) * d):
                found.means[i] = own.means[i] * scale - origin[i - j * d]
            for i in range(j * d * d, (j + 1) * d * d):
                found.scatters[i] = own.covariances[i] * scale * scale * own.proportions[j]
        own.is_singular = maximize(&step, &found, &parameters, True) != models.FITTED
    if not (arena.failed or own.is_singular):
        prepare_expectation(&sweep, parameters)
        sweep.outputs = Outputs(NULL, NULL, own.log_densities, own.posteriors, d * log(scale))
        own.loglik = run_pass(&sweep, NULL).loglik + given.n * sweep.outputs.log_unit
    release(&arena)
    return not arena.failed


EXPECT = offered(<void*>expect)
