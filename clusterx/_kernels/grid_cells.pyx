"""The occupied cells of a grid: their wavelet approximation, and clusters of those that touch.

A key holds a cell's coordinates plus a margin, in equal fields of bits with the first on top.
"""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from numpy cimport NPY_FLOAT64, NPY_INT32, NPY_INT64, import_array, ndarray

from clusterx._kernels.arrays cimport checked_cells, doubles, int32s, int64s
from clusterx._kernels.numbering cimport KeyTable, new_table, slot_of
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport Arena, Monitor, Team, allocate, release, should_stop
from clusterx._kernels.union_find cimport find_root, reset_sets, unite_among_threads


cdef enum:
    MARGIN = 8  # cells
    MOST_NEIGHBORS = 243  # 3^5, the cell itself included

ctypedef struct Cells:
    Py_ssize_t n
    uint64_t* keys
    double* values

ctypedef struct Filter:
    const double* taps
    int n_taps
    int first_offset  # of a tap from the even cell
    uint64_t mask  # of a field

margin = MARGIN

import_array()


def keys_of(ndarray coordinates not None, int64_t shift=0, int level=0):
    """Of the cells at (coordinates + shift) >> level."""
    cdef Py_ssize_t n = coordinates.shape[0], width = coordinates.shape[1], i, column
    cdef const int64_t* cells = int64s(coordinates)
    found = new_array(n, -1, NPY_INT64)
    cdef int64_t* keys = int64s(found)
    cdef int n_bits = 62 // width
    for i in range(n):
        keys[i] = 0
        for column in range(width):
            keys[i] = (keys[i] << n_bits) + (cells[i * width + column] + shift >> level) + MARGIN
    return found


def coordinates_of(keys, int width):
    cdef Py_ssize_t n = len(keys), i
    cdef const int64_t* fields = int64s(keys)
    found = new_array(n, width, NPY_INT64)
    cdef int64_t* cells = int64s(found)
    cdef int n_bits = 62 // width, column
    for i in range(n):
        for column in range(width):
            cells[i * width + column] = (
                fields[i] >> n_bits * (width - 1 - column) & (1LL << n_bits) - 1
            ) - MARGIN
    return found


