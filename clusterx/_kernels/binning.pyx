"""Rows into the cells of a grid, of which only the occupied ones are stored."""

from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset
from numpy cimport NPY_FLOAT64, NPY_INT32, NPY_INT64, import_array

from clusterx._kernels.arrays cimport address_of, doubles, int32s, int64s
from clusterx._kernels.elementary cimport count_bits
from clusterx._kernels.numbering cimport KeyTable, new_table, slot_of
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Task, Team, Worker, allocate, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, as_bits, ceil_div, count_lanes, load_some, splat, vec, wide_sum,
)


cdef enum:
    TASK_ROWS = 1 << 13
    BLOCK = 256
    TASK_UNITS = 256
    WORDS = 512  # of a bit set, at a time

ctypedef struct Binning:
    const void* values
    bint is_float32
    Py_ssize_t n
    Py_ssize_t width
    const double* frame  # the low ends, the cells per unit, and the last cells
    const uint64_t* factors
    uint64_t* out

import_array()


cdef inline void add_cells(
    const Binning* job, const floating* cells, Py_ssize_t column, Py_ssize_t n, uint64_t* keys
) noexcept nogil:
    cdef Py_ssize_t width = job.width, i
    cdef double low = job.frame[column], rate = job.frame[width + column]
    cdef double last = job.frame[2 * width + column]
    cdef uint64_t factor = job.factors[column]
    for i in range(n):
        keys[i] += <uint64_t><int64_t>min((cells[i * width + column] - low) * rate, last) * factor


cdef inline void add_column(
    const Binning* job, Py_ssize_t first, Py_ssize_t n, Py_ssize_t column, uint64_t* keys
) noexcept nogil:
    if job.is_float32:
        add_cells(job, <const float*>job.values + first * job.width, column, n, keys)
    else:
        add_cells(job, <const double*>job.values + first * job.width, column, n, keys)


cdef void keys_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Binning* job = <Binning*>context
    cdef Py_ssize_t first = task * TASK_ROWS, end = min(first + TASK_ROWS, job.n), n, column
    while first < end:
        n = min(end - first, <int>BLOCK)
        memset(job.out + first, 0, n * sizeof(uint64_t))
        for column in range(job.width):
            add_column(job, first, n, column, job.out + first)
        first += n


cdef void marks_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Binning* job = <Binning*>context
    cdef Py_ssize_t first = task * TASK_ROWS, end = min(first + TASK_ROWS, job.n), n, column, i
    cdef Py_ssize_t n_words = ceil_div(job.n, 64)
    cdef uint64_t[BLOCK] places
    cdef uint64_t* sets
    while first < end:
        n = min(end - first, <int>BLOCK)
        for column in range(job.width):
            memset(places, 0, sizeof(places))
            add_column(job, first, n, column, places)
            sets = job.out + column * (
                <Py_ssize_t>job.frame[2 * job.width] + 1
            ) * n_words + first // 64
            for i in range(n):
                sets[places[i] + (i >> 6)] |= 1ULL << (i & 63)
        first += n


cdef int bin_rows(values, const double* frame, factors, out, Task task, Monitor monitor) except -1:
    cdef Binning job = Binning(
        address_of(values), values.itemsize == 4, len(values), len(factors), frame,
        <const uint64_t*>int64s(factors), <uint64_t*>int64s(out),
    )
    with nogil:
        run_tasks(&monitor.team, task, &job, ceil_div(job.n, TASK_ROWS))
    return monitor.raise_if_stopped()


def mark_rows(values, frame, factors, sets, Monitor monitor):
    """Set each row's bit in one set for each column: `factors` words x its cell from the first."""
    bin_rows(values, doubles(frame), factors, sets, marks_task, monitor)


cdef Py_ssize_t number_keys(
    uint64_t* keys, Py_ssize_t n, int32_t* numbers, Team* team
) noexcept nogil:
    """The distinct keys move to the front. Return how many there are, or -1 if memory ran out."""
    cdef Py_ssize_t size = 0, count = 0, i = 0, j
    cdef Arena arena = Arena(NULL, False)
    cdef KeyTable table
    cdef int32_t* slot
    while i < n and not (i & 0xfffff == 0xfffff and should_stop(team)):
        if (16 if size < 1 << 18 else 2) * count >= size:  # sparse, while it fits in cache
            release(&arena)
            size = max(4 * size, min(16 * n, 4096))
            table = new_table(size, keys, &arena)
            if arena.failed:
                break
            for j in range(count):
                slot_of(table, keys[j])[0] = <int32_t>j + 1
        slot = slot_of(table, keys[i])
        if slot[0] == 0:
            keys[count], slot[0], count = keys[i], <int32_t>count + 1, count + 1
        numbers[i], i = slot[0] - 1, i + 1
    release(&arena)
    return -1 if arena.failed else count


def occupied(values, lows, double side, factors, Monitor monitor):
    """Each row's cube, numbered by their first rows, and the cubes' keys: coordinates @ factors."""
    cdef Py_ssize_t n = len(values), width = len(factors), count, i
    keys, cells = new_array(n, -1, NPY_INT64), new_array(n, -1, NPY_INT32)
    room = new_array(3, width, NPY_FLOAT64)
    cdef double* frame = doubles(room)
    cdef uint64_t* first_key = <uint64_t*>int64s(keys)
    cdef int32_t* numbers = int32s(cells)
    for i in range(width):
        frame[i], frame[width + i], frame[2 * width + i] = doubles(lows)[i], 1 / side, INFINITY
    bin_rows(values, frame, factors, keys, keys_task, monitor)
    with nogil:
        count = number_keys(first_key, n, numbers, &monitor.team)
    monitor.raise_if_stopped()
    if count < 0:
        raise MemoryError
    return cells, keys[:count].copy()


