# The few nearest in short lines of distances, with no branch that depends on their order.
#
# A line is dealt into GROUPS. The k-th least of their least values is a limit that few more than k
# values are within, and those are ranked by counting.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.pairs cimport BLOCK_ROWS
from clusterx._kernels.scanning cimport Nearest, nearest_in_line
from clusterx._kernels.vector cimport (
    LANES, ceil_div, count_lanes, first_lanes, if_less, least_lane, less_mask, list_lanes, load,
    real, splat, store, vec, vmin,
)


cdef enum:
    GROUPS = 16
    GROUP_VECS = GROUPS // LANES
    FEW_NEIGHBORS = 12
    FEW_COLUMNS = 256
    FEW_PITCH = FEW_COLUMNS + GROUPS

ctypedef struct Finalists:
    Py_ssize_t n
    int32_t indices[FEW_PITCH]
    real distances[FEW_PITCH]


cdef inline void pad_line(real* line, Py_ssize_t n) noexcept nogil:
    cdef int v
    for v in range(GROUP_VECS):
        store(line + n + v * LANES, splat(INFINITY))


cdef inline real limit_of(const real* line, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    cdef vec[GROUP_VECS] least
    cdef real[GROUPS] each
    cdef vec limit = splat(INFINITY), n_above
    cdef Py_ssize_t i
    cdef int v
    for v in range(GROUP_VECS):
        least[v] = splat(INFINITY)
    for i in range(ceil_div(n, GROUPS)):
        for v in range(GROUP_VECS):
            least[v] = vmin(load(line + i * GROUPS + v * LANES), least[v])
    for v in range(GROUP_VECS):
        store(each + v * LANES, least[v])
    for v in range(GROUP_VECS):
        n_above = splat(0)
        for i in range(GROUPS):
            n_above = if_less(least[v], splat(each[i]), n_above + splat(1), n_above)
        limit = vmin(limit, if_less(splat(GROUPS - k), n_above, limit, least[v]))
    return least_lane(limit)


cdef inline void list_finalists(
    const real* line, Py_ssize_t n, real limit, Finalists* listed
) noexcept nogil:
    """NaN is listed too, as infinity."""
    cdef Py_ssize_t n_listed = 0, i
    for i in range(ceil_div(n, LANES)):
        n_listed += list_lanes(
            listed.indices + n_listed, <int32_t>(i * LANES),
            less_mask(splat(limit), load(line + i * LANES)) ^ first_lanes(LANES),
        )
    while listed.indices[n_listed - 1] >= n:
        n_listed -= 1
    for i in range(n_listed):
        listed.distances[i] = min(<real>INFINITY, line[listed.indices[i]])
    store(listed.distances + n_listed, splat(INFINITY))
    listed.n = n_listed


cdef inline void rank_finalists(
    const Finalists* listed, Py_ssize_t k, real* distances, int32_t* indices
) noexcept nogil:
    cdef real[FEW_PITCH] ranked
    cdef int32_t[FEW_PITCH] ranked_indices
    cdef int32_t[FEW_NEIGHBORS + 1] n_tied  # so far, by rank
    cdef Py_ssize_t rank, i, v
    for i in range(FEW_NEIGHBORS + 1):
        n_tied[i] = 0
    for i in range(listed.n):
        rank = 0
        for v in range(ceil_div(listed.n, LANES)):
            rank += count_lanes(
                less_mask(load(listed.distances + v * LANES), splat(listed.distances[i]))
            )
        rank = min(rank, k)
        ranked[rank + n_tied[rank]] = listed.distances[i]
        ranked_indices[rank + n_tied[rank]] = listed.indices[i]
        n_tied[rank] += 1
    for i in range(k):
        distances[i], indices[i] = ranked[i], ranked_indices[i]


cdef inline void pick_nearest(
    real* lines, Py_ssize_t n_lines, Py_ssize_t n, Py_ssize_t k, real* distances,
    int32_t* indices,
) noexcept nogil:
    """By (distance, index), from up to BLOCK_ROWS padded lines that lie FEW_PITCH apart."""
    cdef real[BLOCK_ROWS] limits
    cdef Finalists[2] listed  # a list is ranked a turn later, when its stores have landed
    cdef Nearest nearest
    cdef Py_ssize_t rank, i
    if k <= 2:
        for rank in range(k):
            for i in range(n_lines):
                nearest = nearest_in_line(lines + i * FEW_PITCH, n)
                distances[i * k + rank] = <real>nearest.square
                indices[i * k + rank] = <int32_t>nearest.place
                lines[i * FEW_PITCH + nearest.place] = INFINITY
        return
    for i in range(n_lines):
        limits[i] = limit_of(lines + i * FEW_PITCH, n, k)
    for i in range(n_lines + 1):
        if i < n_lines:
            list_finalists(lines + i * FEW_PITCH, n, limits[i], listed + i % 2)
        if i > 0:
            rank_finalists(listed + (i - 1) % 2, k, distances + (i - 1) * k, indices + (i - 1) * k)
