"""Linkage by centres: the Python entry point. The design is in merging/__init__.pxd."""

from libc.stdint cimport int32_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.merging.center_search cimport Centers
from clusterx._kernels.merging.centers cimport open_centers
from clusterx._kernels.merging.clusters cimport Clusters, method_named
from clusterx._kernels.merging.orders cimport begin_merging, finish_merging
from clusterx._kernels.runtime cimport Call, Team, allocate


cdef class CenterCall(Call):
    """For two rows or more, whose largest magnitude is near 2^470, and weights up to about 1."""

    cdef Centers centers
    cdef const double[:, ::1] rows
    cdef const double* weights
    cdef double[:, ::1] matrix
    cdef object weights_array

    def __init__(self, rows, weights, str method, bint has_boxes, matrix):
        self.rows, self.weights_array, self.matrix = rows, weights, matrix
        self.weights = <const double*>address_of(weights)
        self.centers.clusters.method, self.centers.has_boxes = method_named(method), has_boxes
        self.centers.clusters.n, self.centers.width = rows.shape

    cdef bint run(self, Team* team) noexcept nogil:
        cdef Clusters* clusters = &self.centers.clusters
        cdef int32_t* slot_rows
        begin_merging(clusters, team)
        slot_rows = <int32_t*>allocate(&clusters.arena, clusters.n, sizeof(int32_t))
        open_centers(&self.centers, &self.rows[0, 0], self.weights, slot_rows)
        return finish_merging(clusters, slot_rows, &self.matrix[0, 0])
