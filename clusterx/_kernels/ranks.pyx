"""Ranks among a few rows, by counting, which takes less time than sorting them."""

from libc.math cimport NAN

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.vector cimport LANES, ceil_div, if_less, load, real, splat, store, vec


cdef enum:
    MOST_ROWS = 256
    GROUP = 4  # vectors

most_rows = MOST_ROWS


cdef void rank_column(
    const real* values, Py_ssize_t n, Py_ssize_t pitch, real* out
) noexcept nogil:
    cdef real[MOST_ROWS] column, ranks
    cdef vec[GROUP] own, n_below, n_above
    cdef Py_ssize_t group, i
    cdef vec other
    cdef int v
    for i in range(ceil_div(n, GROUP * LANES) * GROUP * LANES):
        column[i] = values[i * pitch] if i < n else NAN
    for group in range(ceil_div(n, GROUP * LANES)):
        for v in range(GROUP):
            own[v] = load(column + (group * GROUP + v) * LANES)
            n_below[v] = n_above[v] = splat(0)
        for i in range(n):
            other = splat(column[i])
            for v in range(GROUP):
                n_below[v] = if_less(other, own[v], n_below[v] + splat(1), n_below[v])
                n_above[v] = if_less(own[v], other, n_above[v] + splat(1), n_above[v])
        for v in range(GROUP):
            store(
                ranks + (group * GROUP + v) * LANES,
                (n_below[v] - n_above[v] + splat(n + 1)) * splat(0.5),
            )
    for i in range(n):
        out[i * pitch] = ranks[i]


def rank_columns(values, out, Py_ssize_t start, Py_ssize_t end):
    """From 1, with the mean rank for ties. Both tables are contiguous, of up to `most_rows`."""
    cdef const real* cells = <const real*>address_of(values)
    cdef real* ranks = <real*>address_of(out)
    cdef Py_ssize_t n = len(values), width = values.shape[1], column
    with nogil:
        for column in range(start, min(end, width)):
            rank_column(cells + column, n, width, ranks + column)
