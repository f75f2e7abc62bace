from libc.stdint cimport int32_t


ctypedef struct Density:  # a DBSCAN problem, by row
    double eps
    double least  # weight within eps, of a core row
    const double* weights  # or NULL
    char* is_core
    int32_t* labels  # first any number below n for each cluster, or -1


cdef inline void number_by_first_row(
    int32_t* labels, Py_ssize_t n, int32_t* numbers
) noexcept nogil:
    cdef int32_t n_clusters = 0
    cdef Py_ssize_t row
    for row in range(n):
        numbers[row] = -1
    for row in range(n):
        if labels[row] >= 0:
            if numbers[labels[row]] < 0:
                numbers[labels[row]], n_clusters = n_clusters, n_clusters + 1
            labels[row] = numbers[labels[row]]
