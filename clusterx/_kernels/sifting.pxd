# Each of a few dense rows' nearest others, from their whole matrix, with rows across the lanes.
#
# A key is a distance whose last bits have given way to its column. Every key sinks through a row's
# k + 1 least so far, without a branch. A row in which two of those nearly tie is picked exactly.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels cimport metrics
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.neighbors cimport Neighbors
from clusterx._kernels.pairs cimport BAND_ROWS, Span, fill_block, list_rows
from clusterx._kernels.picking cimport FEW_NEIGHBORS, GROUPS, pad_line, pick_nearest
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.vector cimport (
    LANES, as_bits, as_vec, bits, ceil_div, first_lanes, less_mask, load, load_some, order_max,
    order_min, real, round_up, splat, splat_bits, store_some, vec, vsqrt, word,
)


cdef enum:
    MOST_SIFTED = BAND_ROWS  # rows
    COLUMN_BITS = 255
    NEAR_TIE = 512  # in last bits; farther apart, two squares have different roots
    MOST_KEYS = FEW_NEIGHBORS + 1

# How many keys stay in registers, as a compile-time switch.
ctypedef struct Shallow:
    char unused
ctypedef struct Middling:
    char unused
ctypedef struct Deep:
    char unused

ctypedef fused Depth:
    Shallow
    Middling
    Deep


cdef inline real beyond_all() noexcept nogil:
    """Finite, so that it stays a number with a column in its last bits."""
    return 3e38 if sizeof(real) == 4 else 1e308


cdef inline vec key_at(const real* values, bits number) noexcept nogil:
    return as_vec(as_bits(load(values)) & splat_bits(~<word>COLUMN_BITS) | number)


cdef inline void sink(vec* kept, int n_keys, vec key) noexcept nogil:
    cdef int i
    for i in range(n_keys - 1, 0, -1):
        kept[i] = order_min(kept[i], order_max(kept[i - 1], key))
    kept[0] = order_min(kept[0], key)


cdef inline void sift(
    Depth* depth, const real* column, Py_ssize_t n, Py_ssize_t pitch, vec* least
) noexcept nogil:
    """Keys come in pairs, and at most half of the least can be the larger of their pair."""
    cdef int n_keys = 3 if Depth is Shallow else 6 if Depth is Middling else <int>MOST_KEYS, i
    cdef bits number = splat_bits(0)
    cdef vec[MOST_KEYS] kept, larger
    cdef Py_ssize_t pair
    cdef vec key, other
    for i in range(n_keys):
        kept[i] = larger[i] = splat(INFINITY)
    for pair in range(n // 2):
        key = key_at(column + 2 * pair * pitch, number)
        other = key_at(column + (2 * pair + 1) * pitch, number + splat_bits(1))
        sink(kept, n_keys, order_min(key, other))
        sink(larger, n_keys // 2, order_max(key, other))
        number = number + splat_bits(2)
    if n % 2:
        sink(kept, n_keys, key_at(column + (n - 1) * pitch, number))
    for i in range(n_keys // 2):
        sink(kept, n_keys, larger[i])
    for i in range(n_keys):
        least[i] = kept[i]


cdef inline void take_roots(real* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(ceil_div(n, LANES)):
        store_some(
            values + v * LANES, vsqrt(load_some(values + v * LANES, n - v * LANES)), n - v * LANES
        )


cdef inline unsigned sift_rows(
    const real* square, Py_ssize_t n, Py_ssize_t pitch, Py_ssize_t first, Neighbors lists
) noexcept nogil:
    """For LANES rows. Return those whose order is in doubt."""
    cdef unsigned are_clear
    cdef Py_ssize_t k = lists.k, row, i
    cdef vec[MOST_KEYS] least
    cdef int32_t column
    if k < 3:
        sift(<Shallow*>NULL, square + first, n, pitch, least)
    elif k < 6:
        sift(<Middling*>NULL, square + first, n, pitch, least)
    else:
        sift(<Deep*>NULL, square + first, n, pitch, least)
    # A key of 0 is subnormal, which some libraries make the whole process read as 0.
    are_clear = less_mask(splat(1e-37 if sizeof(real) == 4 else 1e-307), least[0])
    for i in range(k):
        are_clear &= less_mask(as_vec(as_bits(least[i]) + splat_bits(NEAR_TIE)), least[i + 1])
    for row in range(first, min(first + LANES, n)):
        for i in range(k):
            column = (<const word*>(least + i))[row - first] & COLUMN_BITS
            lists.indices[row * k + i] = column
            lists.distances[row * k + i] = square[row * pitch + column]
    return ~are_clear & first_lanes(n - first)


cdef inline void sift_neighbors(Source source, Neighbors lists, Arena* arena) noexcept nogil:
    """For up to MOST_SIFTED rows that are safe to square, and up to FEW_NEIGHBORS."""
    cdef Py_ssize_t n = source.pairs.n_rows, pitch = round_up(n, LANES) + GROUPS, k = lists.k, row
    cdef bint defers_roots = source.is_euclidean and source.metric.finish == metrics.ROOT
    cdef real* square = <real*>allocate(arena, n * pitch, sizeof(real))
    cdef void* scratch = allocate(arena, source.pairs.scratch_bytes, 1)
    cdef unsigned[MOST_SIFTED] in_doubt
    cdef int64_t[MOST_SIFTED] rows
    if arena.failed:
        return
    if defers_roots:
        source.metric.finish = metrics.PLAIN
    list_rows(Span(0, n), rows)
    fill_block(&source.pairs, rows, n, Span(0, n), square, pitch, scratch)
    for row in range(n):
        pad_line(square + row * pitch, n)
        square[row * (pitch + 1)] = beyond_all()
    for row in range(ceil_div(n, LANES)):
        in_doubt[row] = sift_rows(square, n, pitch, row * LANES, lists)
    take_roots(lists.distances, n * k * defers_roots)
    for row in range(n):
        if in_doubt[row // LANES] >> row % LANES & 1:
            take_roots(square + row * pitch, n * defers_roots)
            pick_nearest(
                square + row * pitch, 1, n, k, lists.distances + row * k, lists.indices + row * k
            )
