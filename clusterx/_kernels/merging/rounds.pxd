# The first merges in the whole matrix of a few rows, many at a time.
#
# Where no merge brings clusters closer, all pairs of mutual nearest neighbours can merge at once. A
# round folds their rows, and then, on a transposed strip, their columns into a smaller matrix. Its
# rows lie across the lanes, so no step waits for the least among lanes, as one merge does.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    Clusters, Merge, Method, begin_merge, end_merge, note_nearest,
)
from clusterx._kernels.merging.update cimport Step, fold_lines, step_of, update
from clusterx._kernels.runtime cimport allocate
from clusterx._kernels.scanning cimport Scan, new_scan_down, scan_next
from clusterx._kernels.square cimport Square, pitch_of
from clusterx._kernels.vector cimport LANES, ceil_div, load, round_up, store, store_transposed, vec


cdef enum:
    LEAST_FOR_ROUND = 12  # clusters
    LEAST_SHARE = 8  # a round is worth it if it drops one cluster in so many

ctypedef struct Living:  # the clusters, by their columns
    Square square
    double* weights
    double* keys  # the distances to the nearest
    double* places  # and its column
    int32_t* slots


cdef inline void find_nearest(Living own, bint among_all) noexcept nogil:
    """Or else at least among the earlier ones, which covers every pair.

    Two vectors go at a time, as each step waits for the one before.
    """
    cdef Py_ssize_t n = own.square.n, first = 0, second, row
    cdef Scan[2] scans
    while first < n:
        second = first + LANES if first + LANES < n else first
        scans[0] = scans[1] = new_scan_down()
        for row in range(n if among_all else min(second + LANES, n)):
            scan_next(scans, load(own.square.values + row * own.square.pitch + first))
            scan_next(scans + 1, load(own.square.values + row * own.square.pitch + second))
        store(own.keys + first, scans[0].least)
        store(own.places + first, scans[0].places)
        store(own.keys + second, scans[1].least)
        store(own.places + second, scans[1].places)
        first += 2 * LANES


cdef inline Merge merge_columns(
    Clusters* clusters, const Living* own, Py_ssize_t column, Py_ssize_t other
) noexcept nogil:
    """At the distance of the first one's key."""
    cdef Merge merge
    note_nearest(clusters, own.slots[column], own.slots[other], own.keys[column])
    merge = begin_merge(clusters, own.slots[column])
    end_merge(clusters, merge)
    return merge


cdef inline void merge_twins(Clusters* clusters, Living* own) noexcept nogil:
    """For points, where two at no distance have equal rows. One of those is left."""
    cdef Py_ssize_t n = own.square.n, pitch = own.square.pitch, n_left = 0, first, row, i
    cdef double* values = own.square.values
    for row in range(n):
        first = <Py_ssize_t>own.places[row]
        if own.keys[row] == 0 and first < row and own.slots[first] >= 0:
            own.slots[first] = merge_columns(clusters, own, row, first).kept
            own.slots[row] = -1
    if clusters.n_merged == 0:
        return
    for row in range(n):
        own.slots[n + n_left] = <int32_t>row  # the second half of `slots` is spare
        n_left += own.slots[row] >= 0
    for row in range(n_left):
        first = own.slots[n + row]
        for i in range(n_left):
            values[row * pitch + i] = values[first * pitch + own.slots[n + i]]
        own.slots[row] = own.slots[first]
        own.weights[row] = clusters.slots[own.slots[row]].weight
    own.square.n = n_left


cdef inline Py_ssize_t list_pairs(const Living* own, int32_t* firsts, int32_t* lone) noexcept nogil:
    """The lower columns of mutual pairs, and those in none. Return how many pairs there are."""
    cdef Py_ssize_t n_pairs = 0, n_lone = 0, column, other
    cdef bint is_paired
    for column in range(own.square.n):
        other = <Py_ssize_t>own.places[column]
        is_paired = (own.places[other] == column) & (own.keys[other] + own.keys[column] < INFINITY)
        firsts[n_pairs] = lone[n_lone] = <int32_t>column
        n_pairs, n_lone = n_pairs + (is_paired & (column < other)), n_lone + (not is_paired)
    return n_pairs


