# A query's few nearest rows so far. A leaf's rows are merged in by counting those before each,
# which takes no branch that depends on the distances, as inserting them one by one does.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.tile cimport PANEL, PANEL_VECS, lanes_over, lanes_under
from clusterx._kernels.vector cimport (
    LANES, ceil_div, count_lanes, first_lane, if_less, load, lowest_bit, real, splat, spread_least,
    vec, vmin,
)


cdef enum:
    MOST_LISTED = 32  # with a leaf, a bit for each

ctypedef struct Shortlist:
    real distances[MOST_LISTED + PANEL]  # rising; those from the k-th on count for nothing
    int32_t indices[MOST_LISTED + PANEL]


cdef inline uint64_t few_least(const real* distances, Py_ssize_t count) noexcept nogil:
    """Lanes among which are the `count` least, and any that tie with those."""
    cdef vec left = splat(INFINITY), least = left
    cdef Py_ssize_t _
    cdef int v
    for v in range(PANEL_VECS):
        left = vmin(load(distances + v * LANES), left)
    for _ in range(count):
        least = spread_least(left)
        left = if_less(least, left, left, splat(INFINITY))
    return ~lanes_over(distances, first_lane(least))


cdef inline bint merge_leaf(
    const Shortlist* old, Py_ssize_t k, const real* distances, const int32_t* indices,
    uint64_t lanes, Shortlist* new,
) noexcept nogil:
    """Return False if some distances tie, and then `new` is of no use."""
    cdef uint64_t left = lanes, listed = (1ULL << k) - 1, free = ~0ULL, before, after, ties = 0
    cdef Py_ssize_t i
    cdef real distance
    cdef int lane, place
    while left:
        lane, left = lowest_bit(left), left & (left - 1)
        distance, before, after = distances[lane], 0, 0
        for i in range(ceil_div(k, PANEL)):
            before |= lanes_under(old.distances + i * PANEL, distance) << (i * PANEL)
            after |= lanes_over(old.distances + i * PANEL, distance) << (i * PANEL)
        place = count_lanes(before & listed) + count_lanes(lanes_under(distances, distance) & lanes)
        ties |= (listed & ~(before | after)) | (~free & 1ULL << place)
        new.distances[place], new.indices[place] = distance, indices[lane]
        free &= ~(1ULL << place)
    for i in range(k):
        place, free = lowest_bit(free), free & (free - 1)
        new.distances[place], new.indices[place] = old.distances[i], old.indices[i]
    return ties == 0
