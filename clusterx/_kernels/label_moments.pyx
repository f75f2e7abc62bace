"""Sums over the rows of each label, about a centre that is one of them plus an offset."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.runtime cimport Monitor, Worker, run_tasks, should_stop
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, load, load_first, round_up, splat, store, vec, wide_sum,
    widen_load_first,
)


ctypedef struct Sums:
    const char* values
    bint is_float32
    Py_ssize_t n
    Py_ssize_t width
    Py_ssize_t pitch
    Py_ssize_t k
    Py_ssize_t n_stripes
    double scale
    const int32_t* labels
    const double* anchors
    const double* offsets  # or NULL, to sum the gaps
    double* sums


cdef void stripe_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    cdef Sums job = (<Sums*>context)[0]
    cdef Py_ssize_t step = ceil_div(job.n, job.n_stripes), row, column, line
    cdef double* sums = job.sums + stripe * job.k * job.pitch
    cdef vec gap, squares
    cdef int n
    for row in range(stripe * step, min((stripe + 1) * step, job.n)):
        if row & 4095 == 4095 and should_stop(&worker.alone):
            return
        line, column, squares = job.labels[row] * job.pitch, 0, splat(0)
        if line < 0:
            continue
        while column < job.width:
            n = <int>min(job.width - column, <int>LANES)
            if job.is_float32:
                gap = widen_load_first(<const float*>job.values + row * job.width + column, n)
            else:
                gap = load_first(<const double*>job.values + row * job.width + column, n)
            gap = fmadd(gap, splat(job.scale), -load(job.anchors + line + column))
            if job.offsets != NULL:
                gap = gap - load(job.offsets + line + column)
                gap = gap * gap
                squares = squares + gap
            store(sums + line + column, load(sums + line + column) + gap)
            column += LANES
        sums[line + round_up(job.width, 8)] += 1 if job.offsets == NULL else sqrt(wide_sum(squares))


def sum_about(
    values, double scale, const int32_t[::1] labels, const double[:, ::1] anchors, offsets,
    double[:, :, ::1] sums, Monitor monitor,
):
    """By stripe and label. Without offsets: the gaps, and after padding to 8, the rows.

    With them: the squared gaps, and the distances. Rows labelled -1 are skipped.
    """
    cdef Sums job = Sums(
        <const char*>address_of(values), values.itemsize == 4, values.shape[0], values.shape[1],
        sums.shape[2], sums.shape[1], sums.shape[0], scale, &labels[0], &anchors[0, 0],
        <const double*>address_of(offsets), &sums[0, 0, 0],
    )
    with nogil:
        run_tasks(&monitor.team, stripe_task, &job, job.n_stripes)
    monitor.raise_if_stopped()
