from clusterx._kernels.entries cimport Dense, LinkRows, SpanRows
from clusterx._kernels.runtime cimport Arena, Team


cdef enum:
    SINGLE = -1  # beside the methods of merging/clusters.pxd

cdef SpanRows span
cdef LinkRows link_rows

cpdef bint suits_tree(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil
cpdef Py_ssize_t rows_to_hold(Py_ssize_t n, Py_ssize_t cache_bytes) noexcept nogil
cdef Dense in_float64(Dense rows, int exponent, Team* team, Arena* arena) noexcept nogil
cdef bint link_points(
    Dense rows, const double* weights, int method, int metric, Team* team, double* matrix
) noexcept nogil
