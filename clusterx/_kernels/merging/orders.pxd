# What comes before and after a space is opened.

from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.merging.chains cimport merge_by_chains
from clusterx._kernels.merging.closest cimport merge_by_closest
from clusterx._kernels.merging.clusters cimport Clusters, is_reducible, must_end
from clusterx._kernels.runtime cimport Arena, Team, allocate, release


cdef inline void begin_merging(Clusters* clusters, Team* team) noexcept nogil:
    clusters.team, clusters.arena = team, Arena(NULL, False)
    clusters.edges = <Edge*>allocate(&clusters.arena, clusters.n, sizeof(Edge))


cdef inline bint write_merges(Clusters* clusters, bint sorts, double* matrix) noexcept nogil:
    """And free the space. Return False if memory ran out."""
    if not must_end(clusters):
        clusters.arena.failed = not write_hierarchy(
            clusters.edges, clusters.n, sorts, clusters.team, matrix
        )
    release(&clusters.arena)
    return not clusters.arena.failed


cdef inline bint finish_merging(
    Clusters* clusters, const int32_t* slot_rows, double* matrix
) noexcept nogil:
    """In the order that suits the method. Return False if memory ran out."""
    cdef bint sorts = is_reducible(clusters.method)
    cdef Edge* edges = clusters.edges
    cdef Py_ssize_t i
    if sorts and not must_end(clusters):
        merge_by_chains(clusters)
    elif not must_end(clusters):
        merge_by_closest(clusters)
    for i in range(clusters.n - 1 if slot_rows != NULL and not must_end(clusters) else 0):
        edges[i].a, edges[i].b = slot_rows[edges[i].a], slot_rows[edges[i].b]
    return write_merges(clusters, sorts, matrix)
