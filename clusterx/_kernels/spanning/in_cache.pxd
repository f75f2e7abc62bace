# Prim's method on the whole matrix of a few rows.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Team, allocate, count_steps, release
from clusterx._kernels.scanning cimport Nearest, Scan, nearest_of, new_scan, scan_next, set_in_line
from clusterx._kernels.square cimport Square, new_square
from clusterx._kernels.vector cimport LANES, ceil_div, if_less, load, splat, store, vec, vmin


cdef inline bint span_in_cache(const Pairs* pairs, Team* team, Edge* edges) noexcept nogil:
    """For finite float64 distances among two rows or more. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Square square = new_square(pairs, team, &arena)
    cdef double* keys = <double*>allocate(&arena, square.pitch, sizeof(double))
    cdef double* origins = <double*>allocate(&arena, square.pitch, sizeof(double))
    cdef Nearest joining = Nearest(0, 0)
    cdef const double* line
    cdef vec distance, key, origin
    cdef Scan scan
    cdef Py_ssize_t i, v
    for i in range(0 if arena.failed else square.pitch):
        keys[i], origins[i] = INFINITY, 0
    for i in range(0 if arena.failed or team.signals.stopped else square.n - 1):
        set_in_line(keys, joining.place, NAN)  # which stays
        line, origin = square.values + joining.place * square.pitch, splat(joining.place)
        scan = new_scan()
        for v in range(ceil_div(square.n, LANES)):
            distance, key = load(line + v * LANES), load(keys + v * LANES)
            store(origins + v * LANES, if_less(distance, key, origin, load(origins + v * LANES)))
            key = vmin(distance, key)
            store(keys + v * LANES, key)
            scan_next(&scan, key)
        joining = nearest_of(scan)
        edges[i] = Edge(joining.square, <int32_t>origins[joining.place], <int32_t>joining.place)
    count_steps(team, square.n - 1)
    release(&arena)
    return not arena.failed
