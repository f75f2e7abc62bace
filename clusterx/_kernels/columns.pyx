"""Passes over a table's columns: their moments, and shifting and scaling them."""

from cython cimport floating
from libc.math cimport INFINITY

from clusterx._kernels.runtime cimport Monitor, Worker, run_tasks
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, load_some, splat, store_some, vec, vmax, vmin, widen_load_first,
)


cdef enum:
    CACHED_VALUES = 1 << 13
    N_MOMENTS = 4

ctypedef struct Columns:
    const void* values
    bint is_float32
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t block_rows
    const double* frame  # a value becomes value * frame[0] - frame[1], by column
    void* out


cdef inline vec framed(const Columns* job, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t n_left = job.width - column, cell = row * job.width + column
    cdef vec values
    if job.is_float32:
        values = widen_load_first(<float*>job.values + cell, <int>min(n_left, <int>LANES))
    else:
        values = load_some(<double*>job.values + cell, n_left)
    return (
        values * load_some(job.frame + column, n_left)
        - load_some(job.frame + job.width + column, n_left)
    )


cdef void moments_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Columns job = (<Columns*>context)[0]
    cdef double* out = <double*>job.out + block * N_MOMENTS * job.width
    cdef Py_ssize_t start = block * job.block_rows, end = min(start + job.block_rows, job.n_rows)
    cdef Py_ssize_t stop, column, row, i
    cdef vec least, largest, total, squares, value
    for column in range(job.width):
        out[column], out[job.width + column] = INFINITY, -INFINITY
        out[2 * job.width + column], out[3 * job.width + column] = 0, 0
    while start < end:
        stop = min(start + CACHED_VALUES // job.width + 8, end)
        for i in range(ceil_div(job.width, LANES)):
            column = i * LANES
            least, largest, total, squares = splat(INFINITY), splat(-INFINITY), splat(0), splat(0)
            for row in range(start, stop):
                value = framed(&job, row, column)
                least, largest = vmin(least, value), vmax(largest, value)
                total, squares = total + value, fmadd(value, value, squares)
            merge_moments(
                out + column, job.width, job.width - column, least, largest, total, squares
            )
        start = stop


cdef inline void merge_moments(
    double* out, Py_ssize_t width, Py_ssize_t n, vec least, vec largest, vec total, vec squares
) noexcept nogil:
    store_some(out, vmin(least, load_some(out, n)), n)
    store_some(out + width, vmax(largest, load_some(out + width, n)), n)
    store_some(out + 2 * width, total + load_some(out + 2 * width, n), n)
    store_some(out + 3 * width, squares + load_some(out + 3 * width, n), n)


def moments(
    const floating[:, ::1] values, const double[:, ::1] frame, double[:, :, ::1] out,
    Monitor monitor,
):
    """Per block of rows: the least, the largest, the sum and the sum of squares, in the frame."""
    cdef Columns job = Columns(
        &values[0, 0], floating is float, values.shape[0], values.shape[1],
        ceil_div(values.shape[0], out.shape[0]), &frame[0, 0], &out[0, 0, 0],
    )
    with nogil:
        run_tasks(&monitor.team, moments_task, &job, out.shape[0])
    monitor.raise_if_stopped()


cdef inline void rescale_rows(
    const Columns* job, const floating* values, floating* out, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t width = job.width, row, column
    cdef const double* frame = job.frame
    for row in range(start, min(start + job.block_rows, job.n_rows)):
        for column in range(width):
            out[row * width + column] = <floating>(
                (
                    values[row * width + column] * frame[column]
                    - frame[width + column] - frame[2 * width + column]
                ) / frame[3 * width + column]
            )


cdef void rescale_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Columns* job = <Columns*>context
    if job.is_float32:
        rescale_rows(job, <float*>job.values, <float*>job.out, block * job.block_rows)
    else:
        rescale_rows(job, <double*>job.values, <double*>job.out, block * job.block_rows)


def rescale(
    const floating[:, ::1] values, const double[:, ::1] frame, floating[:, ::1] out,
    Monitor monitor,
):
    """(value * frame[0] - frame[1] - frame[2]) / frame[3], by column."""
    cdef Columns job = Columns(
        &values[0, 0], floating is float, values.shape[0], values.shape[1],
        32 * CACHED_VALUES // values.shape[1] + 1, &frame[0, 0], &out[0, 0],
    )
    with nogil:
        run_tasks(&monitor.team, rescale_task, &job, ceil_div(job.n_rows, job.block_rows))
    monitor.raise_if_stopped()
