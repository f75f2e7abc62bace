"""Passes over a table's columns: their moments, and shifting and scaling them.

Narrow rows are read several to a line, so that they fill vectors.
"""

from cython cimport floating
from libc.math cimport INFINITY, fabs, sqrt
from numpy cimport NPY_FLOAT64, import_array

from clusterx._kernels.arrays cimport address_of, doubles
from clusterx._kernels.entries cimport power_of_two
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, Worker, allocate, allocate_zeros, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, load, load_cells, round_up, splat, store, store_some, vec, vmax, vmin,
)


cdef enum:
    CACHED_VALUES = 1 << 13
    TASK_VALUES = 1 << 16
    MOST_STRIPES = 64
    ANCHOR_SHARE = 32  # about the mean of one row in so many, sums lose at most that many roundings

cdef enum:
    LEAST
    LARGEST
    TOTAL
    SQUARES
    N_MOMENTS

cdef enum:  # a frame makes (value x unit - origin - rest) / spread
    UNIT
    ORIGIN
    REST
    SPREAD
    N_FACTORS

ctypedef struct Columns:
    const void* values
    bint is_float32
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t line  # values
    Py_ssize_t pitch
    Py_ssize_t task_lines
    double* frame  # along a line
    void* out

import_array()


cdef Columns columns_of(values):
    cdef Py_ssize_t width = values.shape[1]
    cdef Py_ssize_t line = width if width >= 32 else 8 * ceil_div(4, width) * width
    return Columns(
        address_of(values), values.itemsize == 4, len(values), width, line, round_up(line, 8), 0,
        NULL, NULL,
    )


