# Prim's method on the whole matrix of a few rows.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Team, allocate, count_steps, release
from clusterx._kernels.scanning cimport Nearest, nearest_in_line
from clusterx._kernels.square cimport Square, new_square
from clusterx._kernels.vector cimport LANES, ceil_div, if_less, load, splat, store, vec, vmin


cdef inline bint span_in_cache(const Pairs* pairs, Team* team, Edge* edges) noexcept nogil:
    """For finite float64 distances among two rows or more. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Square square = new_square(pairs, &arena)
    cdef double* keys = <double*>allocate(&arena, square.pitch, sizeof(double))
    cdef double* origins = <double*>allocate(&arena, square.pitch, sizeof(double))
    cdef Nearest joining = Nearest(0, 0)
    cdef vec distance, key
    cdef Py_ssize_t i, v
    for i in range(0 if arena.failed else square.pitch):
        keys[i], origins[i] = INFINITY, 0
    for i in range(0 if arena.failed else square.n - 1):
        square.penalties[joining.place] = INFINITY
        for v in range(ceil_div(square.n, LANES)):
            distance = load(square.values + joining.place * square.pitch + v * LANES)
            key = load(keys + v * LANES)
            store(keys + v * LANES, vmin(distance, key))
            store(
                origins + v * LANES,
                if_less(distance, key, splat(joining.place), load(origins + v * LANES)),
            )
        joining = nearest_in_line(keys, square.penalties, square.n)
        edges[i] = Edge(joining.square, <int32_t>origins[joining.place], <int32_t>joining.place)
    count_steps(team, square.n - 1)
    release(&arena)
    return not arena.failed
