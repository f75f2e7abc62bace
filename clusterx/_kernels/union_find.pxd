# Disjoint sets, with union by size and path halving. A root holds minus its set's size.

from libc.stdint cimport int32_t
from libc.string cimport memset


cdef inline void reset_sets(int32_t* parents, Py_ssize_t n) noexcept nogil:
    memset(parents, 0xff, n * sizeof(int32_t))


cdef inline int32_t find_root(int32_t* parents, int32_t item) noexcept nogil:
    cdef int32_t parent = parents[item]
    while parent >= 0:
        if parents[parent] < 0:
            return parent
        parents[item] = parents[parent]
        item = parents[parent]
        parent = parents[item]
    return item


cdef inline int32_t unite(int32_t* parents, int32_t root, int32_t other_root) noexcept nogil:
    """Return the root of the union."""
    cdef int32_t kept = root if parents[root] <= parents[other_root] else other_root
    cdef int32_t dropped = root ^ other_root ^ kept
    parents[kept] += parents[dropped]
    parents[dropped] = kept
    return kept
