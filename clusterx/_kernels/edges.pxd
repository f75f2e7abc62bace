# Weighted edges between rows, and the hierarchy that they make.

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from clusterx._kernels.runtime cimport Arena, Team, allocate, release, should_stop
from clusterx._kernels.union_find cimport find_root, reset_sets, unite
from clusterx._kernels.vector cimport prefetch, round_up


cdef enum:
    MOST_DIGIT_BITS = 11
    EDGES_AHEAD = 16
    FEW_EDGES = 128

ctypedef struct Edge:
    double length  # not negative
    int32_t a
    int32_t b


cdef inline uint64_t digit_of(const Edge* edge, int shift, int n_bits) noexcept nogil:
    """Without the sign, so that -0 is 0."""
    return ((<const uint64_t*>edge)[0] << 1 >> 1 >> shift) & ((1ULL << n_bits) - 1)


cdef inline Edge* rank_edges(const Edge* edges, Edge* out, Py_ssize_t n) noexcept nogil:
    """A stable sort of a few, by counting the shorter ones, which compilers do in vectors."""
    cdef int64_t[FEW_EDGES] lengths
    cdef int32_t[FEW_EDGES] n_placed  # by rank
    cdef Py_ssize_t rank, i, j
    for i in range(round_up(n, 16)):
        lengths[i], n_placed[i] = <int64_t>digit_of(edges + i, 0, 63) if i < n else INT64_MAX, 0
    for i in range(n):
        rank = 0
        for j in range(round_up(n, 16)):
            rank += lengths[j] < lengths[i]
        out[rank + n_placed[rank]] = edges[i]
        n_placed[rank] += 1
    return out


cdef inline Edge* sort_edges(Edge* edges, Edge* spare, Py_ssize_t n, Team* team) noexcept nogil:
    """A stable radix sort by length. Return the one of the two arrays that holds the result."""
    cdef int n_bits = MOST_DIGIT_BITS if n > 1024 else 7, shift = 0
    cdef uint64_t digit
    cdef int32_t[1 << MOST_DIGIT_BITS] starts
    cdef int32_t total, count
    cdef Py_ssize_t i
    if n <= FEW_EDGES:
        return rank_edges(edges, spare, n)
    while shift < 63 and not should_stop(team):
        memset(starts, 0, sizeof(int32_t) << n_bits)
        for i in range(n):
            starts[digit_of(edges + i, shift, n_bits)] += 1
        if starts[digit_of(edges, shift, n_bits)] < n:
            total = 0
            for i in range(1 << n_bits):
                count = starts[i]
                starts[i] = total
                total += count
            for i in range(n):
                digit = digit_of(edges + i, shift, n_bits)
                spare[starts[digit]] = edges[i]
                starts[digit] += 1
            edges, spare = spare, edges
        shift += n_bits
    return edges


cdef inline bint write_hierarchy(
    Edge* edges, Py_ssize_t n_rows, bint sorts, Team* team, double* matrix
) noexcept nogil:
    """SciPy's linkage matrix from a spanning tree's edges. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* parents = <int32_t*>allocate(&arena, n_rows, sizeof(int32_t))
    cdef int32_t* nodes = <int32_t*>allocate(&arena, n_rows, sizeof(int32_t))  # by root
    cdef Py_ssize_t n_edges = n_rows - 1, i
    cdef const Edge* ahead
    cdef int32_t a, b, root
    if not arena.failed:
        if sorts and sort_edges(edges, <Edge*>matrix, n_edges, team) != edges:
            memcpy(edges, matrix, n_edges * sizeof(Edge))
        reset_sets(parents, n_rows)
        for i in range(n_rows):
            nodes[i] = <int32_t>i
        for i in range(n_edges):
            ahead = edges + min(i + EDGES_AHEAD, n_edges - 1)
            prefetch(parents + ahead.a)
            prefetch(parents + ahead.b)
            a, b = find_root(parents, edges[i].a), find_root(parents, edges[i].b)
            matrix[4 * i], matrix[4 * i + 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
            root = unite(parents, a, b)
            nodes[root] = <int32_t>(n_rows + i)
            matrix[4 * i + 2], matrix[4 * i + 3] = edges[i].length + 0.0, -parents[root]
            if i & 0x3ffff == 0x3ffff and should_stop(team):
                break
    release(&arena)
    return not arena.failed
