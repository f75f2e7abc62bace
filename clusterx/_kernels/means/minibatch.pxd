# Sculley's updates: each centre is the mean of all the rows that it has been nearest to.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.means.points cimport (
    Center, Row, Rows, Sum, note_length, row_at, sparse_distance, value_at, values_from, weight_of,
)
from clusterx._kernels.means.predict cimport copy_centers, predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, allocate_zeros, release, run_work, should_stop,
)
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
    Means* means
    int32_t* labels
    Center* centers  # for dense rows: copies, in whole vectors
    double* pulls  # and by centre, the sum of its rows' gaps from it
    double* gains  # by centre: their weight, or for sparse rows their inertia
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


cdef inline void draw_dense(Batch batch, Means* means) noexcept nogil:
    cdef Py_ssize_t width = batch.rows.width, j, column
    cdef double count
    cdef double* center
    cdef double* pull
    means.inertia = pull_dense(batch)
    for j in range(means.k):
        if batch.gains[j] > 0:
            center, pull = batch.centers[j].values, batch.pulls + j * batch.rows.padded
            count = means.counts[j] + batch.gains[j]
            means.counts[j], batch.gains[j] = count, 0
            for column in range(width):
                center[column], pull[column] = center[column] + pull[column] / count, 0
            memcpy(means.centers + j * width, center, width * sizeof(double))


cdef inline void sparse_task(void* context, Py_ssize_t j, Worker* worker) noexcept nogil:
    """A centre is far longer than its rows, so it is drawn in place while it is in cache."""
    cdef Batch batch = (<Batch*>context)[0]
    cdef Center center = Center(batch.means.centers + j * batch.rows.width, 1, Sum(0, 0), 0)
    cdef double gain = 0, inertia = 0, count, factor
    cdef Py_ssize_t i, cell
    cdef Row row
    note_length(&center, batch.rows)
    for i in range(batch.rows.n):
        if batch.labels[i] == j:
            row, gain = row_at(batch.rows, i, NULL), gain + weight_of(batch.rows, i)
            inertia += weight_of(batch.rows, i) * sparse_distance(&row, &center)
    batch.gains[j] = inertia
    if not gain > 0:
        return
    count = batch.means.counts[j] + gain
    factor, batch.means.counts[j] = batch.means.counts[j] / count, count
    for cell in range(batch.rows.width):
        center.values[cell] *= factor
    for i in range(batch.rows.n):
        if batch.labels[i] == j:
            row, factor = row_at(batch.rows, i, NULL), weight_of(batch.rows, i) / count
            for cell in range(row.n_values):
                center.values[row.indices[cell]] += factor * value_at(&row, cell)


cdef inline void draw_sparse(Batch batch, Means* means, Team* team) noexcept nogil:
    cdef Py_ssize_t j
    run_work(team, sparse_task, &batch, means.k, <double>means.k * batch.rows.width)
    means.inertia = 0
    for j in range(means.k):
        means.inertia += batch.gains[j]


cdef inline bint follow_batches(
    Rows rows, Py_ssize_t size, Means* means, Team* team
) noexcept nogil:
    """Over the rows of a subset, in its order. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Py_ssize_t n_copied = means.k if rows.offsets == NULL else 0
    cdef Screen screen
    cdef Batch batch = Batch(
        &screen.rows, means, <int32_t*>allocate(&arena, min(size, rows.n), sizeof(int32_t)),
        copy_centers(&rows, means.centers, n_copied, &arena),
        <double*>allocate_zeros(&arena, n_copied * rows.padded, sizeof(double)),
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
        if n_copied:
            draw_dense(batch, means)
        else:
            draw_sparse(batch, means, team)
        done += size
    release(&arena)
    return not arena.failed
