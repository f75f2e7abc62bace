"""Linkage by rows on demand: the Python entry point. The design is in merging/__init__.pxd."""

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.merging.clusters cimport method_named
from clusterx._kernels.merging.orders cimport begin_merging, finish_merging
from clusterx._kernels.merging.row_state cimport Rows
from clusterx._kernels.merging.rows cimport open_rows
from clusterx._kernels.pairs cimport pairs_of
from clusterx._kernels.runtime cimport Call, Team


cdef class RowCall(Call):
    """For finite float64 distances among two rows or more. Heights come out times `unit`."""

    cdef Rows rows
    cdef const double* weights
    cdef Py_ssize_t most_held
    cdef double[:, ::1] matrix
    cdef object inputs

    def __init__(self, source, weights, str method, double unit, Py_ssize_t most_held, matrix):
        self.inputs, self.most_held, self.matrix = (source, weights), most_held, matrix
        self.weights = <const double*>address_of(weights)
        self.rows.pairs, self.rows.unit = pairs_of(source), unit
        self.rows.clusters.method = method_named(method)
        self.rows.clusters.n = self.rows.pairs.n_rows

    cdef bint run(self, Team* team) noexcept nogil:
        begin_merging(&self.rows.clusters, team)
        open_rows(&self.rows, self.weights, self.most_held)
        return finish_merging(&self.rows.clusters, NULL, &self.matrix[0, 0])
