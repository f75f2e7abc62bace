"""The functions of clusterx.h. They check their arguments, and never take the GIL."""

from clusterx_api cimport (
    CX_API_VERSION, CX_BAD_ARGUMENT, CX_CHEBYSHEV, CX_EUCLIDEAN, CX_MEDIAN, CX_NO_MEMORY,
    CX_NOT_FINITE, CX_OK, CX_SINGULAR, CX_TOO_FEW_ROWS, CX_WARD, cx_api,
    cx_kmeans_options, cx_kmeans_outcome, cx_method, cx_metric, cx_mixture, cx_status, cx_table,
)
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t

from clusterx._kernels cimport linking
from clusterx._kernels.entries cimport (
    Dense, Expect, Expectation, Extent, FindExtent, FitPartition, LabelRows, Partition,
    StorePairs, power_of_two, taken,
)
from clusterx._kernels.merging.clusters cimport AVERAGE, CENTROID, COMPLETE, MEDIAN, WARD, WEIGHTED
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport MOST_THREADS, Arena, Signals, Team, allocate, release


cdef enum:
    MOST_ROWS = 1_000_000_000
    TOP_EXPONENT = 44  # of the largest value in k-means' scaled units

ctypedef struct Context:  # of one call
    Signals signals
    Team team
    Arena arena
    cx_status status

cdef cx_api functions
cdef FindExtent[2] find_extent  # by is_float32
cdef StorePairs store_pairs
cdef FitPartition fit_partition
cdef LabelRows label_rows
cdef Expect expect
cdef int[7] METHODS = [linking.SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN]

VERSION = CX_API_VERSION


cdef void begin(Context* call, int n_threads, bint has_good_arguments) noexcept nogil:
    """No thread of its team is Python's caller, so none polls."""
    call.signals = Signals(0, 0, 0, NULL, False)
    call.team, call.arena = Team(n_threads, False, &call.signals), Arena(NULL, False)
    has_good_arguments &= 1 <= n_threads <= MOST_THREADS
    call.status = CX_OK if has_good_arguments else CX_BAD_ARGUMENT


cdef bint goes_on(const Context* call) noexcept nogil:
    return call.status == CX_OK and not call.arena.failed


cdef cx_status end(Context* call) noexcept nogil:
    release(&call.arena)
    return CX_NO_MEMORY if call.arena.failed else call.status


cdef Dense checked(Context* call, cx_table table) noexcept nogil:
    cdef bint is_float32 = table.is_float32 != 0
    cdef Extent extent = Extent(0, 0, False)
    if not (
        table.values != NULL and 0 < table.n_rows <= MOST_ROWS and 0 < table.n_columns <= MOST_ROWS
    ):
        call.status = CX_BAD_ARGUMENT
    if goes_on(call):
        call.arena.failed = not find_extent[is_float32](
            table.values, table.n_rows * table.n_columns, &call.team, &extent
        )
        if extent.has_nan or extent.largest == INFINITY:
            call.status = CX_NOT_FINITE
    return Dense(table.values, table.n_rows, table.n_columns, is_float32, extent.largest)


cdef double* scaled_copy(Context* call, Dense numbers, double scale) noexcept nogil:
    cdef Py_ssize_t n = numbers.n * numbers.width if goes_on(call) else 0, i
    cdef double* copy = <double*>allocate(&call.arena, n, sizeof(double))
    for i in range(n if goes_on(call) else 0):
        copy[i] = (<const double*>numbers.values)[i] * scale
    return copy


cdef void set_units(
    Context* call, Dense rows, const double* centers, Partition* fit
) noexcept nogil:
    cdef Dense given
    fit.scale, fit.given = power_of_two(rows.largest, TOP_EXPONENT), NULL
    if centers != NULL:
        given = checked(call, cx_table(centers, fit.k, rows.width, False))
        fit.scale = power_of_two(max(rows.largest, given.largest), TOP_EXPONENT)
        fit.given = scaled_copy(call, given, fit.scale)


cdef const char* describe(cx_status status) noexcept nogil:
    if status == CX_BAD_ARGUMENT:
        return "an argument is NULL or out of range"
    if status == CX_NOT_FINITE:
        return "a value is NaN, infinite or too large"
    if status == CX_NO_MEMORY:
        return "memory ran out"
    if status == CX_TOO_FEW_ROWS:
        return "there are fewer distinct rows than clusters"
    if status == CX_SINGULAR:
        return "a covariance is not positive definite"
    if status == CX_OK:
        return "success"
    return "an unknown status"


cdef cx_status distances(
    cx_table x, cx_table y, cx_metric metric, void* out, int n_threads
) noexcept nogil:
    cdef bint are_alike = x.n_columns == y.n_columns and (not x.is_float32) == (not y.is_float32)
    cdef Context call
    cdef Pairs* pairs = NULL
    begin(&call, n_threads, are_alike and out != NULL and <unsigned>metric <= CX_CHEBYSHEV)
    cdef Dense rows = checked(&call, x), others = checked(&call, y)
    if goes_on(&call):
        pairs = linking.open_pairs(rows, others, metric, &call.team, &call.arena)
    if goes_on(&call):
        call.arena.failed = not store_pairs(
            pairs, out, rows.n * others.n, pairs.itemsize, False, False, &call.team
        )
    return end(&call)