cdef Cells halved(Cells cells, Filter filter, int shift, Team* team, Arena* arena) noexcept nogil:
    """Filter along one field, and keep every other cell."""
    cdef Py_ssize_t most = cells.n * ((filter.n_taps + 1) // 2), i
    cdef Cells out = Cells(
        0, <uint64_t*>allocate(arena, most, 8), <double*>allocate(arena, most, 8)
    )
    cdef KeyTable table = new_table(2 * most, out.keys, arena)
    cdef int64_t along
    cdef uint64_t key
    cdef int32_t* slot
    cdef int tap
    arena.failed |= most >= INT32_MAX
    for i in range(0 if arena.failed else cells.n):
        along = <int64_t>(cells.keys[i] >> shift & filter.mask) - MARGIN
        tap = (along - filter.first_offset) & 1
        while tap < filter.n_taps:
            key = cells.keys[i] + (
                <uint64_t>(((along - filter.first_offset - tap) >> 1) - along) << shift
            )
            slot = slot_of(table, key)
            if slot[0] == 0:
                out.keys[out.n], out.values[out.n], out.n = key, 0, out.n + 1
                slot[0] = <int32_t>out.n
            out.values[slot[0] - 1] += filter.taps[tap] * cells.values[i]
            tap += 2
        if i & 0xffff == 0xffff and should_stop(team):
            break
    return out


def approximate(keys, values, int width, int level, taps, int first_offset, Monitor monitor):
    """The keys and coefficients after `level` halvings along each column, in no order."""
    cdef int n_bits = 62 // width, step
    cdef Filter filter = Filter(doubles(taps), len(taps), first_offset, (1ULL << n_bits) - 1)
    cdef Cells cells = Cells(len(keys), <uint64_t*>int64s(keys), doubles(values))
    cdef Arena arena = Arena(NULL, False), before
    try:
        with nogil:
            for step in range(level * width):
                if arena.failed or should_stop(&monitor.team):
                    break
                before, arena = arena, Arena(NULL, False)
                cells = halved(
                    cells, filter, n_bits * (width - 1 - step % width), &monitor.team, &arena
                )
                release(&before)
        monitor.raise_if_stopped()
        if arena.failed:
            raise MemoryError
        found = new_array(cells.n, -1, NPY_INT64), new_array(cells.n, -1, NPY_FLOAT64)
        memcpy(int64s(found[0]), cells.keys, 8 * cells.n)
        memcpy(doubles(found[1]), cells.values, 8 * cells.n)
        return found
    finally:
        release(&arena)


cdef int list_steps(int width, uint64_t* steps) noexcept nogil:
    """From a key to those that it touches, in rising order. Return how many there are."""
    cdef int n = 1, column, i
    steps[0] = 0
    for column in range(width):
        for i in range(n):
            steps[n + i], steps[2 * n + i] = steps[i], steps[i] + (1ULL << 62 // width * column)
            steps[i] -= 1ULL << 62 // width * column
        n *= 3
    return n


cdef void join_dense(
    Cells cells, KeyTable dense, double level, int width, Team* team, int32_t* roots
) noexcept nogil:
    cdef uint64_t[MOST_NEIGHBORS] steps
    cdef int n_steps = list_steps(width, steps), step
    cdef Py_ssize_t i
    cdef int32_t other
    reset_sets(roots, cells.n)
    for i in range(cells.n):
        for step in range(n_steps // 2 if cells.values[i] >= level else 0):
            other = slot_of(dense, cells.keys[i] + steps[step])[0] - 1
            if other >= 0:
                unite_among_threads(roots, <int32_t>i, other)
        if i & 0xfff == 0xfff and should_stop(team):
            return


cdef void attach_others(
    Cells cells, KeyTable dense, double level, int width, const char* is_wanted, Team* team,
    int32_t* clusters,
) noexcept nogil:
    cdef uint64_t[MOST_NEIGHBORS] steps
    cdef int n_steps = list_steps(width, steps), step
    cdef Py_ssize_t i
    cdef int32_t other
    cdef double highest
    for i in range(cells.n):
        highest = 0
        for step in range(n_steps if cells.values[i] < level and is_wanted[i] else 0):
            other = slot_of(dense, cells.keys[i] + steps[step])[0] - 1
            if other >= 0 and clusters[other] >= 0 and cells.values[other] > highest:
                highest, clusters[i] = cells.values[other], clusters[other]
        if i & 0xfff == 0xfff and should_stop(team):
            return


def connected(keys, values, double level, double least, int width, wanted, Monitor monitor):
    """Clusters of the touching cells that reach `level`, whose heights sum to `least`; or -1.

    Any other cell that is wanted goes with the highest cell of a cluster that it touches.
    """
    cdef double* heights = doubles(values)
    cdef Cells cells = Cells(len(keys), <uint64_t*>int64s(keys), heights)
    cdef const char* is_wanted = <const char*>checked_cells(wanted, False, 1)
    found = new_array(cells.n, -1, NPY_INT32)
    cdef int32_t* clusters = int32s(found)
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* roots = <int32_t*>allocate(&arena, cells.n, sizeof(int32_t))
    cdef double* totals = <double*>allocate(&arena, cells.n, sizeof(double))
    cdef Py_ssize_t n_dense = 0, i
    cdef KeyTable dense
    with nogil:
        for i in range(cells.n):
            n_dense += heights[i] >= level
        dense = new_table(8 * n_dense, cells.keys, &arena)  # most look-ups are in vain
        if not arena.failed:
            for i in range(cells.n):
                if heights[i] >= level:
                    slot_of(dense, cells.keys[i])[0] = <int32_t>i + 1
            join_dense(cells, dense, level, width, &monitor.team, roots)
            for i in range(cells.n):  # a root comes first
                clusters[i], totals[i] = find_root(roots, <int32_t>i), 0
                totals[clusters[i]] += heights[i]
            for i in range(cells.n):
                if heights[i] < level or totals[clusters[i]] < least:
                    clusters[i] = -1
            attach_others(cells, dense, level, width, is_wanted, &monitor.team, clusters)
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError
    return found
