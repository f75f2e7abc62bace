"""CURE's merging. A cluster's scattered rows are a list, and each one's place holds it shrunk.

A cluster's key is the distance to its nearest when that was last sought. Of any two clusters, the
one sought later has a key of at most their distance, so the least key that still holds is right.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from clusterx._kernels.heap cimport Heap, change_key, empty_heap, push, remove
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, allocate, allocate_zeros, count_steps, release, should_stop,
)
from clusterx._kernels.scanning cimport Nearest, nearest_in_panels
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport round_up


ctypedef struct Cluster:  # known by one of its rows
    Py_ssize_t size  # 0 once it is gone
    Py_ssize_t n_scattered
    Py_ssize_t nearest
    Py_ssize_t nearest_size  # then

ctypedef struct State:
    const double* rows
    Py_ssize_t n
    Py_ssize_t width
    Py_ssize_t most  # scattered rows per cluster
    double shrink
    Cluster* clusters
    int32_t* scattered  # by cluster
    double* means
    int32_t* owners  # by row: the cluster that it was last scattered in, or joined
    double* panels
    double* point
    int32_t* candidates
    double* gaps
    Heap heap


cdef inline void shrunk(State* state, Py_ssize_t cluster, Py_ssize_t row) noexcept nogil:
    cdef const double* cells = state.rows + row * state.width
    cdef const double* mean = state.means + cluster * state.width
    cdef Py_ssize_t column
    for column in range(state.width):
        state.point[column] = cells[column] + state.shrink * (mean[column] - cells[column])


cdef void show(State* state, Py_ssize_t cluster, bint is_shown) noexcept nogil:
    cdef Py_ssize_t i, row, column
    for i in range(state.clusters[cluster].n_scattered):
        row = state.scattered[cluster * state.most + i]
        shrunk(state, cluster, row)
        for column in range(state.width):
            state.panels[(row // PANEL * state.width + column) * PANEL + row % PANEL] = (
                state.point[column] if is_shown else NAN
            )


cdef double seek(State* state, Py_ssize_t number) noexcept nogil:
    cdef Cluster* cluster = state.clusters + number
    cdef Nearest best = Nearest(INFINITY, number), found
    cdef Py_ssize_t i
    show(state, number, False)
    for i in range(cluster.n_scattered):
        shrunk(state, number, state.scattered[number * state.most + i])
        found = nearest_in_panels(state.point, state.panels, state.n, state.width, state.width)
        if found.square < best.square:
            best = found
    show(state, number, True)
    cluster.nearest = state.owners[best.place]
    cluster.nearest_size = state.clusters[cluster.nearest].size
    return best.square


cdef inline double square(const double* x, const double* y, Py_ssize_t width) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t column
    for column in range(width):
        total += (x[column] - y[column]) ** 2
    return total


cdef void scatter(State* state, Py_ssize_t cluster, Py_ssize_t n) noexcept nogil:
    """Of n candidates: the farthest from the mean, then always the farthest from those chosen."""
    cdef const double* last = state.means + cluster * state.width
    cdef Py_ssize_t count, best, i
    cdef double gap
    state.clusters[cluster].n_scattered = min(n, state.most)
    for count in range(min(n, state.most)):
        best = 0
        for i in range(n):
            gap = square(state.rows + state.candidates[i] * state.width, last, state.width)
            state.gaps[i] = gap if count < 2 else min(gap, state.gaps[i])
            if state.gaps[i] > state.gaps[best] * (1 + 1e-9):  # a pair always ties about its mean
                best = i
        state.scattered[cluster * state.most + count] = state.candidates[best]
        last, n = state.rows + state.candidates[best] * state.width, n - 1
        state.candidates[best], state.gaps[best] = state.candidates[n], state.gaps[n]


cdef void merge(State* state, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
    cdef Cluster* clusters = state.clusters
    cdef double* mean = state.means + kept * state.width
    cdef double share = <double>clusters[gone].size / (clusters[kept].size + clusters[gone].size)
    cdef Py_ssize_t n = 0, cluster, i
    cdef int side
    for side in range(2):
        cluster = gone if side else kept
        show(state, cluster, False)
        for i in range(clusters[cluster].n_scattered):
            state.candidates[n] = state.scattered[cluster * state.most + i]
            state.owners[state.candidates[n]], n = <int32_t>kept, n + 1
    for i in range(state.width):
        mean[i] += share * (state.means[gone * state.width + i] - mean[i])
    clusters[kept].size, clusters[gone].size = clusters[kept].size + clusters[gone].size, 0
    remove(&state.heap, <int32_t>gone)
    scatter(state, kept, n)
    change_key(&state.heap, <int32_t>kept, seek(state, kept))


cdef void merge_down_to(State* state, Py_ssize_t count, Team* team) noexcept nogil:
    cdef Cluster* cluster
    cdef int32_t number
    while state.heap.n > count and not should_stop(team):
        number = state.heap.entries[0].item
        cluster = state.clusters + number
        if state.clusters[cluster.nearest].size == cluster.nearest_size:
            merge(state, min(number, cluster.nearest), max(number, cluster.nearest))
            count_steps(team, 1)
        else:
            change_key(&state.heap, number, seek(state, number))


cdef void drop_under(State* state, double least, Py_ssize_t k) noexcept nogil:
    """Unless fewer than k clusters would be left."""
    cdef Py_ssize_t n_left = 0, i
    for i in range(state.n):
        n_left += state.clusters[i].size >= least
    for i in range(state.n if n_left >= k else 0):
        if 0 < state.clusters[i].size < least:
            show(state, i, False)
            state.clusters[i].size = 0
            remove(&state.heap, <int32_t>i)


def merge_rows(
    const double[:, ::1] rows, const double[:, ::1] stages, double shrink, double[:, ::1] means,
    int32_t[:, ::1] scattered, Monitor monitor,
):
    """Each stage is a number of clusters, and the size under which they are then dropped.

    `means` starts as the rows. `scattered` ends with each cluster's rows, and -1 elsewhere.
    """
    cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], most = scattered.shape[1], i, j
    cdef Py_ssize_t k = <Py_ssize_t>stages[stages.shape[0] - 1, 0]
    cdef Arena arena = Arena(NULL, False)
    cdef State state = State(
        &rows[0, 0], n, width, most, shrink, <Cluster*>allocate(&arena, n, sizeof(Cluster)),
        &scattered[0, 0], &means[0, 0], <int32_t*>allocate(&arena, n, sizeof(int32_t)),
        <double*>allocate(&arena, round_up(n, PANEL) * width, sizeof(double)),
        <double*>allocate(&arena, width, sizeof(double)),
        <int32_t*>allocate(&arena, 2 * most, sizeof(int32_t)),
        <double*>allocate_zeros(&arena, 2 * most, sizeof(double)), empty_heap(n, &arena),
    )
    if arena.failed:
        release(&arena)
        raise MemoryError
    with nogil:
        for i in range(round_up(n, PANEL) * width):
            state.panels[i] = NAN
        for i in range(n):
            state.clusters[i] = Cluster(1, 1, i, -1)
            scattered[i, 0] = state.owners[i] = <int32_t>i
            show(&state, i, True)
            push(&state.heap, <int32_t>i, -1)
        for i in range(stages.shape[0]):
            merge_down_to(&state, <Py_ssize_t>stages[i, 0], &monitor.team)
            drop_under(&state, stages[i, 1], k)
        for i in range(n):
            for j in range(state.clusters[i].n_scattered if state.clusters[i].size else 0, most):
                scattered[i, j] = -1
    release(&arena)
    monitor.raise_if_stopped()
