# The space of a few rows: their whole matrix, in which a merge rewrites a row and its column.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    WARD, Clusters, Merge, note_nearest, open_slots, uses_squares,
)
from clusterx._kernels.merging.update cimport Step, fold_lines, step_of
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport allocate
from clusterx._kernels.scanning cimport Nearest, nearest_in_line
from clusterx._kernels.square cimport Square, new_square
from clusterx._kernels.vector cimport LANES, ceil_div, load, splat, store, vec


cdef enum:
    CHAINS = 32

ctypedef struct InCache:
    Clusters clusters
    Square square
    double* weights  # by column
    int32_t* living  # the slots, in no order
    int32_t* places  # by slot, among those


cdef inline void find_in_square(void* space, const int32_t* wanted, Py_ssize_t n) noexcept nogil:
    cdef InCache* own = <InCache*>space
    cdef Square square = own.square
    cdef Nearest nearest
    cdef Py_ssize_t i
    for i in range(n):
        nearest = nearest_in_line(
            square.values + wanted[i] * square.pitch, square.penalties, square.n
        )
        note_nearest(&own.clusters, wanted[i], <int32_t>nearest.place, nearest.square)


cdef inline void join_in_square(void* space, const Merge* merge) noexcept nogil:
    cdef InCache* own = <InCache*>space
    cdef Square square = own.square
    cdef Step step = step_of(own.clusters.method, merge)
    cdef Py_ssize_t n_living = square.n - own.clusters.n_merged - 1, i
    cdef double* line = square.values + step.kept * square.pitch
    cdef double* column = square.values + step.kept
    cdef int32_t* living = own.living
    fold_lines(
        own.clusters.method, step, line, square.values + step.dropped * square.pitch, own.weights,
        square.n,
    )
    own.weights[step.kept], square.penalties[step.dropped] = step.weight, INFINITY
    living[own.places[step.dropped]] = living[n_living]
    own.places[living[n_living]] = own.places[step.dropped]
    for i in range(n_living):
        column[living[i] * square.pitch] = line[living[i]]
    line[step.kept] = INFINITY


cdef inline void start_lines(InCache* own, double unit, bint squares, bint weighs) noexcept nogil:
    """From the source's distances to the method's."""
    cdef Square square = own.square
    cdef double* line
    cdef vec distance, weight, other
    cdef Py_ssize_t row, v
    for row in range(square.n if unit != 1 or squares or weighs else 0):
        line, weight = square.values + row * square.pitch, splat(own.weights[row])
        for v in range(ceil_div(square.n, LANES)):
            distance = load(line + v * LANES) * splat(unit)
            distance = distance * distance if squares else distance
            if weighs:
                other = load(own.weights + v * LANES)
                distance = distance * ((other + other) * weight / (weight + other))
            store(line + v * LANES, distance)


cdef inline void open_in_cache(
    InCache* own, const Pairs* pairs, const double* weights, double unit, bint are_squares
) noexcept nogil:
    cdef Clusters* clusters = &own.clusters
    cdef Py_ssize_t n = clusters.n, i
    clusters.find, clusters.join, clusters.best_batch = find_in_square, join_in_square, CHAINS
    open_slots(clusters, weights, NULL)
    own.square = new_square(pairs, &clusters.arena)
    own.weights = <double*>allocate(&clusters.arena, own.square.pitch, sizeof(double))
    own.living = <int32_t*>allocate(&clusters.arena, 2 * n, sizeof(int32_t))
    if clusters.arena.failed:
        return
    own.places = own.living + n
    for i in range(own.square.pitch):
        own.weights[i] = clusters.slots[i].weight if i < n else 1
    for i in range(n):
        own.living[i] = own.places[i] = <int32_t>i
    start_lines(
        own, unit, uses_squares(clusters.method) and not are_squares,
        clusters.method == WARD and weights != NULL,
    )
