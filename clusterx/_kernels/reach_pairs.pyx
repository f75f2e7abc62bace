"""Reachability distances, as a source on top of another."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from clusterx._kernels.pairs cimport Pairs, Span, pairs_of, wrap_pairs
from clusterx._kernels.runtime cimport Arena, Team, allocate, release
from clusterx._kernels.vector cimport LANES, if_less, load_some, splat, store_some, vec, vmax


ctypedef struct Source:
    Pairs pairs
    Pairs* inner
    const double* cores
    double* column_cores  # zeros, unless it is mutual
    bint is_mutual
    double limit


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    cdef const Source* source = <const Source*>context
    cdef const double* cores = source.column_cores + columns.start
    cdef Py_ssize_t n = columns.end - columns.start, done, i
    cdef vec own, reach, limit = splat(source.limit)
    cdef double* line
    source.inner.fill(source.inner, rows, n_rows, columns, out, scratch)
    for i in range(n_rows):
        line, own, done = <double*>out[i], splat(source.cores[rows[i]]), 0
        while done < n:
            reach = vmax(
                load_some(line + done, n - done), vmax(load_some(cores + done, n - done), own)
            )
            store_some(line + done, if_less(limit, reach, splat(INFINITY), reach), n - done)
            done += LANES


cdef void set_columns(Source* source, const int64_t* columns, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double core
    source.pairs.n_columns = n
    for i in range(n):
        core = source.cores[i if columns == NULL else columns[i]]
        source.column_cores[i] = core if source.is_mutual else 0


cdef void pick(void* context, const int64_t* columns, Py_ssize_t n, Team* team) noexcept nogil:
    cdef Source* source = <Source*>context
    source.inner.pick(source.inner, columns, n, team)
    set_columns(source, columns, n)


cdef class ReachPairs:
    """A float64 distance, raised to the row's core distance, and if mutual to the column's.

    Beyond `limit` it is infinite.
    """

    cdef Source source
    cdef Arena arena
    cdef object inputs

    def __init__(self, source, const double[::1] cores, bint is_mutual, double limit):
        cdef Pairs* inner = pairs_of(source)
        self.inputs = source, cores
        self.source = Source(
            inner[0], inner, &cores[0],
            <double*>allocate(&self.arena, inner.n_columns, sizeof(double)), is_mutual, limit,
        )
        if self.arena.failed:
            raise MemoryError
        self.source.pairs.fill, self.source.pairs.pick, self.source.pairs.square = fill, pick, NULL
        set_columns(&self.source, NULL, inner.n_columns)

    def __dealloc__(self):
        release(&self.arena)

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
