"""The mean and the scatter of each label's rows.

One pass sums about each label's first row. Where that lies so far out that digits were lost, or
distances are wanted, a second pass sums about the means.
"""

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset
from numpy cimport NPY_FLOAT64, import_array, ndarray

from clusterx._kernels.arrays cimport address_of, doubles, int32s
from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.plain cimport new_zeros
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, Worker, allocate, allocate_zeros, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, less_mask, load, load_cells, round_up, splat, store, store_some, vec,
    wide_sum,
)


cdef enum:
    MOST_STRIPES = 64
    STRIPE_VALUES = 1 << 15
    GAP = 32  # between two stripes' sums, which different threads write
    MOST_CANCELLED = 256  # times what is left of a sum of squares

ctypedef struct Sums:
    const void* values
    bint is_float32
    Py_ssize_t n
    Py_ssize_t width
    Py_ssize_t padded
    Py_ssize_t pitch  # by label: gaps, squares, and then the rows and their distances
    Py_ssize_t k
    Py_ssize_t n_stripes
    double scale
    const int32_t* labels
    bint is_second
    double* centers  # by label: the anchor row, and the mean's offset from it
    double* sums

import_array()


cdef inline vec cells_at(const Sums* job, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return load_cells(job.values, job.is_float32, row * job.width + column, job.width - column)


cdef void stripe_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    cdef Sums job = (<Sums*>context)[0]
    cdef Py_ssize_t step = ceil_div(job.n, job.n_stripes), padded = job.padded, row, column
    cdef Py_ssize_t row_bytes = job.width * (4 if job.is_float32 else 8)
    cdef double* sums = job.sums + stripe * (job.k * job.pitch + GAP)
    cdef const double* center
    cdef double* own
    cdef vec gap, squares
    memset(sums, 0, job.k * job.pitch * sizeof(double))
    for row in range(stripe * step, min((stripe + 1) * step, job.n)):
        if row & 4095 == 4095 and should_stop(&worker.alone):
            return
        fetch_ahead(<const char*>job.values + row * row_bytes, row_bytes)
        if job.labels[row] < 0:
            continue
        own, center = sums + job.labels[row] * job.pitch, job.centers + job.labels[row] * 2 * padded
        column, squares = 0, splat(0)
        while column < job.width:
            gap = fmadd(cells_at(&job, row, column), splat(job.scale), -load(center + column))
            if job.is_second:
                gap = gap - load(center + padded + column)
                squares = fmadd(gap, gap, squares)
            else:
                store(own + column, load(own + column) + gap)
            store(own + padded + column, fmadd(gap, gap, load(own + padded + column)))
            column += LANES
        own[2 * padded] += sqrt(wide_sum(squares)) if job.is_second else 1


cdef bint run_pass(Sums* job, Team* team) noexcept nogil:
    """It leaves the totals in the first stripe's place, unless the call has ended."""
    cdef Py_ssize_t n_sums = job.k * job.pitch, stripe, i
    run_tasks(team, stripe_task, job, job.n_stripes)
    if team.signals.stopped:
        return False
    for stripe in range(1, job.n_stripes):
        for i in range(n_sums):
            job.sums[i] += job.sums[stripe * (n_sums + GAP) + i]
    return True


cdef void set_anchors(Sums* job, char* is_found) noexcept nogil:
    cdef Py_ssize_t n_left = job.k, row = 0, v
    while n_left > 0 and row < job.n:
        if job.labels[row] >= 0 and not is_found[job.labels[row]]:
            is_found[job.labels[row]], n_left = True, n_left - 1
            for v in range(ceil_div(job.width, LANES)):
                store(
                    job.centers + job.labels[row] * 2 * job.padded + v * LANES,
                    cells_at(job, row, v * LANES) * splat(job.scale),
                )
        row += 1


cdef void find_moments(Sums* job, Team* team, double* out, double* distances) noexcept nogil:
    cdef Py_ssize_t width = job.width, padded = job.padded, n_cells = job.k * width, j, i
    cdef bint has_lost_digits = False
    cdef const double* own
    cdef double* center
    cdef vec unit = splat(1 / job.scale), offset, left
    if not run_pass(job, team):
        return
    for j in range(job.k):
        own, center = job.sums + j * job.pitch, job.centers + j * 2 * padded
        i = 0
        while i < width:
            offset = load(own + i) / splat(own[2 * padded])
            left = load(own + padded + i) - load(own + i) * offset
            has_lost_digits |= less_mask(splat(MOST_CANCELLED) * left, load(own + padded + i)) != 0
            store(center + padded + i, offset)
            store_some(out + j * width + i, (load(center + i) + offset) * unit, width - i)
            store_some(
                out + n_cells + j * width + i, (load(center + i) - load(job.centers + i)) + offset,
                width - i,
            )
            store_some(out + 2 * n_cells + j * width + i, left, width - i)
            i += LANES
    job.is_second = True
    if not ((has_lost_digits or distances != NULL) and run_pass(job, team)):
        return
    for j in range(job.k):
        own = job.sums + j * job.pitch
        for i in range(width if has_lost_digits else 0):
            out[2 * n_cells + j * width + i] = own[padded + i]
        if distances != NULL:
            distances[j] = own[2 * padded]


def moments_by_label(values, double scale, labels, out, distances, Monitor monitor):
    """By label and column: the mean; and times `scale`, the mean about the first label's first row
    and the squares about the mean. Unless `distances` is None, also the summed distances to it.

    Each label has a row. Rows labelled -1 are skipped.
    """
    cdef Py_ssize_t n = len(labels), k = out.shape[1], width = out.shape[2]
    cdef Py_ssize_t padded = round_up(width, 8)
    cdef double* found = doubles(out)
    cdef double* summed = <double*>address_of(distances)
    cdef Arena arena = Arena(NULL, False)
    cdef Sums job = Sums(
        address_of(values), values.itemsize == 4, n, width, padded, 2 * padded + 8, k,
        min(max(n // max(STRIPE_VALUES // padded, 64 * k), 1), <int>MOST_STRIPES), scale,
        int32s(labels), False, NULL, NULL,
    )
    cdef char* is_found = <char*>allocate_zeros(&arena, k, 1)
    job.centers = <double*>allocate_zeros(&arena, 2 * k * padded, sizeof(double))
    job.sums = <double*>allocate(&arena, job.n_stripes * (k * job.pitch + GAP), sizeof(double))
    if not arena.failed:
        with nogil:
            set_anchors(&job, is_found)
            find_moments(&job, &monitor.team, found, summed)
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError


def scatter_between(ndarray centers not None, weights):
    """The centres' weighted mean, and by column their weighted squares about it."""
    cdef Py_ssize_t k = centers.shape[0], width = centers.shape[1], j, i
    found = new_zeros(width, NPY_FLOAT64), new_zeros(width, NPY_FLOAT64)
    cdef const double* cells = doubles(centers)
    cdef const double* masses = doubles(weights)
    cdef double* mean = doubles(found[0])
    cdef double* squares = doubles(found[1])
    cdef double total = 0, weight, gap
    with nogil:
        for j in range(k):
            total += masses[j]
        for j in range(k):
            weight = masses[j] / total
            for i in range(width):
                mean[i] += weight * cells[j * width + i]
        for j in range(k):
            weight = masses[j]
            for i in range(width):
                gap = cells[j * width + i] - mean[i]
                squares[i] += weight * (gap * gap)
    return found
