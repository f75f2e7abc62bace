# Breathing k-means (Fritzke 2020), to escape optima that merge two clusters and split another.
#
# A breath adds centres beside those with the largest error, runs Lloyd's algorithm, removes as
# many where they are needed least, and runs it again. After a breath that does not help, the
# next is shallower.

from libc.math cimport INFINITY
from libc.string cimport memcpy

from clusterx._kernels.means.lloyd cimport (
    coincidence, copy_of_row, descend, is_running, start_over,
)
from clusterx._kernels.means.measure cimport measure, measure_utility
from clusterx._kernels.means.points cimport Row, as_row, squared_distance
from clusterx._kernels.means.state cimport DONE, NO_MEMORY, TOO_FEW_ROWS, Cluster, State
from clusterx._kernels.means.sums cimport set_center, to_unit_length
from clusterx._kernels.runtime cimport Arena, allocate, release, should_stop
from clusterx._kernels.stream cimport next_bits, next_uniform

cdef extern from "stdlib.h" nogil:
    char* getenv(const char*)
    double atof(const char*)

cdef inline double knob(const char* name, double default) noexcept nogil:
    return default if getenv(name) == NULL else atof(getenv(name))

cdef enum:
    MAX_BREATHS = 100


cdef inline Py_ssize_t deepest_breath(Py_ssize_t k, Py_ssize_t n_rows) noexcept nogil:
    return min(max(min(k // 2, 5), k // 10), n_rows - k)


cdef inline Py_ssize_t breathe_in(State* state, Py_ssize_t depth, bint varies) noexcept nogil:
    """Split the clusters of largest error, each towards a far row. Return how many."""
    cdef Py_ssize_t k = state.problem.k, n_added = 0, worst, j, column
    cdef Cluster* clusters = state.clusters
    cdef const double* parent
    cdef double* child
    measure(state)
    state.is_measured = False
    for j in range(k):
        if not clusters[j].farthest > coincidence(state):
            clusters[j].error = 0
        elif varies:
            clusters[j].error *= next_uniform(&state.stream)
    while n_added < depth:
        worst = 0
        for j in range(k):
            if clusters[j].error > clusters[worst].error:
                worst = j
        if clusters[worst].error == 0:
            break
        clusters[worst].error = 0
        parent = state.book.centers[worst].values
        child = copy_of_row(state, clusters[worst].farthest_row)
        for column in range(state.rows.width):
            child[column] = parent[column] + 0.1 * (child[column] - parent[column])
        if state.problem.is_spherical:
            to_unit_length(child, state.rows.padded)
        set_center(state, k + n_added, child)
        clusters[k + n_added].count = 0
        n_added += 1
    state.book.n = k + n_added
    return n_added


cdef inline Py_ssize_t nearest_other(const State* state, Py_ssize_t center) noexcept nogil:
    cdef Row row = as_row(state.book.centers + center, state.rows.width)
    cdef Py_ssize_t nearest = center, j
    cdef double least = INFINITY, square
    for j in range(state.book.n):
        square = squared_distance(&row, state.book.centers + j)
        if j != center and square < least:
            nearest, least = j, square
    return nearest


cdef inline void breathe_out(State* state) noexcept nogil:
    """Two centres side by side both look useless, so a removed centre's neighbour is spared."""
    cdef Py_ssize_t k = state.problem.k, n = state.book.n, least, j, spare = k
    cdef Cluster* clusters = state.clusters
    cdef double removed = -1
    measure_utility(state)
    for _ in range(n - k):
        least = -1
        for j in range(n):
            if clusters[j].error != removed and (
                least < 0 or clusters[j].error < clusters[least].error * (1 - 1e-5)
            ):
                least = j
        clusters[least].error = removed
        j = least if should_stop(state.team) else nearest_other(state, least)
        if clusters[j].error != removed:
            clusters[j].error = INFINITY
    for j in range(k):
        if clusters[j].error == removed:
            while clusters[spare].error == removed:
                spare += 1
            set_center(state, j, state.book.centers[spare].values)
            spare += 1
    state.book.n = k


cdef inline void breathe(State* state, double tol, bint moves_rows) noexcept nogil:
    """From a local optimum to the best one found, with rows assigned."""
    cdef Py_ssize_t k = state.problem.k, padded = state.rows.padded, n_breaths = 0, j
    cdef Py_ssize_t depth = state.capacity - k, n_failures = 0
    cdef Arena arena = Arena(NULL, False)
    cdef double* best = <double*>allocate(&arena, k * padded, sizeof(double))
    cdef double least = measure(state), inertia = least
    cdef Py_ssize_t patience = <Py_ssize_t>knob("PAT", 1)
    if arena.failed:
        state.status = NO_MEMORY
        return
    memcpy(best, state.book.centers.values, k * padded * sizeof(double))
    while patience > 0 and n_breaths < MAX_BREATHS and breathe_in(state, depth, n_failures > 0):
        n_breaths += 1
        state.jitter = next_bits(&state.stream)
        start_over(state)
        descend(state, tol * knob("INTOL", 10), False)
        if not is_running(state):
            break
        breathe_out(state)
        start_over(state)
        descend(state, tol, moves_rows)
        if not is_running(state):
            break
        inertia = measure(state)
        if not inertia < least * (1 - knob("IMP", 3e-4)):
            n_failures += 1
            patience -= depth == 1
            depth = (depth + 1) // 2
        if inertia < least * (1 - 1e-9):
            least = inertia
            memcpy(best, state.book.centers.values, k * padded * sizeof(double))
    if state.status == TOO_FEW_ROWS:  # for the extra centres only
        state.status, state.book.n, inertia = DONE, k, INFINITY
    if inertia > least * (1 + 1e-9) and is_running(state):
        for j in range(k):
            set_center(state, j, best + j * padded)
        start_over(state)
    release(&arena)