cdef inline void fold_columns(
    Method method, Square old, Living new, const Step* steps, Py_ssize_t n_pairs,
    const int32_t* origins, double* strip,
) noexcept nogil:
    """`origins` are the old rows of the new clusters, of which the unions come first."""
    cdef Py_ssize_t n = new.square.n, pitch = new.square.pitch, first = 0, column, v
    cdef const double* rows[LANES]
    cdef vec[LANES] block
    cdef vec values, weights
    cdef Scan scan
    cdef int lane
    while first < n:
        for lane in range(LANES):
            rows[lane] = old.values + origins[min(first + lane, n - 1)] * old.pitch
        for v in range(ceil_div(old.n, LANES)):
            for lane in range(LANES):
                block[lane] = load(rows[lane] + v * LANES)
            store_transposed(block, LANES, strip + v * LANES * LANES, LANES)
        scan, weights = new_scan_down(), load(new.weights + first)
        for column in range(n_pairs):
            values = update(
                method, steps + column, load(strip + steps[column].kept * LANES),
                load(strip + steps[column].dropped * LANES), weights,
            )
            store(new.square.values + column * pitch + first, values)
            scan_next(&scan, values)
        for column in range(n_pairs, n):
            values = load(strip + origins[column] * LANES)
            store(new.square.values + column * pitch + first, values)
            scan_next(&scan, values)
        store(new.keys + first, scan.least)
        store(new.places + first, scan.places)
        first += LANES
    for column in range(n_pairs):  # which was not finite
        new.square.values[column * (pitch + 1)] = INFINITY


cdef inline void merge_in_rounds(Clusters* clusters, Living* own) noexcept nogil:
    """While that pays. The keys must be current, and stay so. The edges need sorting."""
    cdef Py_ssize_t n = own.square.n, n_pairs, column, other, i
    cdef Step* steps = <Step*>allocate(&clusters.arena, n // 2, sizeof(Step))
    cdef int32_t* origins = <int32_t*>allocate(&clusters.arena, 3 * n + 2, sizeof(int32_t))
    cdef double* strip = <double*>allocate(&clusters.arena, round_up(n, LANES), sizeof(vec))
    cdef double* spare = NULL
    cdef int32_t* lone = origins + n + 1
    cdef int32_t* slots = lone + n + 1
    cdef Merge merge
    cdef Square old
    while own.square.n >= LEAST_FOR_ROUND and not clusters.arena.failed:
        old, n_pairs = own.square, list_pairs(own, origins, lone)
        if n_pairs * LEAST_SHARE < old.n:
            return
        if spare == NULL:
            spare = <double*>allocate(&clusters.arena, (n - n_pairs) * pitch_of(n - n_pairs), 8)
            if spare == NULL:
                return
        for i in range(n_pairs):
            column, other = origins[i], <Py_ssize_t>own.places[origins[i]]
            merge = merge_columns(clusters, own, column, other)
            if merge.kept != own.slots[column]:
                column, other = other, column
            steps[i], slots[i], origins[i] = step_of(clusters.method, &merge), merge.kept, column
            steps[i].kept, steps[i].dropped = column, other
        for i in range(n_pairs):
            fold_lines(
                clusters.method, steps[i], old.values + steps[i].kept * old.pitch,
                old.values + steps[i].dropped * old.pitch, own.weights, old.n,
            )
        own.square, spare = Square(old.n - n_pairs, pitch_of(old.n - n_pairs), spare), old.values
        for i in range(n_pairs, own.square.n):
            origins[i], slots[i] = lone[i - n_pairs], own.slots[lone[i - n_pairs]]
        for i in range(own.square.n):
            own.slots[i], own.weights[i] = slots[i], clusters.slots[slots[i]].weight
        fold_columns(clusters.method, old, own[0], steps, n_pairs, origins, strip)