cdef inline void add_rows(
    const floating* values, Py_ssize_t n, Py_ssize_t width, const int32_t* cells, double rate,
    double* sums, int64_t* counts,
) noexcept nogil:
    cdef Py_ssize_t i, column
    cdef double value, gap
    cdef double* own
    for i in range(n):
        for column in range(width):
            own, value = sums + (cells[i] * width + column) * 5, values[i * width + column]
            if counts[cells[i]] == 0:
                own[0], own[1], own[2], own[3], own[4] = value, 0, 0, INFINITY, -INFINITY
            gap = (value - own[0]) * rate
            own[1], own[2] = own[1] + gap, own[2] + gap * gap
            own[3], own[4] = min(own[3], value), max(own[4], value)
        counts[cells[i]] += 1


cdef void finish_cells(
    const double* sums, const int64_t* counts, Py_ssize_t n_cells, Py_ssize_t width, double side,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t size = n_cells * width, cell, i
    cdef double gap, square
    for cell in range(n_cells):
        for i in range(cell * width, (cell + 1) * width):
            gap, square = sums[5 * i + 1] / counts[cell], sums[5 * i + 2] / counts[cell]
            out[i], out[size + i] = sums[5 * i] + side * gap, side * sqrt(
                max(square - gap * gap, 0)
            )
            out[2 * size + i], out[3 * size + i] = sums[5 * i + 3], sums[5 * i + 4]


def describe_cells(values, cells, double side, counts, out):
    """By cell and column: the means, standard deviations, least and largest values.

    `counts` starts at 0. All the arrays are contiguous.
    """
    cdef const void* start = address_of(values)
    cdef const int32_t* homes = <const int32_t*>address_of(cells)
    cdef int64_t* sizes = <int64_t*>address_of(counts)
    cdef double* found = <double*>address_of(out)
    cdef bint is_float32 = values.itemsize == 4
    cdef Py_ssize_t n = len(cells), n_cells = len(counts), width = values.shape[1]
    cdef Arena arena = Arena(NULL, False)
    cdef double* sums = <double*>allocate(&arena, n_cells * width, 5 * sizeof(double))
    if arena.failed:
        raise MemoryError
    with nogil:
        if is_float32:
            add_rows(<const float*>start, n, width, homes, 1 / side, sums, sizes)
        else:
            add_rows(<const double*>start, n, width, homes, 1 / side, sums, sizes)
        finish_cells(sums, sizes, n_cells, width, side, found)
    release(&arena)


ctypedef struct Counting:
    const uint64_t* sets
    Py_ssize_t n_words
    const int32_t* units
    Py_ssize_t n_units
    Py_ssize_t level
    int64_t* counts


cdef inline int64_t count_shared(
    const uint64_t* words, const uint64_t* others, Py_ssize_t n
) noexcept nogil:
    cdef vec total = splat(0)
    cdef Py_ssize_t i = 0
    while i < n:
        total = total + count_bits(
            as_bits(load_some(<const double*>words + i, n - i))
            & as_bits(load_some(<const double*>others + i, n - i))
        )
        i += LANES
    return <int64_t>wide_sum(total)


cdef void units_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Units that differ only in their last set follow each other, and share the rest's words.

    If most of those are 0, only the others are read from the last sets.
    """
    cdef Counting job = (<Counting*>context)[0]
    cdef Py_ssize_t start = task * TASK_UNITS, end = min(start + TASK_UNITS, job.n_units)
    cdef Py_ssize_t first = 0, n_words, n_kept = 0, unit, i, j
    cdef uint64_t[WORDS] shared
    cdef int32_t[WORDS] places
    cdef const int32_t* items
    cdef const uint64_t* words
    cdef bint is_new
    cdef int64_t count
    while first < job.n_words:
        n_words = min(job.n_words - first, <int>WORDS)
        for unit in range(start, end):
            items, is_new = job.units + unit * job.level, unit == start
            for j in range(0 if is_new else job.level - 1):
                is_new |= items[j] != items[j - job.level]
            if is_new:
                for i in range(n_words):
                    shared[i] = ~0ULL
                for j in range(job.level - 1):
                    words = job.sets + items[j] * job.n_words + first
                    for i in range(n_words):
                        shared[i] &= words[i]
                n_kept = 0
                for i in range(n_words):
                    places[n_kept] = <int32_t>i
                    n_kept += shared[i] != 0
            words, count = job.sets + items[job.level - 1] * job.n_words + first, 0
            if 4 * n_kept > n_words:
                count = count_shared(shared, words, n_words)
            else:
                for i in range(n_kept):
                    count += count_lanes(shared[places[i]] & words[places[i]])
            job.counts[unit] += count
        first += n_words


def count_units(
    const uint64_t[:, ::1] sets, const int32_t[:, ::1] units, int64_t[::1] counts, Monitor monitor
):
    """Add the number of rows that are in all of each unit's sets."""
    cdef Counting job = Counting(
        &sets[0, 0], sets.shape[1], &units[0, 0], units.shape[0], units.shape[1], &counts[0]
    )
    with nogil:
        run_tasks(&monitor.team, units_task, &job, ceil_div(job.n_units, TASK_UNITS))
    monitor.raise_if_stopped()
