"""Linkage by centres: the entry point. The design is in merging/__init__.pxd."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from clusterx._kernels.entries cimport Dense, offered
from clusterx._kernels.merging.center_search cimport Centers
from clusterx._kernels.merging.centers cimport open_centers
from clusterx._kernels.merging.clusters cimport Method
from clusterx._kernels.merging.orders cimport begin_merging, finish_merging
from clusterx._kernels.runtime cimport Team, allocate


cdef bint link_centers(
    Dense rows, const double* weights, int method, bint has_boxes, Team* team, double* matrix
) noexcept nogil:
    """For two float64 rows or more, whose largest magnitude is near 2^470."""
    cdef Centers centers
    cdef int32_t* slot_rows
    memset(&centers, 0, sizeof(centers))
    centers.clusters.method, centers.clusters.n = <Method>method, rows.n
    centers.has_boxes, centers.width = has_boxes, rows.width
    begin_merging(&centers.clusters, team)
    slot_rows = <int32_t*>allocate(&centers.clusters.arena, rows.n, sizeof(int32_t))
    open_centers(&centers, <const double*>rows.values, weights, slot_rows)
    return finish_merging(&centers.clusters, slot_rows, matrix)


LINK_CENTERS = offered(<void*>link_centers)
