"""Each row's nearest columns, by tiles."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.neighbors cimport Neighbors, find_neighbors
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.runtime cimport Arena, Monitor, release


def nearest_columns(source, int32_t[:, ::1] indices, double[:, ::1] distances, Monitor monitor):
    cdef const Pairs* pairs = pairs_of(source)
    cdef Arena arena = Arena(NULL, False)
    cdef Neighbors lists
    with nogil:
        lists = find_neighbors(pairs, indices.shape[1], False, &monitor.team, &arena)
        if not arena.failed:
            memcpy(&indices[0, 0], lists.indices, pairs.n_rows * lists.k * sizeof(int32_t))
            memcpy(&distances[0, 0], lists.distances, pairs.n_rows * lists.k * sizeof(double))
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError
