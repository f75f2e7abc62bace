# All the distances among a few rows, which stay in cache.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs, Span, fill_block, list_rows
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.vector cimport round_up


ctypedef struct Square:
    Py_ssize_t n
    Py_ssize_t pitch
    double* values  # infinite on the diagonal, and 0 past the end of a row
    double* penalties  # by column: 0, or infinite for one that is out of the search


cdef inline Square new_square(const Pairs* pairs, Arena* arena) noexcept nogil:
    """From a float64 source. Check the arena afterwards."""
    cdef Py_ssize_t n = pairs.n_rows, pitch = round_up(n, 8) | 8, row, column  # odd, in cache lines
    cdef Square square = Square(n, pitch, <double*>allocate(arena, (n + 1) * pitch, 8), NULL)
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
    square.penalties = square.values + n * pitch
    for row in range(n):
        square.values[row * pitch + row], square.penalties[row] = INFINITY, 0
    for column in range(n, round_up(n, 8)):
        square.penalties[column] = INFINITY
        for row in range(n):
            square.values[row * pitch + column] = 0
    return square
