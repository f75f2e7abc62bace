# Disjoint sets, with union by size and path halving. A root holds minus its set's size.

from libc.stdint cimport int32_t
from libc.string cimport memset


cdef extern from "primitives.h" nogil:
    bint swap_if(int32_t* place, int32_t old, int32_t new)


cdef inline void reset_sets(int32_t* parents, Py_ssize_t n) noexcept nogil:
    memset(parents, 0xff, n * sizeof(int32_t))


cdef inline int32_t find_root(volatile int32_t* parents, int32_t item) noexcept nogil:
    """Safe among threads, since it only ever points an item at one of its ancestors."""
    cdef int32_t parent = parents[item], above
    while parent >= 0:
        above = parents[parent]
        if above < 0:
            return parent
        parents[item] = above
        item, parent = above, parents[above]
    return item


cdef inline int32_t unite(int32_t* parents, int32_t root, int32_t other_root) noexcept nogil:
    """Return the root of the union."""
    cdef int32_t kept = root if parents[root] <= parents[other_root] else other_root
    cdef int32_t dropped = root ^ other_root ^ kept
    parents[kept] += parents[dropped]
    parents[dropped] = kept
    return kept


cdef inline void unite_among_threads(int32_t* parents, int32_t item, int32_t other) noexcept nogil:
    """The lowest item becomes the root, whichever thread comes first. Sizes are not kept."""
    while True:
        item, other = find_root(parents, item), find_root(parents, other)
        if item == other or swap_if(parents + max(item, other), -1, min(item, other)):
            return
