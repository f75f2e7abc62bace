# Sculley's updates: each centre is the mean of all the rows that it has been nearest to.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.means.points cimport Center, Row, Rows, row_at, values_from, weight_of
from clusterx._kernels.means.predict cimport copy_centers, predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.runtime cimport Arena, Team, allocate, allocate_zeros, release, should_stop
from clusterx._kernels.vector cimport (
    WIDE_LANES, wide, wide_fmadd, wide_load, wide_splat, wide_store, wide_sum,
)


cdef enum:
    SHORT_ROW = 16

ctypedef struct Means:
    Py_ssize_t k
    double* centers
    double* counts
    double inertia  # of the last batch, before it drew the centres

ctypedef struct Batch:
    const Rows* rows
    Means* means
    int32_t* labels
    Center* centers  # copies, in whole vectors
    double* pulls  # and by centre, the sum of its rows' gaps from it
    double* gains  # and their weight
    Py_ssize_t odd_start  # of a second set of both, or 0: short rows would wait for each other's
    double* scratch


cdef inline double pull_dense(Batch batch) noexcept nogil:
    cdef Rows rows = batch.rows[0]
    cdef wide total = wide_splat(0), squares, weight, gap
    cdef const double* center
    cdef double* pull
    cdef Py_ssize_t place, i, v
    cdef Row row
    for i in range(rows.n):
        row, weight = row_at(&rows, i, batch.scratch), wide_splat(weight_of(&rows, i))
        center = batch.centers[batch.labels[i]].values
        place = batch.labels[i] + (i & 1) * batch.odd_start
        pull, squares = batch.pulls + place * rows.padded, wide_splat(0)
        batch.gains[place] += weight_of(&rows, i)
        for v in range(rows.padded // WIDE_LANES):
            gap = values_from(&row, v * WIDE_LANES) - wide_load(center + v * WIDE_LANES)
            squares = wide_fmadd(gap, gap, squares)
            wide_store(pull, wide_fmadd(gap, weight, wide_load(pull)))
            pull += WIDE_LANES
        total = wide_fmadd(squares, weight, total)
    return wide_sum(total)


cdef inline void fold_halves(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i], values[n + i] = values[i] + values[n + i], 0


cdef inline void draw_dense(Batch batch, Means* means) noexcept nogil:
    cdef Py_ssize_t width = batch.rows.width, j, column
    cdef double count
    cdef double* center
    cdef double* pull
    means.inertia = pull_dense(batch)
    fold_halves(batch.pulls, batch.odd_start * batch.rows.padded)
    fold_halves(batch.gains, batch.odd_start)
    for j in range(means.k):
        if batch.gains[j] > 0:
            center, pull = batch.centers[j].values, batch.pulls + j * batch.rows.padded
            count = means.counts[j] + batch.gains[j]
            means.counts[j], batch.gains[j] = count, 0
            for column in range(width):
                center[column], pull[column] = center[column] + pull[column] / count, 0
            memcpy(means.centers + j * width, center, width * sizeof(double))


cdef inline Rows batch_of(Rows rows, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    rows.n, rows.subset = min(size, rows.n - first), rows.subset + first
    if rows.weights != NULL:
        rows.weights += first
    return rows


cdef inline bint follow_batches(
    Rows rows, Py_ssize_t size, Means* means, Team* team
) noexcept nogil:
    """Over the dense rows of a subset, in its order. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Screen screen
    cdef Py_ssize_t odd_start = means.k * (rows.width <= SHORT_ROW and 16 * means.k <= size)
    cdef Batch batch = Batch(
        &screen.rows, means, <int32_t*>allocate(&arena, min(size, rows.n), sizeof(int32_t)),
        copy_centers(&rows, means.centers, means.k, &arena),
        <double*>allocate_zeros(&arena, (means.k + odd_start) * rows.padded, sizeof(double)),
        <double*>allocate_zeros(&arena, means.k + odd_start, sizeof(double)), odd_start,
        <double*>allocate(&arena, rows.padded, sizeof(double)),
    )
    cdef Py_ssize_t done = 0
    while done < rows.n and not arena.failed:
        screen.rows = batch_of(rows, done, size)
        arena.failed = not predict_nearest(&screen, means.centers, means.k, team, batch.labels)
        if arena.failed or should_stop(team):
            break
        draw_dense(batch, means)
        done += size
    release(&arena)
    return not arena.failed
