# Lloyd's algorithm, with repair of empty clusters and, if asked, Hartigan's moves.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from clusterx._kernels.means.hartigan cimport make_moves
from clusterx._kernels.means.measure cimport measure
from clusterx._kernels.means.points cimport Row, row_at, write_row
from clusterx._kernels.means.search cimport Outcome, search
from clusterx._kernels.means.state cimport DONE, STOPPED, TOO_FEW_ROWS, State, coincidence
from clusterx._kernels.means.sums cimport forget_means, move_centers, set_center
from clusterx._kernels.runtime cimport count_steps, should_stop


cdef inline bint is_running(State* state) noexcept nogil:
    if state.team.signals.stopped:
        state.status = STOPPED
    return state.status == DONE


cdef inline double* copy_of_row(State* state, Py_ssize_t index) noexcept nogil:
    cdef Row row = row_at(state.rows, index, state.scratches.tile.scratch)
    write_row(&row, state.scratches.center, state.rows.padded)
    return state.scratches.center


cdef inline Py_ssize_t count_empty(const State* state) noexcept nogil:
    cdef Py_ssize_t n_empty = 0, j
    for j in range(state.book.n):
        n_empty += state.clusters[j].count == 0
    return n_empty


cdef inline bint refill(State* state) noexcept nogil:
    """Put empty clusters' centres on the rows farthest from theirs, one from each cluster."""
    cdef uint64_t jitter = state.jitter
    cdef Py_ssize_t empty, donor, j
    cdef bint has_refilled = False
    state.jitter, state.is_measured = 0, False
    measure(state)
    state.jitter, state.is_measured = jitter, False
    for empty in range(state.book.n):
        if state.clusters[empty].count == 0 and not should_stop(state.team):
            donor = 0
            for j in range(state.book.n):
                if state.clusters[j].farthest > state.clusters[donor].farthest:
                    donor = j
            if not state.clusters[donor].farthest > coincidence(state):
                break
            set_center(state, empty, copy_of_row(state, state.clusters[donor].farthest_row))
            state.clusters[donor].farthest = 0
            has_refilled = True
    state.has_leads = False
    return has_refilled


cdef inline Outcome assign(State* state, bint proposes) noexcept nogil:
    """Search until no cluster is empty. Each refill puts a centre on a row for good."""
    cdef Outcome outcome = search(state, proposes)
    cdef Py_ssize_t n_refills = 0
    while is_running(state) and count_empty(state):
        if n_refills > state.book.n or not refill(state):
            state.status = TOO_FEW_ROWS
            break
        n_refills += 1
        outcome = Outcome(outcome.n_moved + search(state, False).n_moved, 0)
    return outcome


cdef inline void start_over(State* state) noexcept nogil:
    """Assign rows after centres were placed freely. The old labels serve as hints."""
    state.has_leads = False
    forget_means(state)
    assign(state, False)


cdef inline void descend(State* state, double tol, bint moves_rows) noexcept nogil:
    """Update and assign, until nothing changes or an update gains under `tol` of the inertia."""
    cdef Outcome outcome = Outcome(0, 0)
    cdef double gain, checkpoint = INFINITY, shift
    cdef Py_ssize_t j
    cdef bint may_stop
    state.n_iter, state.converged = 0, False
    while state.n_iter < state.problem.max_iter and not state.converged and is_running(state):
        gain = move_centers(state)
        if outcome.n_proposed and make_moves(state):
            gain += move_centers(state)
        may_stop = not moves_rows or state.n_iter > 0  # else no move has been tried yet
        shift = 0
        for j in range(state.book.n if state.problem.stops_by_shift else 0):
            shift += state.clusters[j].drift ** 2
        outcome = assign(state, moves_rows)
        state.n_iter += 1
        count_steps(state.team, 1)
        if not is_running(state):
            return
        if moves_rows and state.n_iter % (4 if state.n_iter < 16 else 16) == 0:
            # Where floats barely resolve the clusters, rounded centres can undo moves for ever.
            moves_rows = measure(state) < checkpoint
            checkpoint = state.inertia
        if state.problem.stops_by_shift:
            state.converged = shift <= tol
            continue
        # The last measured inertia is the larger, so it spares most rounds a measurement.
        state.converged = outcome.n_moved + outcome.n_proposed == 0 or may_stop and (
            gain == 0 or tol > 0 and gain <= tol * state.inertia and gain <= tol * measure(state)
        )
