"""Linkage by centres: the Python entry point. The design is in merging/__init__.pxd."""

from libc.stdint cimport int32_t

from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.merging.center_search cimport Centers
from clusterx._kernels.merging.centers cimport open_centers
from clusterx._kernels.merging.clusters cimport Clusters, is_reducible, method_named
from clusterx._kernels.merging.orders cimport merge_all
from clusterx._kernels.runtime cimport Arena, Monitor, allocate, release


cdef bint link_centers(
    Centers* centers, const double* rows, const double* weights, double* matrix
) noexcept nogil:
    """Return False if memory ran out."""
    cdef Clusters* clusters = &centers.clusters
    cdef int32_t* slot_rows
    cdef Edge* edge
    cdef Py_ssize_t i
    clusters.arena = Arena(NULL, False)
    clusters.edges = <Edge*>allocate(&clusters.arena, clusters.n, sizeof(Edge))
    slot_rows = <int32_t*>allocate(&clusters.arena, clusters.n, sizeof(int32_t))
    open_centers(centers, rows, weights, slot_rows)
    if merge_all(clusters):
        for i in range(clusters.n - 1):
            edge = clusters.edges + i
            edge.a, edge.b = slot_rows[edge.a], slot_rows[edge.b]
        clusters.arena.failed = not write_hierarchy(
            clusters.edges, clusters.n, is_reducible(clusters.method), clusters.team, matrix
        )
    release(&clusters.arena)
    return not clusters.arena.failed


def link(
    const double[:, ::1] rows, const double[::1] weights, str method, bint has_boxes,
    double[:, ::1] matrix, Monitor monitor,
):
    """For two rows or more, whose largest magnitude is near 2^470, and weights up to about 1."""
    cdef const double* weight_values = NULL
    cdef Centers centers
    cdef bint succeeded
    if weights is not None:
        weight_values = &weights[0]
    centers.clusters.method, centers.clusters.team = method_named(method), &monitor.team
    centers.clusters.n, centers.width, centers.has_boxes = rows.shape[0], rows.shape[1], has_boxes
    with nogil:
        succeeded = link_centers(&centers, &rows[0, 0], weight_values, &matrix[0, 0])
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
