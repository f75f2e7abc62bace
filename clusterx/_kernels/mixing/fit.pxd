# A whole fit without the GIL: brief runs from each start, and the best of those carried on.

from libc.stdint cimport int32_t

from clusterx._kernels.mixing.em cimport (
    Options, Outcome, Run, begin, iterate, open_run, resume,
)
from clusterx._kernels.mixing.maximize cimport Prior
from clusterx._kernels.mixing.model cimport (
    COLLAPSED, FITTED, NO_MEMORY, STOPPED, Model, Rows, copy_doubles, count_parameters, new_doubles,
)
from clusterx._kernels.mixing.passes cimport Outputs, Start
from clusterx._kernels.runtime cimport Arena, Team, allocate, release


ctypedef struct Fit:
    Model model
    Prior prior
    const Options* options
    const Rows* rows
    const Rows* sample  # the rows that the starts are for
    const int32_t* labels  # by start; NULL if `posteriors` or `statistics` is the one start
    const double* posteriors
    const double* statistics
    Py_ssize_t n_starts
    bint is_given
    Py_ssize_t brief_rounds
    Py_ssize_t n_finalists
    double* parameters
    Outputs outputs  # written if a lone start runs to its limit
    Outcome outcome


cdef inline Start start_of(const Fit* fit, Py_ssize_t index) noexcept nogil:
    if fit.labels == NULL:
        return Start(NULL, fit.posteriors, fit.statistics)
    return Start(fit.labels + index * fit.sample.n, NULL, NULL)


cdef inline bint is_better(const Fit* fit, const Outcome* one, const Outcome* other) noexcept nogil:
    """By more than rounding, which must not choose between two runs to the same optimum."""
    if one.status != FITTED or other.status != FITTED:
        return one.status == FITTED
    return one.objective > other.objective + 1e-11 * fit.rows.total_weight


cdef inline void race(
    Fit* fit, Run* brief, Run* full, double* parameters, Outcome* outcomes
) noexcept nogil:
    cdef Py_ssize_t size = count_parameters(&fit.model), n_finished = 0, best, i
    cdef const Options* options = fit.options
    for i in range(fit.n_starts):
        begin(brief, start_of(fit, i), fit.is_given, parameters + i * size)
        iterate(brief, min(fit.brief_rounds, options.max_iter), options.tol)
        outcomes[i] = fit.outcome = brief.outcome
        if brief.outcome.status >= STOPPED:
            return
    if fit.outcome.status == FITTED:
        fit.outcome.status = COLLAPSED
    while n_finished < fit.n_finalists:
        best = 0
        for i in range(fit.n_starts):
            if is_better(fit, outcomes + i, outcomes + best):
                best = i
        if outcomes[best].status != FITTED:
            return
        full.outcome = outcomes[best]
        if full != brief or not full.outcome.converged:
            resume(full, outcomes[best], parameters + best * size)
            iterate(full, options.max_iter, options.tol)
        outcomes[best].status = STOPPED
        n_finished += full.outcome.status == FITTED
        if full.outcome.status >= STOPPED or is_better(fit, &full.outcome, &fit.outcome):
            fit.outcome = full.outcome
            copy_doubles(fit.parameters, parameters + best * size, size)
        if fit.outcome.status >= STOPPED:
            return


cdef inline void fit_mixture(Fit* fit, Team* team) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef Run full, on_sample
    cdef Run* brief = &full
    cdef Outcome* outcomes
    cdef double* parameters
    open_run(&full, &fit.model, fit.rows, fit.prior, fit.options, team, &arena)
    if fit.sample != fit.rows:
        brief = &on_sample
        open_run(brief, &fit.model, fit.sample, fit.prior, fit.options, team, &arena)
    if fit.n_starts > 1 or brief != &full:
        parameters = new_doubles(&arena, fit.n_starts * count_parameters(&fit.model))
        outcomes = <Outcome*>allocate(&arena, fit.n_starts, sizeof(Outcome))
        if not arena.failed:
            race(fit, brief, &full, parameters, outcomes)
    elif not arena.failed:
        full.sweep.outputs = fit.outputs
        begin(&full, start_of(fit, 0), fit.is_given, fit.parameters)
        iterate(&full, fit.options.max_iter, fit.options.tol)
        if fit.options.trace != NULL:  # a last round that settled has none after it
            full.outcome.converged &= full.outcome.n_iter < fit.options.max_iter
        if fit.options.trace != NULL and full.outcome.converged:
            iterate(&full, full.outcome.n_iter + 1, -1)
            full.outcome.converged = True
        fit.outcome = full.outcome
    if arena.failed:
        fit.outcome.status = NO_MEMORY
    release(&arena)
