# The escape from local optima.
#
# Breaths undo the coarse faults, where two clusters share a centre and another has two. The first
# splits every cluster, since the largest error need not be the one that a split lowers most; after
# a breath that does not help, the next is half as deep. Small clusters leave many optima that
# differ by a few rows, so they also get Hartigan's moves throughout and some random swaps (Fränti
# 2018). The last descent always has Hartigan's moves.

from libc.math cimport INFINITY
from libc.string cimport memcpy

from clusterx._kernels.means.breathing cimport breathe
from clusterx._kernels.means.lloyd cimport copy_of_row, descend, is_running, start_over
from clusterx._kernels.means.measure cimport measure
from clusterx._kernels.means.state cimport DONE, NO_MEMORY, TOO_FEW_ROWS, State
from clusterx._kernels.means.sums cimport set_center
from clusterx._kernels.runtime cimport Arena, allocate, release
from clusterx._kernels.stream cimport next_bits


cdef enum:
    MAX_BREATHS = 100
    SMALL_CLUSTER_ROWS = 64
    SWAP_BUDGET = 2000000  # multiply-adds, counting one search per swap

ctypedef struct Escape:
    State* state
    double tol  # of the descents on the way
    bint moves_rows
    double* best  # centres
    double least  # their inertia
    double latest  # that of the state


cdef inline void keep_if_best(Escape* escape) noexcept nogil:
    cdef State* state = escape.state
    escape.latest = measure(state) if is_running(state) else INFINITY
    if escape.latest < escape.least * (1 - 1e-9):  # rounding must not choose between equals
        escape.least = escape.latest
        memcpy(escape.best, state.book.centers.values, state.book.n * state.rows.padded * 8)


cdef inline void try_centers(Escape* escape) noexcept nogil:
    start_over(escape.state)
    descend(escape.state, escape.tol, escape.moves_rows)
    keep_if_best(escape)


cdef inline void restore_best(Escape* escape) noexcept nogil:
    cdef State* state = escape.state
    cdef Py_ssize_t j
    for j in range(state.book.n):
        set_center(state, j, escape.best + j * state.rows.padded)


cdef inline void take_breaths(Escape* escape) noexcept nogil:
    cdef State* state = escape.state
    cdef Py_ssize_t k = state.problem.k, depth = state.capacity - k
    cdef bint has_failed = False
    cdef double least
    for _ in range(MAX_BREATHS):
        least = escape.least
        if depth == 0 or not breathe(state, depth, has_failed, escape.tol):
            break
        try_centers(escape)
        if not is_running(state):
            break
        if not escape.latest < least * (1 - 3 * escape.tol):
            has_failed, depth = True, (depth + 1) // 2 if depth > 1 else 0
    if state.status == TOO_FEW_ROWS:  # for the extra centres only
        state.status, state.book.n, escape.latest = DONE, k, INFINITY


cdef inline void swap_at_random(Escape* escape) noexcept nogil:
    cdef State* state = escape.state
    cdef Py_ssize_t k = state.problem.k, n = state.rows.n, j
    for _ in range(min(3 * k - 6, SWAP_BUDGET // (n * k * (state.rows.width + 8)))):
        if not is_running(state):
            return
        restore_best(escape)
        for _ in range(2):
            j = next_bits(&state.stream) % k
            set_center(state, j, copy_of_row(state, next_bits(&state.stream) % n))
        try_centers(escape)


cdef inline void refine(State* state) noexcept nogil:
    """From assigned rows to the best optimum found."""
    cdef double tol = state.problem.tol
    cdef Py_ssize_t k = state.problem.k
    cdef bint has_rows = state.problem.ask == NULL
    cdef Arena arena = Arena(NULL, False)
    cdef Escape escape = Escape(
        state, max(tol, 1e-4), has_rows and state.rows.n < SMALL_CLUSTER_ROWS * k,
        <double*>allocate(&arena, k * state.rows.padded, sizeof(double)), INFINITY, INFINITY,
    )
    if arena.failed:
        state.status = NO_MEMORY
        return
    state.jitter = next_bits(&state.stream)
    descend(state, escape.tol, escape.moves_rows)
    keep_if_best(&escape)
    if is_running(state):
        take_breaths(&escape)
    if escape.moves_rows and escape.least > 0:
        swap_at_random(&escape)
    if is_running(state) and escape.latest > escape.least * (1 + 1e-9):
        restore_best(&escape)
        start_over(state)
    release(&arena)
    descend(state, tol, has_rows)
