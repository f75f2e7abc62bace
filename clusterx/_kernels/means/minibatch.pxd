# Sculley's updates: each centre is the mean of all the rows that it has been nearest to.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.means.points cimport (
    Center, Row, Rows, note_length, row_at, sparse_distance, value_at, values_from, weight_of,
)
from clusterx._kernels.means.predict cimport copy_centers, predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.runtime cimport Arena, Team, allocate, allocate_zeros, release, should_stop
from clusterx._kernels.vector cimport (
    WIDE_LANES, wide, wide_fmadd, wide_load, wide_splat, wide_store, wide_sum,
)


ctypedef struct Means:
    Py_ssize_t k
    double* centers
    double* counts
    double inertia  # of the last batch, before it drew the centres

ctypedef struct Batch:
    const Rows* rows
    int32_t* labels
    Center* centers  # copies, in whole vectors
    double* pulls  # by centre: the sum of its rows, or for dense ones of their gaps from it
    double* gains  # by centre: their weight
    double* scratch


cdef inline double pull_dense(Batch batch) noexcept nogil:
    cdef Rows rows = batch.rows[0]
    cdef wide total = wide_splat(0), squares, weight, gap
    cdef const double* center
    cdef double* pull
    cdef Py_ssize_t i, v
    cdef Row row
    for i in range(rows.n):
        row, weight = row_at(&rows, i, batch.scratch), wide_splat(weight_of(&rows, i))
        center = batch.centers[batch.labels[i]].values
        pull, squares = batch.pulls + batch.labels[i] * rows.padded, wide_splat(0)
        batch.gains[batch.labels[i]] += weight_of(&rows, i)
        for v in range(rows.padded // WIDE_LANES):
            gap = values_from(&row, v * WIDE_LANES) - wide_load(center + v * WIDE_LANES)
            squares = wide_fmadd(gap, gap, squares)
            wide_store(pull, wide_fmadd(gap, weight, wide_load(pull)))
            pull += WIDE_LANES
        total = wide_fmadd(squares, weight, total)
    return wide_sum(total)


cdef inline double pull_sparse(Batch batch) noexcept nogil:
    cdef double total = 0, weight
    cdef double* pull
    cdef Py_ssize_t i, cell
    cdef Row row
    for i in range(batch.rows.n):
        row, weight = row_at(batch.rows, i, NULL), weight_of(batch.rows, i)
        pull = batch.pulls + batch.labels[i] * batch.rows.padded
        batch.gains[batch.labels[i]] += weight
        total += weight * sparse_distance(&row, batch.centers + batch.labels[i])
        for cell in range(row.n_values):
            pull[row.indices[cell]] += weight * value_at(&row, cell)
    return total


cdef inline void draw_centers(Batch batch, Means* means) noexcept nogil:
    cdef Py_ssize_t width = batch.rows.width, j, column
    cdef bint is_dense = batch.rows.offsets == NULL
    cdef double kept, count
    cdef double* center
    cdef double* pull
    means.inertia = pull_dense(batch) if is_dense else pull_sparse(batch)
    for j in range(means.k):
        if batch.gains[j] > 0:
            center, pull = batch.centers[j].values, batch.pulls + j * batch.rows.padded
            count = means.counts[j] + batch.gains[j]
            kept = 1 if is_dense else means.counts[j] / count
            means.counts[j], batch.gains[j] = count, 0
            for column in range(width):
                center[column], pull[column] = kept * center[column] + pull[column] / count, 0
            note_length(batch.centers + j, batch.rows)
            memcpy(means.centers + j * width, center, width * sizeof(double))


cdef inline bint follow_batches(
    Rows rows, Py_ssize_t size, Means* means, Team* team
) noexcept nogil:
    """Over the rows of a subset, in its order. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Screen screen
    cdef Batch batch = Batch(
        &screen.rows, <int32_t*>allocate(&arena, min(size, rows.n), sizeof(int32_t)),
        copy_centers(&rows, means.centers, means.k, &arena),
        <double*>allocate_zeros(&arena, means.k * rows.padded, sizeof(double)),
        <double*>allocate_zeros(&arena, means.k, sizeof(double)),
        <double*>allocate(&arena, rows.padded, sizeof(double)),
    )
    cdef Py_ssize_t done = 0
    while done < rows.n and not arena.failed:
        screen.rows = rows
        screen.rows.n, screen.rows.subset = min(size, rows.n - done), rows.subset + done
        if rows.weights != NULL:
            screen.rows.weights += done
        arena.failed = not predict_nearest(&screen, means.centers, means.k, team, batch.labels)
        if arena.failed or should_stop(team):
            break
        draw_centers(batch, means)
        done += size
    release(&arena)
    return not arena.failed
