# One breath of breathing k-means (Fritzke 2020): add centres beside those with the largest error,
# run Lloyd's algorithm, and remove as many where they are needed least.

from libc.math cimport INFINITY

from clusterx._kernels.means.lloyd cimport copy_of_row, descend, is_running, start_over
from clusterx._kernels.means.measure cimport measure, measure_utility
from clusterx._kernels.means.points cimport Row, as_row, squared_distance
from clusterx._kernels.means.state cimport Cluster, State, coincidence
from clusterx._kernels.means.sums cimport set_center, to_unit_length
from clusterx._kernels.runtime cimport should_stop
from clusterx._kernels.stream cimport next_bits, next_uniform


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
    while n_added < depth and not should_stop(state.team):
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
        if should_stop(state.team):
            return
        least = -1
        for j in range(n):
            if clusters[j].error != removed and (
                least < 0 or clusters[j].error < clusters[least].error * (1 - 1e-5)
            ):
                least = j
        clusters[least].error = removed
        j = nearest_other(state, least)
        if clusters[j].error != removed:
            clusters[j].error = INFINITY
    for j in range(k):
        if clusters[j].error == removed:
            while clusters[spare].error == removed:
                spare += 1
            set_center(state, j, state.book.centers[spare].values)
            spare += 1
    state.book.n = k


cdef inline bint breathe(State* state, Py_ssize_t depth, bint varies, double tol) noexcept nogil:
    """Leave k centres to start over from, and return True, unless there is nothing to split."""
    if breathe_in(state, depth, varies) == 0 or not is_running(state):
        return False
    state.jitter = next_bits(&state.stream)
    start_over(state)
    descend(state, tol, False)
    if is_running(state):
        breathe_out(state)
    return is_running(state)
