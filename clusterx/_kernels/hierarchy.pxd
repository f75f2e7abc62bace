# A linkage matrix. Its nodes are the n leaves, then the merges.

from libc.stdint cimport int32_t


ctypedef struct Merge:  # a row of the matrix
    double left
    double right
    double height
    double size


cdef inline const Merge* merges_of(const double[:, ::1] matrix) noexcept:
    if matrix.shape[0] == 0:
        return NULL
    return <const Merge*>&matrix[0, 0]


cdef inline int32_t size_of(const Merge* merges, Py_ssize_t n, double node) noexcept nogil:
    return 1 if node < n else <int32_t>merges[<Py_ssize_t>node - n].size
