# Sculley's updates: each row of a batch draws its centre by its share of all the centre has had.

from libc.stdint cimport int32_t

from clusterx._kernels.means.points cimport Row, Rows, row_at, value_at, weight_of
from clusterx._kernels.means.predict cimport predict_nearest
from clusterx._kernels.means.screen cimport Screen
from clusterx._kernels.runtime cimport Arena, Team, allocate, release, should_stop


ctypedef struct Means:
    Py_ssize_t k
    double* centers
    double* counts


cdef inline void draw_dense(
    const Rows* rows, const int32_t* labels, Means means, double* scratch
) noexcept nogil:
    cdef Py_ssize_t i, column
    cdef double* center
    cdef double rate
    cdef Row row
    for i in range(rows.n):
        row, center = row_at(rows, i, scratch), means.centers + labels[i] * rows.width
        means.counts[labels[i]] += weight_of(rows, i)
        rate = weight_of(rows, i) / means.counts[labels[i]]
        for column in range(rows.width):
            center[column] += rate * (value_at(&row, column) - center[column])


cdef inline void draw_sparse(
    const Rows* rows, const int32_t* labels, Means means, double* gains
) noexcept nogil:
    """The same means, with each centre's other columns shrunk once for the whole batch."""
    cdef Py_ssize_t i, cell
    cdef double rate
    cdef Row row
    for i in range(means.k):
        gains[i] = 0
    for i in range(rows.n):
        gains[labels[i]] += weight_of(rows, i)
    for i in range(means.k):
        if gains[i] > 0:
            rate = means.counts[i] / (means.counts[i] + gains[i])
            means.counts[i] += gains[i]
            for cell in range(i * rows.width, (i + 1) * rows.width):
                means.centers[cell] *= rate
    for i in range(rows.n):
        row, rate = row_at(rows, i, NULL), weight_of(rows, i) / means.counts[labels[i]]
        for cell in range(row.n_values):
            means.centers[labels[i] * rows.width + row.indices[cell]] += rate * value_at(&row, cell)


cdef inline bint follow_batches(Rows rows, Py_ssize_t size, Means means, Team* team) noexcept nogil:
    """Over the rows of a subset, in its order. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* labels = <int32_t*>allocate(&arena, min(size, rows.n), sizeof(int32_t))
    cdef double* scratch = <double*>allocate(&arena, max(rows.padded, means.k), sizeof(double))
    cdef Py_ssize_t done = 0
    cdef Screen screen
    while done < rows.n and not arena.failed:
        screen.rows = rows
        screen.rows.n, screen.rows.subset = min(size, rows.n - done), rows.subset + done
        if rows.weights != NULL:
            screen.rows.weights += done
        arena.failed = not predict_nearest(&screen, means.centers, means.k, team, labels)
        if arena.failed or should_stop(team):
            break
        if rows.offsets == NULL:
            draw_dense(&screen.rows, labels, means, scratch)
        else:
            draw_sparse(&screen.rows, labels, means, scratch)
        done += size
    release(&arena)
    return not arena.failed
