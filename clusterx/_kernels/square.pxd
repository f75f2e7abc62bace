# All the distances among a few rows, which stay in cache.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs, Span, fill_block, list_rows
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.vector cimport LANES, round_up, splat, store_some


ctypedef struct Square:
    Py_ssize_t n
    Py_ssize_t pitch
    double* values  # infinite on the diagonal, and past the end of a row


cdef inline Square new_square(const Pairs* pairs, Arena* arena) noexcept nogil:
    """From a float64 source. Check the arena afterwards."""
    cdef Py_ssize_t n = pairs.n_rows, pitch = round_up(n, 8) | 8, row  # odd, in cache lines
    cdef Square square = Square(n, pitch, <double*>allocate(arena, n * pitch, 8))
    cdef void* scratch = allocate(arena, pairs.scratch_bytes, 1)
    cdef int64_t[BLOCK_ROWS] listed
    cdef Span rows = Span(0, 0)
    if arena.failed:
        return square
    while rows.end < n:
        rows = Span(rows.end, min(rows.end + BLOCK_ROWS, n))
        list_rows(rows, listed)
        fill_block(
            pairs, listed, rows.end - rows.start, Span(0, n), square.values + rows.start * pitch,
            pitch, scratch,
        )
    for row in range(n):
        square.values[row * pitch + row] = INFINITY
        store_some(square.values + row * pitch + n, splat(INFINITY), -n & (LANES - 1))
    return square
