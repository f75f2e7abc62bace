# EM, with the squared extrapolation of Varadhan and Roland (2008).
#
# It is the statistics that are extrapolated, so that an M-step makes parameters of the model's
# structure from them. A leap that does not raise the objective is taken back.

from libc.math cimport INFINITY, fabs, sqrt

from clusterx._kernels.mixing.matrices cimport add_multiple, clear
from clusterx._kernels.mixing.maximize cimport (
    Maximizer, Prior, add_square, log_prior, maximize, new_maximizer,
)
from clusterx._kernels.mixing.model cimport (
    COLLAPSED, EQUAL, FITTED, STOPPED, Model, Parameters, Rows, Statistics, Status, copy_doubles,
    count_parameters, new_doubles, new_statistics, parameters_in,
)
from clusterx._kernels.mixing.moments cimport MEANS
from clusterx._kernels.mixing.passes cimport (
    Pass, Start, Totals, keep_cells, open_pass, prepare_expectation, run_pass, sum_start,
)
from clusterx._kernels.mixing.support cimport check_support, is_resolved
from clusterx._kernels.runtime cimport Arena, Team, count_steps, should_stop


cdef enum:
    EXACT_ROUNDS = 2000  # of an M-step's inner iteration
    QUICK_ROUNDS = 1  # the next M-step carries on
    FIRST_REACH = 4  # of a leap, in steps
    FARTHEST_SHARED = 100000  # beyond this squared distance, total less between loses digits

ctypedef struct Options:
    Py_ssize_t max_iter
    double tol
    bint accelerates
    bint counts_rounds  # for the progress bar
    const double* variances  # the columns'
    double* trace  # or NULL, for each round's log-likelihood. The fit then ends on an M-step.

ctypedef struct Outcome:
    Status status
    Totals totals
    double objective  # with the prior
    Py_ssize_t n_iter
    bint converged

ctypedef struct Run:
    Pass sweep
    Maximizer step
    const Options* options
    Parameters parameters
    double* backup
    Statistics history[3]  # the latest is last
    int n_known  # of those, from plain steps in a row
    double reach
    Outcome outcome
    double* total_scatter  # about the origin; NULL unless it spares the model its own scatters
    bint has_total


cdef inline void open_run(
    Run* run, const Model* model, const Rows* rows, Prior prior, const Options* options, Team* team,
    Arena* arena,
) noexcept nogil:
    cdef int i
    open_pass(&run.sweep, model, rows, True, team, arena)
    keep_cells(&run.sweep, arena)
    run.step = new_maximizer(
        model, prior, QUICK_ROUNDS if options.accelerates else EXACT_ROUNDS, team, arena
    )
    run.options, run.backup = options, new_doubles(arena, count_parameters(model))
    for i in range(3):
        run.history[i] = new_statistics(model, arena)
    run.total_scatter, run.has_total = NULL, False
    if model.volume == model.shape == model.orientation == EQUAL and not model.has_noise:
        run.total_scatter = new_doubles(arena, model.size)


