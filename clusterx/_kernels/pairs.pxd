# A source of distance tiles, as its consumers see it.
#
# A source (dense rows in some metric, sparse rows, a matrix, a tree) starts its own struct with a
# `Pairs`, and hands out its address in a capsule. A consumer calls `fill` once per tile, so any
# consumer works with any source, and neither is compiled again for the other.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int64_t

from clusterx._kernels.runtime cimport Team


cdef enum:
    BLOCK_ROWS = 24
    BAND_ROWS = 8 * BLOCK_ROWS  # the most that `fill_block` takes
    STORE_COST = 12  # per distance, in multiply-adds
    BLOCK_STEP = 64  # a multiple of every source's `column_step`

ctypedef struct Span:
    Py_ssize_t start
    Py_ssize_t end

# Write the distances from the listed rows to `columns`. out[i] has room for the i-th row's.
# `columns` starts on a multiple of `column_step` and spans at most `tile_columns`.
ctypedef void (*Fill)(
    const void* source, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil

# From now on, column i is columns[i] of those that there were at first. The list is no longer than
# those, and must last; NULL lists the first n.
# A consumer that picks has the source to itself, and spends it.
ctypedef void (*Pick)(
    void* source, const int64_t* columns, Py_ssize_t n, Team* team
) noexcept nogil

ctypedef struct Pairs:
    Fill fill
    Pick pick  # NULL for a tree
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Py_ssize_t itemsize  # of the distances
    Py_ssize_t column_step
    Py_ssize_t tile_columns  # as many as stay in cache
    Py_ssize_t scratch_bytes  # per thread
    double pair_cost  # in multiply-adds, roughly
    const double* square  # all the distances but the diagonal, if they lie so in memory; or NULL
    Py_ssize_t square_pitch
    bint has_fault  # a source that watches for them has given a distance that is not finite


cdef inline Py_ssize_t row_offset(Py_ssize_t n, Py_ssize_t row) noexcept nogil:
    """Add a column to the right of the diagonal to get the condensed index."""
    return row * n - (row + 1) * (row + 2) // 2


cdef inline Py_ssize_t cached_columns(const Pairs* pairs) noexcept nogil:
    """For a block that many strips of rows meet in turn. A multiple of BLOCK_STEP."""
    return max(2 * pairs.tile_columns // BLOCK_STEP, 1) * BLOCK_STEP


cdef inline void list_rows(Span span, int64_t* rows) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(span.start, span.end):
        rows[row - span.start] = row


cdef inline void fill_block(
    const Pairs* pairs, const int64_t* rows, Py_ssize_t n_rows, Span columns, void* block,
    Py_ssize_t pitch, void* scratch,
) noexcept nogil:
    """Any number of columns, into lines that start `pitch` distances apart."""
    cdef void* lines[BAND_ROWS]
    cdef Span tile = Span(columns.start, columns.start)
    cdef Py_ssize_t i
    while tile.end < columns.end:
        tile = Span(tile.end, min(tile.end + pairs.tile_columns, columns.end))
        for i in range(n_rows):
            lines[i] = <char*>block + (i * pitch + tile.start - columns.start) * pairs.itemsize
        pairs.fill(pairs, rows, n_rows, tile, lines, scratch)


cdef inline object wrap_pairs(Pairs* pairs):
    return PyCapsule_New(pairs, "clusterx.Pairs", NULL)


cdef inline Pairs* pairs_of(object source) except NULL:
    """Valid for as long as `source` lives."""
    return <Pairs*>PyCapsule_GetPointer(source.capsule(), "clusterx.Pairs")