cdef cx_status nearest_center(
    cx_table x, const double* centers, ptrdiff_t k, int32_t* labels, double* squares, int n_threads
) noexcept nogil:
    cdef Context call
    cdef Partition fit
    cdef Py_ssize_t i
    begin(&call, n_threads, centers != NULL and labels != NULL)
    cdef Dense rows = checked(&call, x)
    fit.k, fit.labels = k, labels
    set_units(&call, rows, centers, &fit)
    if goes_on(&call):
        call.arena.failed = not label_rows(rows, &fit, squares, &call.team)
        for i in range(rows.n if squares != NULL else 0):
            squares[i] = squares[i] / fit.scale / fit.scale
    return end(&call)


cdef double set_weights(
    Context* call, const double* weights, Py_ssize_t n, Partition* fit
) noexcept nogil:
    """Return their scale."""
    cdef Dense given = checked(call, cx_table(weights, n, 1, False))
    cdef double scale = power_of_two(given.largest, 0)
    cdef Py_ssize_t i
    fit.weights, fit.heaviest = scaled_copy(call, given, scale), given.largest * scale
    for i in range(n if goes_on(call) else 0):
        if not fit.weights[i] > 1e-200:
            call.status = CX_BAD_ARGUMENT
    return scale


cdef cx_status kmeans(
    cx_table x, ptrdiff_t k, const cx_kmeans_options* options, double* centers, int32_t* labels,
    cx_kmeans_outcome* outcome, int n_threads,
) noexcept nogil:
    cdef Context call
    cdef double weight_scale = 1
    cdef Py_ssize_t i
    if options == NULL or centers == NULL or labels == NULL or outcome == NULL:
        return CX_BAD_ARGUMENT
    begin(
        &call, n_threads,
        k > 0 and options.n_init > 0 and options.max_iter >= 0 and 0 <= options.tol < INFINITY
    )
    cdef Dense rows = checked(&call, x)
    cdef Partition fit = Partition(
        k, 1, NULL, NULL, 1, options.n_init, options.refine != 0, options.max_iter, options.tol,
        options.seed, centers, labels, 0, 0, False, rows.n if k > rows.n else 0,
    )
    set_units(&call, rows, options.init, &fit)
    if options.weights != NULL:
        weight_scale = set_weights(&call, options.weights, rows.n, &fit)
    if goes_on(&call) and not fit.n_distinct:
        call.arena.failed = not fit_partition(rows, &fit, &call.team)
    if goes_on(&call) and fit.n_distinct:
        call.status = CX_TOO_FEW_ROWS
    if goes_on(&call):
        for i in range(k * rows.width):
            centers[i] /= fit.scale
        outcome[0] = cx_kmeans_outcome(
            fit.inertia / fit.scale / fit.scale / weight_scale, <int>fit.n_iter, fit.converged
        )
    return end(&call)


cdef cx_status linkage(
    cx_table x, cx_method method, cx_metric metric, double* matrix, int n_threads
) noexcept nogil:
    cdef bint by_centers = method >= CX_WARD
    cdef bint are_known = <unsigned>method <= CX_MEDIAN and <unsigned>metric <= (
        CX_EUCLIDEAN if by_centers else CX_CHEBYSHEV
    )
    cdef Context call
    begin(&call, n_threads, are_known and matrix != NULL)
    cdef Dense rows = checked(&call, x)
    if goes_on(&call) and rows.largest > 1e140:
        call.status = CX_NOT_FINITE
    if goes_on(&call) and rows.n > 1:
        call.arena.failed = not linking.link_points(
            rows, 0, NULL, METHODS[<int>method], metric,
            linking.suits_cache(rows.n, rows.width, METHODS[<int>method]), &call.team, matrix,
        )
    return end(&call)


cdef cx_status e_step(
    cx_table x, cx_mixture mixture, void* posteriors, void* log_densities, double* loglik,
    int n_threads,
) noexcept nogil:
    cdef Context call
    cdef Expectation step = Expectation(
        mixture.k, mixture.proportions, mixture.means, mixture.covariances, posteriors,
        log_densities, 0, False,
    )
    cdef Py_ssize_t j
    begin(&call, n_threads, True)
    cdef Dense rows = checked(&call, x)
    rows.largest = max(
        rows.largest, checked(&call, cx_table(step.means, step.k, rows.width, False)).largest
    )
    checked(&call, cx_table(step.proportions, step.k, 1, False))
    if goes_on(&call):
        checked(&call, cx_table(step.covariances, step.k * rows.width, rows.width, False))
    for j in range(step.k if goes_on(&call) else 0):
        if not step.proportions[j] > 0:
            call.status = CX_BAD_ARGUMENT
    if goes_on(&call):
        call.arena.failed = not expect(rows, &step, &call.team)
        call.status = CX_SINGULAR if step.is_singular else CX_OK
    if loglik != NULL:
        loglik[0] = step.loglik
    return end(&call)


def table(load):
    """The capsule, from the loader of variants."""
    global store_pairs, fit_partition, label_rows, expect
    from clusterx._kernels.store import STORE_PAIRS

    for is_float32, itemsize in enumerate((8, 4)):
        find_extent[is_float32] = <FindExtent>taken(load("rows", itemsize).FIND_EXTENT)
    store_pairs = <StorePairs>taken(STORE_PAIRS)
    fit_partition = <FitPartition>taken(load("kmeans", 4).FIT_PARTITION)
    label_rows = <LabelRows>taken(load("kmeans", 4).LABEL_ROWS)
    expect = <Expect>taken(load("mixture", 8).EXPECT)
    functions.version, functions.describe = CX_API_VERSION, describe
    functions.distances, functions.nearest_center = distances, nearest_center
    functions.kmeans, functions.linkage, functions.e_step = kmeans, linkage, e_step
    return PyCapsule_New(&functions, "clusterx.api", NULL)
