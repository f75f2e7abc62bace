# A few narrow rows without weights: their whole matrix, and each row's neighbours as bits.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.reaching.density cimport Density
from clusterx._kernels.runtime cimport Arena, Team, count_steps, release
from clusterx._kernels.square cimport Square, new_square
from clusterx._kernels.vector cimport (
    LANES, ceil_div, count_lanes, first_lanes, less_mask, load, lowest_bit, splat,
)


cdef enum:
    WORDS = 2
    MOST_ROWS = 64 * WORDS
    CHEAP_PAIR = 16  # multiply-adds; dearer distances should be computed only once

ctypedef struct RowSet:
    uint64_t words[WORDS]


cdef inline bint suits_cache(const Pairs* pairs, Density density) noexcept nogil:
    return pairs.n_rows <= MOST_ROWS and pairs.pair_cost <= CHEAP_PAIR and density.weights == NULL


cdef inline Py_ssize_t find_near(
    const double* line, Py_ssize_t n, double eps, RowSet* near
) noexcept nogil:
    """Return how many there are."""
    cdef Py_ssize_t n_near = 0, v
    cdef uint64_t lanes, word
    cdef int w
    for w in range(WORDS):
        word = 0
        for v in range(ceil_div(max(min(n - 64 * w, 64), 0), LANES)):
            lanes = less_mask(splat(eps), load(line + 64 * w + v * LANES)) ^ first_lanes(LANES)
            word |= lanes << v * LANES
        near.words[w], n_near = word, n_near + count_lanes(word)
    return n_near


cdef inline void flood(
    const RowSet* near, RowSet* left, int32_t first, int32_t* labels, int32_t* stack
) noexcept nogil:
    """Take the cluster of a core row from those that are left."""
    cdef Py_ssize_t height = 1
    cdef uint64_t found
    cdef int32_t row
    cdef int w
    stack[0] = first
    left.words[first // 64] ^= 1ULL << first % 64
    while height:
        height, row = height - 1, stack[height - 1]
        labels[row] = first
        for w in range(WORDS):
            found = near[row].words[w] & left.words[w]
            left.words[w] ^= found
            while found:
                stack[height], height = 64 * w + lowest_bit(found), height + 1
                found &= found - 1


cdef inline int32_t nearest_of(const double* line, RowSet near, RowSet cores) noexcept nogil:
    """Or -1."""
    cdef double least = INFINITY
    cdef int32_t nearest = -1, row
    cdef uint64_t found
    cdef int w
    for w in range(WORDS):
        found = near.words[w] & cores.words[w]
        while found:
            row, found = 64 * w + lowest_bit(found), found & (found - 1)
            if line[row] < least:
                least, nearest = line[row], row
    return nearest


cdef inline void label_rows(Square square, Density density) noexcept nogil:
    cdef RowSet[MOST_ROWS] near
    cdef int32_t[MOST_ROWS] spare
    cdef RowSet cores, left
    cdef int32_t row, host
    for row in range(WORDS):
        cores.words[row] = 0
    for row in range(square.n):
        density.is_core[row] = density.least <= 1 + find_near(
            square.values + row * square.pitch, square.n, density.eps, near + row
        )
        cores.words[row // 64] |= <uint64_t>density.is_core[row] << row % 64
    left = cores
    for row in range(square.n):
        if left.words[row // 64] >> row % 64 & 1:
            flood(near, &left, row, density.labels, spare)
    for row in range(square.n):
        if not density.is_core[row]:
            host = nearest_of(square.values + row * square.pitch, near[row], cores)
            density.labels[row] = -1 if host < 0 else density.labels[host]
    number_by_first_row(density.labels, square.n, spare, square.n)


cdef inline bint dbscan_in_cache(const Pairs* pairs, Density density, Team* team) noexcept nogil:
    """Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Square square = new_square(pairs, team, &arena)
    if not (arena.failed or team.signals.stopped):
        label_rows(square, density)
        count_steps(team, square.n)
    release(&arena)
    return not arena.failed
