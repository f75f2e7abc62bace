# How a module that is compiled once calls the variant of another, without the GIL.
#
# A module offers such a function as a capsule. Its arguments hold no vectors, so their layout is
# the same at every level and precision. Those that return a flag give False if memory ran out.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Team


ctypedef struct Dense:  # finite rows
    const void* values
    Py_ssize_t n
    Py_ssize_t width
    bint is_float32
    double largest  # magnitude

ctypedef struct Extent:
    double least  # the least magnitude above 0
    double largest
    bint has_nan

ctypedef struct Partition:  # a k-means fit, with centres and weights in scaled units
    Py_ssize_t k
    double scale
    const double* given
    const double* weights
    double heaviest
    Py_ssize_t n_starts
    bint refines
    Py_ssize_t max_iter
    double tol
    uint64_t seed
    double* centers  # this and the rest are filled in
    int32_t* labels
    double inertia
    Py_ssize_t n_iter
    bint converged
    Py_ssize_t n_distinct  # if too few

ctypedef struct Expectation:
    Py_ssize_t k
    const double* proportions
    const double* means
    const double* covariances
    void* posteriors  # this and the rest are filled in
    void* log_densities
    double loglik
    bint is_singular

ctypedef bint (*FindExtent)(const void*, Py_ssize_t, Team*, Extent*) noexcept nogil
ctypedef bint (*ScaleRows)(Dense, bint, void*) noexcept nogil
ctypedef Pairs* (*OpenPairs)(Dense, Dense, const char*, Team*, Arena*) noexcept nogil
ctypedef bint (*StorePairs)(
    const Pairs*, void*, Py_ssize_t, Py_ssize_t, bint, bint, Team*
) noexcept nogil
ctypedef bint (*FindNearest)(
    const Pairs*, Py_ssize_t, bint, int32_t*, void*, Team*
) noexcept nogil
ctypedef bint (*FitPartition)(Dense, Partition*, Team*) noexcept nogil
ctypedef bint (*LabelRows)(Dense, Partition*, double*, Team*) noexcept nogil
ctypedef bint (*Expect)(Dense, Expectation*, Team*) noexcept nogil
ctypedef bint (*LinkCenters)(Dense, const double*, int, bint, Team*, double*) noexcept nogil
ctypedef bint (*LinkOnLine)(Dense, const double*, bint, int, Team*, double*) noexcept nogil
ctypedef bint (*LinkRows)(
    Pairs*, const double*, int, double, Py_ssize_t, Team*, double*
) noexcept nogil
ctypedef bint (*LinkInCache)(
    const Pairs*, const double*, int, double, bint, Team*, double*
) noexcept nogil
ctypedef bint (*SpanRows)(
    Pairs*, bint, Dense, int, const double*, Team*, void*, bint
) noexcept nogil


cdef inline object offered(void* function):
    return PyCapsule_New(function, "clusterx.entry", NULL)


cdef inline void* taken(object capsule) except NULL:
    return PyCapsule_GetPointer(capsule, "clusterx.entry")


cdef inline int exponent_of(double value) noexcept nogil:
    cdef int exponent
    frexp(value, &exponent)
    return exponent


cdef inline double power_of_two(double largest, int exponent) noexcept nogil:
    """What brings `largest` just under 2^exponent. Multiplying by it is exact."""
    return ldexp(1, min(exponent - exponent_of(largest), 1000))
