# A whole fit without the GIL: its starts, and the best of them.

from libc.math cimport frexp, ldexp, round
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels.means.boxes cimport build_boxes, suits_boxes
from clusterx._kernels.means.hartigan cimport open_hartigan
from clusterx._kernels.means.keeping cimport keep_rows
from clusterx._kernels.means.lloyd cimport count_empty, descend, is_running, start_over
from clusterx._kernels.means.measure cimport measure, measure_utility
from clusterx._kernels.means.refining cimport refine
from clusterx._kernels.means.remote cimport UTILITY, line_of, write_lines
from clusterx._kernels.means.screen cimport Screen, open_screen
from clusterx._kernels.means.search cimport search
from clusterx._kernels.means.seeding cimport seed
from clusterx._kernels.means.state cimport (
    DONE, NO_MEMORY, PLUS_PLUS, STOPPED, TOO_FEW_ROWS, Problem, State, Status, clear_state,
    open_state,
)
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, allocate_zeros, release, run_tasks, should_stop,
)
from clusterx._kernels.stream cimport open_stream


cdef enum:
    SMALL_VALUES = 1 << 19  # below this, starts run side by side rather than one after another
    SHORT_PASS = 850_000  # multiply-adds; threads would spend them on handing sums to each other

ctypedef struct Fit:
    int32_t* labels
    double* centers  # k x width, in scaled units
    double* errors  # by cluster, or NULL
    double inertia
    Py_ssize_t start  # which one won
    Py_ssize_t n_iter
    bint converged
    Py_ssize_t n_distinct  # with TOO_FEW_ROWS

ctypedef struct Runner:  # one thread's starts, or all of them
    State state
    Team team
    Fit best
    Status status
    bint is_open

ctypedef struct Starts:
    const Problem* problem
    Runner* runners


cdef inline Fit new_fit(int32_t* labels, double* centers) noexcept nogil:
    return Fit(labels, centers, NULL, 0, 0, 0, False, 0)


cdef inline void prepare_rows(Problem* problem, Team* team, Arena* arena) noexcept nogil:
    """Make the copies of the rows that the fit will read often enough to pay for."""
    cdef Screen* screen = &problem.screen
    cdef bint scores_all_rows = problem.start == PLUS_PLUS or problem.refines
    if problem.max_iter > 2 and suits_boxes(&screen.rows, problem.k):
        build_boxes(&problem.boxes, screen, team, arena)
    elif problem.max_iter > 2:
        scores_all_rows |= screen.coding.n_codes == 1
    if problem.max_iter > 2 or scores_all_rows:
        keep_rows(screen, scores_all_rows, team, arena)


cdef inline double coarse(double inertia) noexcept nogil:
    """Without the last digits, which must not choose between two starts with one partition."""
    cdef int exponent
    cdef double mantissa = frexp(inertia, &exponent)
    return ldexp(round(mantissa * (1 << 30)), exponent)


cdef inline bint is_better(double inertia, Py_ssize_t start, const Fit* best) noexcept nogil:
    if best.start < 0 or coarse(inertia) < coarse(best.inertia):
        return True
    return coarse(inertia) == coarse(best.inertia) and start < best.start


cdef inline void open_runner(Runner* runner, const Problem* problem) noexcept nogil:
    cdef State* state = &runner.state
    cdef Py_ssize_t k = problem.k, n = problem.screen.rows.n
    runner.is_open = True
    open_state(
        state, problem, &runner.team, min(2 * k, n) if problem.refines else k,
        runner.best.labels if problem.n_starts == 1 else NULL,
    )
    if problem.refines:
        open_hartigan(state)
    if runner.best.labels == NULL:
        runner.best.labels = <int32_t*>allocate(&state.arena, n, sizeof(int32_t))
        runner.best.centers = <double*>allocate(&state.arena, k * state.rows.width, sizeof(double))
        runner.best.errors = <double*>allocate(&state.arena, k, sizeof(double))
    if state.arena.failed:
        runner.status = NO_MEMORY


cdef inline void run_start(Runner* runner, const Problem* problem, Py_ssize_t start) noexcept nogil:
    cdef State* state = &runner.state
    cdef Fit* best = &runner.best
    cdef Py_ssize_t width = problem.screen.rows.width, j
    if not runner.is_open:
        open_runner(runner, problem)
    if runner.status != DONE:
        return
    clear_state(state)
    state.stream = open_stream(problem.seed, start)
    if seed(state, start == 0):
        start_over(state)
        if problem.refines:
            refine(state)
        else:
            descend(state, problem.tol, False)
    if state.status == TOO_FEW_ROWS:
        best.n_distinct = problem.k - count_empty(state)
    if is_running(state) and is_better(measure(state), start, best):
        best.inertia, best.start = state.inertia, start
        best.n_iter, best.converged = state.n_iter, state.converged
        if best.labels != state.labels:
            memcpy(best.labels, state.labels, state.rows.n * sizeof(int32_t))
        for j in range(problem.k):
            memcpy(best.centers + j * width, state.book.centers[j].values, width * sizeof(double))
            if best.errors != NULL:
                best.errors[j] = state.clusters[j].error
    runner.status = state.status


