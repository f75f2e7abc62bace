"""Linkage from distances: the entry points. The design is in merging/__init__.pxd."""

from libc.string cimport memset

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.entries cimport Dense, offered
from clusterx._kernels.merging.clusters cimport Clusters, Method, method_named
from clusterx._kernels.merging.in_cache cimport merge_in_cache
from clusterx._kernels.merging.on_line cimport merge_on_line
from clusterx._kernels.merging.orders cimport begin_merging, finish_merging, write_merges
from clusterx._kernels.merging.row_state cimport Rows
from clusterx._kernels.merging.rows cimport open_rows
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.runtime cimport Call, Team


cdef bint link_rows(
    Pairs* pairs, const double* weights, int method, double unit, Py_ssize_t most_held, Team* team,
    double* matrix,
) noexcept nogil:
    """For finite float64 distances among two rows or more. Heights come out times `unit`."""
    cdef Rows rows
    memset(&rows, 0, sizeof(rows))
    rows.pairs, rows.unit = pairs, unit
    rows.clusters.method, rows.clusters.n = <Method>method, pairs.n_rows
    begin_merging(&rows.clusters, team)
    open_rows(&rows, weights, most_held)
    return finish_merging(&rows.clusters, NULL, matrix)


cdef bint link_in_cache(
    const Pairs* pairs, const double* weights, int method, double unit, bint of_points,
    Team* team, double* matrix,
) noexcept nogil:
    """The same for a few rows. `of_points`, the source has squares between points."""
    cdef Clusters clusters
    cdef bint sorts
    clusters.method, clusters.n = <Method>method, pairs.n_rows
    begin_merging(&clusters, team)
    sorts = merge_in_cache(&clusters, pairs, weights, unit, of_points)
    return write_merges(&clusters, sorts, matrix)


cdef bint link_on_line(
    Dense points, const double* weights, bint is_single, int method, Team* team, double* matrix
) noexcept nogil:
    return merge_on_line(
        <const double*>points.values, points.n, weights, is_single, <Method>method, team, matrix
    )


LINK_ROWS, LINK_IN_CACHE = offered(<void*>link_rows), offered(<void*>link_in_cache)
LINK_ON_LINE = offered(<void*>link_on_line)


cdef class RowCall(Call):
    """With `most_held` 0, the whole matrix is held."""

    cdef Pairs* pairs
    cdef const double* weights
    cdef int method
    cdef double unit
    cdef Py_ssize_t most_held
    cdef double[:, ::1] matrix
    cdef object inputs

    def __init__(self, source, weights, str method, double unit, Py_ssize_t most_held, matrix):
        self.inputs, self.most_held, self.matrix = (source, weights), most_held, matrix
        self.pairs, self.weights = pairs_of(source), <const double*>address_of(weights)
        self.method, self.unit = method_named(method), unit

    cdef bint run(self, Team* team) noexcept nogil:
        if self.most_held == 0:
            return link_in_cache(
                self.pairs, self.weights, self.method, self.unit, False, team, &self.matrix[0, 0]
            )
        return link_rows(
            self.pairs, self.weights, self.method, self.unit, self.most_held, team,
            &self.matrix[0, 0]
        )