cdef inline void add_between(
    const Model* model, const Statistics* found, double sign, double* scatter
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(model.k):
        add_square(model, scatter, sign * found.counts[j], found.means + j * model.d)


cdef inline void add_within(
    const Model* model, const Statistics* found, double* scatter
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(model.k):
        add_multiple(scatter, 1, found.scatters + j * model.size, model.size)


cdef inline void expect(Run* run, Statistics* found) noexcept nogil:
    """An E-step, with no moments if `found` is NULL. One covariance for all needs only means."""
    cdef const Model* model = run.sweep.model
    cdef Py_ssize_t size = model.size
    prepare_expectation(&run.sweep, run.parameters)
    if found != NULL:
        run.sweep.centers = run.parameters.means
        if run.has_total and run.sweep.densities.farthest < FARTHEST_SHARED:
            run.sweep.order = MEANS
    run.outcome.totals = run_pass(&run.sweep, found)
    run.outcome.objective = run.outcome.totals.loglik + log_prior(&run.step, &run.parameters)
    if found == NULL or run.total_scatter == NULL:
        return
    if run.sweep.order == MEANS:
        copy_doubles(found.scatters, run.total_scatter, size)
        add_between(model, found, -1, found.scatters)
    else:  # in the same form: all of the scatter is the first component's
        clear(run.total_scatter, size)
        add_within(model, found, run.total_scatter)
        copy_doubles(found.scatters, run.total_scatter, size)
        add_between(model, found, 1, run.total_scatter)
    clear(found.scatters + size, (model.k - 1) * size)
    run.has_total = True


cdef inline bint may_collapse(const Run* run) noexcept nogil:
    return run.step.prior.count == 0 and run.step.prior.ridge == 0


cdef inline Status update(Run* run, const Statistics* found) noexcept nogil:
    cdef Status status = maximize(&run.step, found, &run.parameters, run.outcome.n_iter == 0)
    if status == FITTED and may_collapse(run):
        if not is_resolved(run.sweep.model, run.sweep.rows, &run.parameters):
            return COLLAPSED
    return status


cdef inline double mixed_square(const Run* run, double a, double b, double c) noexcept nogil:
    """The squared length of a combination of the history's counts and means, free of units."""
    cdef const Model* model = run.sweep.model
    cdef const Statistics* h = &run.history[0]
    cdef double total = 0, count = run.sweep.rows.total_weight, mixed, own
    cdef Py_ssize_t j, i
    for j in range(model.k):
        mixed = (a * h[0].counts[j] + b * h[1].counts[j] + c * h[2].counts[j]) / count
        own = 0
        for i in range(j * model.d, (j + 1) * model.d):
            own += (a * h[0].means[i] + b * h[1].means[i] + c * h[2].means[i]) ** 2 / (
                run.options.variances[i - j * model.d]
            )
        total += mixed * mixed + own * h[2].counts[j] / count
    return total


cdef inline void leap(Run* run) noexcept nogil:
    cdef double length = sqrt(mixed_square(run, -1, 1, 0) / mixed_square(run, 1, -2, 1))
    cdef double* first = run.history[0].counts
    cdef const double* second = run.history[1].counts
    cdef const double* third = run.history[2].counts
    cdef Outcome before = run.outcome
    cdef Py_ssize_t i
    run.n_known = 1
    if not length > 1.2:
        return
    length = min(length, run.reach)
    for i in range(run.history[0].n_values):
        first[i] += length * (
            2 * (second[i] - first[i]) + length * ((third[i] - second[i]) - (second[i] - first[i]))
        )
    copy_doubles(run.backup, run.parameters.proportions, run.parameters.n_values)
    if update(run, run.history) == FITTED:
        expect(run, run.history + 1)
        before.n_iter = run.outcome.n_iter = before.n_iter + 1
        if run.outcome.objective > before.objective:
            run.history[1], run.history[2] = run.history[2], run.history[1]
            run.reach = max(run.reach, 2 * length)
            return
    copy_doubles(run.parameters.proportions, run.backup, run.parameters.n_values)
    run.outcome, run.reach = before, max(length / 2, 2)


cdef inline bint has_settled(const Run* run, double gain, double tol) noexcept nogil:
    """With no tolerance, the steps must have stopped shrinking: what is left is rounding."""
    if tol > 0:
        return fabs(gain) <= tol * run.sweep.rows.total_weight
    return (
        run.n_known == 3 and gain <= 0
        and mixed_square(run, -1, 1, 0) <= mixed_square(run, 0, -1, 1) < 1e-18
    )


cdef inline void iterate(Run* run, Py_ssize_t max_iter, double tol) noexcept nogil:
    """Go on from the latest statistics, until the outcome counts `max_iter` rounds.

    A negative `tol` is never met.
    """
    cdef Outcome* outcome = &run.outcome
    cdef Statistics* h = run.history
    cdef bint is_last
    cdef double before
    outcome.converged = False
    while outcome.n_iter < max_iter and not outcome.converged and outcome.status == FITTED:
        before, outcome.status = outcome.objective, update(run, h + 2)
        if outcome.status == FITTED:
            outcome.n_iter += 1
            is_last = outcome.n_iter == max_iter
            if is_last and run.options.trace == NULL:
                expect(run, NULL)
            elif not is_last:
                h[0], h[1], h[2] = h[1], h[2], h[0]
                expect(run, h + 2)
                run.n_known = min(run.n_known + 1, 3)
            if run.options.trace != NULL:
                run.options.trace[outcome.n_iter - 1] = outcome.totals.loglik
            outcome.converged = tol >= 0 and has_settled(run, outcome.objective - before, tol)
            if run.options.accelerates and run.n_known == 3 and not (is_last or outcome.converged):
                leap(run)
        count_steps(run.sweep.team, run.options.counts_rounds)
        if should_stop(run.sweep.team):
            outcome.status = STOPPED
    if outcome.status == FITTED and may_collapse(run):
        outcome.status = check_support(&run.sweep, run.parameters, run.options.variances)


cdef inline void soften(Run* run) noexcept nogil:
    """Give each part of a partition one row's worth of the pooled scatter, since it may be tiny."""
    cdef const Model* model = run.sweep.model
    cdef Statistics* found = run.history + 2
    cdef double share = 1.0 / run.sweep.rows.n
    cdef Py_ssize_t j
    clear(run.step.spare, model.size)
    add_within(model, found, run.step.spare)
    for j in range(model.k):
        add_multiple(found.scatters + j * model.size, share, run.step.spare, model.size)


cdef inline void begin(Run* run, Start start, bint is_given, double* parameters) noexcept nogil:
    """Noise that the start has none of begins with a tenth of the weight."""
    cdef const Model* model = run.sweep.model
    cdef double* counts = run.history[2].counts
    cdef Py_ssize_t j
    run.parameters = parameters_in(model, parameters)
    run.outcome = Outcome(FITTED, Totals(0, 0, 0), -INFINITY, 0, False)
    run.n_known, run.reach = 0, FIRST_REACH
    sum_start(&run.sweep, start, run.history + 2)
    if not is_given and model.k > 1:
        soften(run)
    for j in range(model.k if model.has_noise and counts[model.k] == 0 else 0):
        counts[model.k] += counts[j] / 9


cdef inline void resume(Run* run, Outcome outcome, double* parameters) noexcept nogil:
    """From another run's parameters, which may have been on other rows."""
    run.parameters, run.outcome = parameters_in(run.sweep.model, parameters), outcome
    run.n_known, run.reach = 1, FIRST_REACH
    expect(run, run.history + 2)