cdef inline void start_task(void* context, Py_ssize_t start, Worker* worker) noexcept nogil:
    cdef Starts* starts = <Starts*>context
    starts.runners[worker.slot].team = worker.alone
    run_start(starts.runners + worker.slot, starts.problem, start)


cdef inline Status merge_runners(
    const Problem* problem, Runner* runners, int n_runners, Fit* fit
) noexcept nogil:
    """The first runner wrote straight to the fit's arrays."""
    cdef const Fit* best = &runners.best
    cdef Py_ssize_t n = problem.screen.rows.n, width = problem.screen.rows.width
    cdef int slot
    for slot in range(n_runners):
        if runners[slot].status != DONE:
            fit.n_distinct = runners[slot].best.n_distinct
            return runners[slot].status
        if runners[slot].best.start >= 0 and is_better(
            runners[slot].best.inertia, runners[slot].best.start, best
        ):
            best = &runners[slot].best
    if best.labels != fit.labels:
        memcpy(fit.labels, best.labels, n * sizeof(int32_t))
        memcpy(fit.centers, best.centers, problem.k * width * sizeof(double))
        if fit.errors != NULL:
            memcpy(fit.errors, best.errors, problem.k * sizeof(double))
    fit.inertia, fit.n_iter, fit.converged = best.inertia, best.n_iter, best.converged
    return DONE


cdef inline Status fit_kmeans(
    Problem* problem, bint may_copy_rows, Team* team, Fit* fit
) noexcept nogil:
    """`problem.screen` needs only its rows, and `fit` is new."""
    cdef Screen* screen = &problem.screen
    cdef Py_ssize_t n_values = screen.rows.n * screen.rows.width, start
    cdef bint side_by_side = problem.n_starts >= team.n_threads and n_values < SMALL_VALUES
    cdef int n_runners = team.n_threads if side_by_side else 1, slot
    cdef Arena arena = Arena(NULL, False)
    cdef Runner* runners = <Runner*>allocate_zeros(&arena, n_runners, sizeof(Runner))
    cdef Starts starts = Starts(problem, runners)
    cdef Status status = NO_MEMORY
    cdef Team alone = Team(1, team.is_caller, team.signals)
    if not side_by_side and (problem.k + 16.0) * (n_values + 4 * screen.rows.n) < SHORT_PASS:
        team = &alone
    problem.refines &= problem.k > 1 and problem.max_iter > 0
    open_screen(screen, problem.k, &arena)
    problem.boxes.order = NULL
    if may_copy_rows and problem.k > 1 and not arena.failed:
        prepare_rows(problem, team, &arena)
    if not arena.failed:
        runners.best = fit[0]
        for slot in range(n_runners):
            runners[slot].best.start = -1
        if side_by_side:
            run_tasks(team, start_task, &starts, problem.n_starts)
        else:
            runners.team = team[0]
            for start in range(problem.n_starts):
                if runners.status != DONE or should_stop(team):
                    break
                run_start(runners, problem, start)
        status = STOPPED
        if not team.signals.stopped:
            status = merge_runners(problem, runners, n_runners, fit)
        for slot in range(n_runners):
            release(&runners[slot].state.arena)
    release(&arena)
    return status


cdef inline bint summarize_rows(
    Problem* problem, uint64_t jitter, bint wants_utility, Team* team, double* table
) noexcept nogil:
    """One machine's part of a round, for the given centres. False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef State state
    cdef Py_ssize_t j
    open_screen(&problem.screen, problem.k, &arena)
    if not arena.failed:
        open_state(&state, problem, team, problem.k, NULL)
        arena.failed = state.arena.failed
        if not arena.failed:
            clear_state(&state)
            seed(&state, True)
            search(&state, False)
        if not arena.failed and is_running(&state):
            state.jitter = jitter
            measure(&state)
            write_lines(&state, table)
            if wants_utility:
                measure_utility(&state)
                for j in range(problem.k):
                    line_of(&state, table, j)[<int>UTILITY] = state.clusters[j].error
        release(&state.arena)
    release(&arena)
    return not arena.failed
