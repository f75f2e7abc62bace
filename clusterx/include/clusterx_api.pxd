# clusterx for Cython callers. clusterx.h, beside this file, has the comments.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint64_t


cdef extern from "clusterx.h":
    enum:
        CX_API_VERSION

    ctypedef enum cx_status:
        CX_OK
        CX_BAD_ARGUMENT
        CX_NOT_FINITE
        CX_NO_MEMORY
        CX_TOO_FEW_ROWS
        CX_SINGULAR

    ctypedef enum cx_metric:
        CX_EUCLIDEAN
        CX_SQEUCLIDEAN
        CX_MANHATTAN
        CX_CHEBYSHEV

    ctypedef enum cx_method:
        CX_SINGLE
        CX_COMPLETE
        CX_AVERAGE
        CX_WEIGHTED
        CX_WARD
        CX_CENTROID
        CX_MEDIAN

    ctypedef struct cx_table:
        const void* values
        ptrdiff_t n_rows
        ptrdiff_t n_columns
        bint is_float32

    ctypedef struct cx_kmeans_options:
        const double* init
        const double* weights
        int n_init
        bint refine
        int max_iter
        double tol
        uint64_t seed

    ctypedef struct cx_kmeans_outcome:
        double inertia
        int n_iter
        bint converged

    ctypedef struct cx_mixture:
        const double* proportions
        const double* means
        const double* covariances
        ptrdiff_t k

    ctypedef struct cx_api:
        int version
        const char* (*describe)(cx_status status) noexcept nogil
        cx_status (*distances)(
            cx_table x, cx_table y, cx_metric metric, void* out, int n_threads
        ) noexcept nogil
        cx_status (*nearest_center)(
            cx_table x, const double* centers, ptrdiff_t k, int32_t* labels, double* squares,
            int n_threads,
        ) noexcept nogil
        cx_status (*kmeans)(
            cx_table x, ptrdiff_t k, const cx_kmeans_options* options, double* centers,
            int32_t* labels, cx_kmeans_outcome* outcome, int n_threads,
        ) noexcept nogil
        cx_status (*linkage)(
            cx_table x, cx_method method, cx_metric metric, double* matrix, int n_threads
        ) noexcept nogil
        cx_status (*e_step)(
            cx_table x, cx_mixture mixture, void* posteriors, void* log_densities, double* loglik,
            int n_threads,
        ) noexcept nogil

    const cx_api* cx_import() except NULL
