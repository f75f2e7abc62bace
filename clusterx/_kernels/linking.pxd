from clusterx._kernels.entries cimport Dense
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Team


cdef enum:
    SINGLE = -1  # beside the methods of merging/clusters.pxd

cpdef bint suits_cache(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil
cdef Pairs* open_pairs(Dense x, Dense y, int metric, Team* team, Arena* arena) noexcept nogil
cdef bint link_points(
    Dense rows, double least, const double* weights, int method, int metric, bint in_cache,
    Team* team, double* matrix,
) noexcept nogil
