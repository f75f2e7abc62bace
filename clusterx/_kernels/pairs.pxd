# A source of distance tiles, as its consumers see it.
#
# A source (dense rows in some metric, sparse rows) starts its own struct with a `Pairs`, and
# hands out its address in a capsule. A consumer calls `fill` once per tile, so any consumer works
# with any source, and neither is compiled again for the other.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New


ctypedef struct Span:
    Py_ssize_t start
    Py_ssize_t end

# Write the distances from `rows` to `columns`. out[i] has room for the i-th row of the tile.
# `columns` starts on a multiple of `column_step` and spans at most `tile_columns`.
ctypedef void (*Fill)(
    const void* source, Span rows, Span columns, void** out, void* scratch
) noexcept nogil

ctypedef struct Pairs:
    Fill fill
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Py_ssize_t itemsize  # of the distances
    Py_ssize_t column_step
    Py_ssize_t tile_columns  # as many as stay in cache
    Py_ssize_t scratch_bytes  # per thread
    double pair_cost  # in multiply-adds, roughly


cdef inline object wrap_pairs(Pairs* pairs):
    return PyCapsule_New(pairs, "clusterx.Pairs", NULL)


cdef inline const Pairs* pairs_of(object source) except NULL:
    """Valid for as long as `source` lives."""
    return <const Pairs*>PyCapsule_GetPointer(source.capsule(), "clusterx.Pairs")