cdef void lay_out(Columns* job, const double* frame, int n_factors, Arena* arena) noexcept nogil:
    cdef Py_ssize_t width = job.width, copy, column
    cdef double* place
    cdef int factor
    job.frame = <double*>allocate_zeros(arena, n_factors * job.pitch, sizeof(double))
    for factor in range(0 if arena.failed else n_factors):
        for copy in range(job.line // width):
            place = job.frame + factor * job.pitch + copy * width
            for column in range(width):
                place[column] = frame[factor * width + column]


cdef inline void add_lines(
    const Columns* job, Py_ssize_t start, Py_ssize_t end, Py_ssize_t place, double* out
) noexcept nogil:
    """For one vector of each."""
    cdef Py_ssize_t pitch = job.pitch, cell = start * job.line + place, _
    cdef int n = <int>min(job.line - place, <int>LANES)
    cdef vec unit = load(job.frame + place), origin = load(job.frame + pitch + place), value
    cdef vec least = load(out + LEAST * pitch), largest = load(out + LARGEST * pitch)
    cdef vec total = splat(0), squares = splat(0)
    for _ in range(start, end):
        value = load_cells(job.values, job.is_float32, cell, n) * unit - origin
        cell += job.line
        least, largest = vmin(least, value), vmax(largest, value)
        total, squares = total + value, fmadd(value, value, squares)
    store(out + LEAST * pitch, least)
    store(out + LARGEST * pitch, largest)
    store(out + TOTAL * pitch, total + load(out + TOTAL * pitch))
    store(out + SQUARES * pitch, squares + load(out + SQUARES * pitch))


cdef void clear_moments(double* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[LEAST * n + i], out[LARGEST * n + i] = INFINITY, -INFINITY
        out[TOTAL * n + i] = out[SQUARES * n + i] = 0


cdef void moments_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    cdef Columns job = (<Columns*>context)[0]
    cdef double* out = <double*>job.out + stripe * N_MOMENTS * job.pitch
    cdef Py_ssize_t start = stripe * job.task_lines, n_read = 0, stop, v
    cdef Py_ssize_t end = min(start + job.task_lines, job.n_rows * job.width // job.line)
    clear_moments(out, job.pitch)
    while start < end:
        stop = min(start + CACHED_VALUES // job.line + 8, end)
        for v in range(ceil_div(job.line, LANES)):
            add_lines(&job, start, stop, v * LANES, out + v * LANES)
        start, n_read = stop, n_read + 1
        if n_read % 64 == 0 and should_stop(&worker.alone):
            return


cdef inline void merge(
    double* out, Py_ssize_t width, double least, double largest, double total, double squares
) noexcept nogil:
    out[LEAST * width] = min(out[LEAST * width], least)
    out[LARGEST * width] = max(out[LARGEST * width], largest)
    out[TOTAL * width] += total
    out[SQUARES * width] += squares


cdef bint sum_columns(Columns job, const double* frame, Team* team, double* out) noexcept nogil:
    """The moments of value x unit - origin. Return False if memory ran out or the call ended."""
    cdef Py_ssize_t width = job.width, pitch = job.pitch, n_lines = job.n_rows * width // job.line
    cdef Py_ssize_t n_stripes, stripe, row, column
    cdef Arena arena = Arena(NULL, False)
    cdef const double* own
    cdef double value
    job.task_lines = max(TASK_VALUES // job.line, 64, ceil_div(n_lines, MOST_STRIPES))
    n_stripes = ceil_div(n_lines, job.task_lines)
    job.out = allocate(&arena, n_stripes * N_MOMENTS * pitch, sizeof(double))
    lay_out(&job, frame, 2, &arena)
    clear_moments(out, width)
    if not arena.failed:
        run_tasks(team, moments_task, &job, n_stripes)
    for stripe in range(0 if arena.failed or team.signals.stopped else n_stripes):
        for row in range(job.line // width):
            own = <double*>job.out + stripe * N_MOMENTS * pitch + row * width
            for column in range(width):
                merge(
                    out + column, width, own[column], own[pitch + column], own[2 * pitch + column],
                    own[3 * pitch + column],
                )
    for row in range(n_lines * job.line // width, job.n_rows):
        for column in range(width):
            if job.is_float32:
                value = (<const float*>job.values)[row * width + column]
            else:
                value = (<const double*>job.values)[row * width + column]
            value = value * frame[column] - frame[width + column]
            merge(out + column, width, value, value, value, value * value)
    release(&arena)
    return not (arena.failed or team.signals.stopped)


cdef int finish(bint succeeded, Monitor monitor) except -1:
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
    return 0


def moments(values, origins, Monitor monitor):
    """The least, the largest, the sum and the sum of squares of value - origin (or 0 for None)."""
    cdef Columns job = columns_of(values)
    frame = new_array(2, job.width, NPY_FLOAT64)
    found = new_array(N_MOMENTS, job.width, NPY_FLOAT64)
    cdef const double* starts = NULL if origins is None else doubles(origins)
    cdef double* factors = doubles(frame)
    cdef double* out = doubles(found)
    cdef Py_ssize_t i
    cdef bint succeeded
    with nogil:
        for i in range(job.width):
            factors[i], factors[job.width + i] = 1, 0 if starts == NULL else starts[i]
        succeeded = sum_columns(job, factors, &monitor.team, out)
    finish(succeeded, monitor)
    return found


cdef bint fit_frame(
    Columns job, bint by_range, bint is_extreme, Team* team, double* frame, double* found
) noexcept nogil:
    cdef Py_ssize_t width = job.width, n = job.n_rows, i
    cdef Columns first = job
    cdef double spread
    first.n_rows = n if by_range else min(n // ANCHOR_SHARE + 8, n)
    for i in range(width):
        frame[UNIT * width + i], frame[ORIGIN * width + i], frame[REST * width + i] = 1, 0, 0
    if is_extreme and not sum_columns(job, frame, team, found):
        return False
    for i in range(width if is_extreme else 0):
        spread = max(fabs(found[LEAST * width + i]), fabs(found[LARGEST * width + i]))
        frame[UNIT * width + i] = max(power_of_two(spread, 0), 2.0 ** -1000)
    if not sum_columns(first, frame, team, found):
        return False
    for i in range(width):  # in a constant column, this is exactly its value
        frame[ORIGIN * width + i] = found[LEAST * width + i] if by_range else min(
            max(found[TOTAL * width + i] / first.n_rows, found[LEAST * width + i]),
            found[LARGEST * width + i],
        )
    if not by_range and not sum_columns(job, frame, team, found):
        return False
    for i in range(width):
        spread = found[LARGEST * width + i] - found[LEAST * width + i]
        if not by_range:
            frame[REST * width + i] = found[TOTAL * width + i] / n
            spread = found[SQUARES * width + i] - found[TOTAL * width + i] * frame[REST * width + i]
            spread = sqrt(max(spread, 0) / max(n - 1, 1))
        frame[SPREAD * width + i] = spread if spread > 0 else frame[UNIT * width + i]
    return True


def find_frame(values, bint by_range, bint is_extreme, frame, Monitor monitor):
    """By range or by standard deviation. Extreme values get units that keep squares in range."""
    cdef Columns job = columns_of(values)
    cdef double* factors = <double*>address_of(frame)
    cdef Arena arena = Arena(NULL, False)
    cdef double* found = <double*>allocate(&arena, N_MOMENTS * job.width, sizeof(double))
    cdef bint succeeded
    with nogil:
        succeeded = not arena.failed and fit_frame(
            job, by_range, is_extreme, &monitor.team, factors, found
        )
    release(&arena)
    finish(succeeded, monitor)


cdef inline void rescale_cells(
    const floating* values, floating* out, int n, const double* frame, Py_ssize_t pitch
) noexcept nogil:
    cdef vec value = load_cells(values, sizeof(floating) == 4, 0, n)
    cdef int lane
    value = value * load(frame) - load(frame + pitch) - load(frame + 2 * pitch)
    value = value / load(frame + 3 * pitch)
    if floating is double:
        store_some(out, value, n)
    else:
        for lane in range(n):
            out[lane] = <float>(<double*>&value)[lane]


cdef inline void rescale_lines(
    Columns job, const floating* values, floating* out, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t end = min(start + job.task_lines * job.line, job.n_rows * job.width), n, i
    while start < end:
        n, i = min(end - start, job.line), 0
        while i + LANES <= n:
            rescale_cells(values + start + i, out + start + i, LANES, job.frame + i, job.pitch)
            i += LANES
        if i < n:
            rescale_cells(
                values + start + i, out + start + i, <int>(n - i), job.frame + i, job.pitch
            )
        start += n


cdef void rescale_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Columns job = (<Columns*>context)[0]
    cdef Py_ssize_t start = task * job.task_lines * job.line
    if job.is_float32:
        rescale_lines(job, <float*>job.values, <float*>job.out, start)
    else:
        rescale_lines(job, <double*>job.values, <double*>job.out, start)


def rescale(values, frame, out, Monitor monitor):
    cdef const double* factors = doubles(frame)
    cdef Columns job = columns_of(values)
    cdef Arena arena = Arena(NULL, False)
    # Threads that share a huge page would wait for each other to clear it.
    cdef Py_ssize_t task_values = TASK_VALUES * (4 if values.size > 16 * TASK_VALUES else 1)
    job.out, job.task_lines = <void*>address_of(out), task_values // job.line + 1
    with nogil:
        lay_out(&job, factors, N_FACTORS, &arena)
        if not arena.failed:
            run_tasks(
                &monitor.team, rescale_task, &job,
                ceil_div(job.n_rows * job.width, job.task_lines * job.line),
            )
    release(&arena)
    finish(not arena.failed, monitor)
