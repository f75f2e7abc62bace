"""Linkage of points in a plain metric, from the rows to the matrix in one call."""

from libc.math cimport ldexp, log2, sqrt
from numpy cimport NPY_FLOAT64, PyArray_DATA, import_array, ndarray

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.entries cimport (
    Dense, Extent, FindExtent, LinkCenters, LinkInCache, LinkOnLine, LinkRows, OpenPairs, SpanRows,
    exponent_of, taken,
)
from clusterx._kernels.merging.clusters cimport RMS, WARD, method_named
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.plain cimport (
    Alone, View, begin_alone, in_order, is_finite, is_thread_count, new_array, new_result, view_of,
)
from clusterx._kernels.runtime cimport Arena, Call, Team, allocate, release, should_stop


cdef enum:  # in the order of clusterx.h
    EUCLIDEAN
    SQEUCLIDEAN
    MANHATTAN
    CHEBYSHEV
    SAFE_EUCLIDEAN  # of values that are safe to square

cdef enum:
    CELL_EXPONENT = 470  # of 2: squares of such values can be summed, and small ones survive
    BLOCK_VALUES = 1 << 16
    FEW_ROWS = 200
    DEFAULT_CACHE_ROWS = 3072
    LEAST_CACHE_ROWS = 8

cdef Py_ssize_t DEFAULT_CACHE_BYTES = 4_000_000_000
cdef SpanRows span
cdef LinkRows link_rows
cdef LinkInCache link_in_cache
cdef LinkOnLine link_on_line
cdef LinkCenters link_by_boxes, link_by_tiles
cdef OpenPairs[2] open_dense  # by is_float32
cdef FindExtent[2] find_extent
cdef const char* recipes[2][5]  # and by metric
cdef list packed_recipes = []
cdef dict numbers = {}  # of the methods

METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev")

import_array()


def connect(load, recipes_for, methods):
    """Call this first, with the loader of variants and the metrics' recipes by itemsize."""
    global span, link_rows, link_in_cache, link_on_line, link_by_boxes, link_by_tiles
    for is_float32, itemsize in enumerate((8, 4)):
        open_dense[is_float32] = <OpenPairs>taken(load("dense_pairs", itemsize).OPEN_PAIRS)
        find_extent[is_float32] = <FindExtent>taken(load("rows", itemsize).FIND_EXTENT)
        for metric, recipe in enumerate(
            map(load("dense_pairs", itemsize).packed, recipes_for(itemsize))
        ):
            packed_recipes.append(recipe)
            recipes[is_float32][metric] = recipe
    link_in_cache = <LinkInCache>taken(load("row_linkage", 8).LINK_IN_CACHE)
    link_on_line = <LinkOnLine>taken(load("row_linkage", 8).LINK_ON_LINE)
    span = <SpanRows>taken(load("spanning_tree", 8).SPAN)
    link_rows = <LinkRows>taken(load("row_linkage", 8).LINK_ROWS)
    link_by_boxes = <LinkCenters>taken(load("center_linkage", 8).LINK_CENTERS)
    link_by_tiles = <LinkCenters>taken(load("center_linkage", 4).LINK_CENTERS)
    numbers.update({method: method_number(method) for method in methods})


cpdef int method_number(str method):
    return SINGLE if method == "single" else method_named(method)


cpdef bint suits_line(Py_ssize_t width, int metric) noexcept nogil:
    return width == 1 and metric != SQEUCLIDEAN


cpdef bint suits_tree(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil:
    """A k-d tree prunes once there are enough rows to split each column a few times.

    The offsets are measured: the lower one is, the faster that method's search by tiles.
    """
    return width <= 0.7 * log2(n) + (2.5 if method == SINGLE else -3 if method == WARD else -1)


cpdef bint suits_cache(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil:
    """Whether the whole matrix is the quickest way. `width` is 0 unless a tree could be used."""
    cdef bint has_tree = width > 0 and (method == SINGLE or method >= WARD)
    return n <= (
        256 if has_tree and suits_tree(n, width, method) else 1000 if method == SINGLE else 800
    )


cpdef bint suits_matrix(Py_ssize_t n, Py_ssize_t width, Py_ssize_t itemsize) noexcept nogil:
    """Distances are read more than once, so wide rows' are stored if that takes no more memory."""
    return width >= 64 and 8.0 * n * n <= max(<double>n * width * itemsize, 1 << 21)


cpdef bint is_ordinary(double least, double largest) noexcept nogil:
    """Whether values of these magnitudes above 0 are safe to square."""
    return 1e-100 < least and largest < 1e100 and largest < 1e100 * least


cpdef Py_ssize_t rows_to_hold(Py_ssize_t n, Py_ssize_t cache_bytes) noexcept nogil:
    """Of distances, for linkage by rows. Negative bytes stand for the default."""
    if cache_bytes < 0:
        cache_bytes = min(DEFAULT_CACHE_BYTES, 8 * n * DEFAULT_CACHE_ROWS)
    return max(min(cache_bytes // (8 * n), n), <Py_ssize_t>LEAST_CACHE_ROWS)


cdef Dense in_float64(Dense rows, int exponent, Team* team, Arena* arena) noexcept nogil:
    """Times 2^exponent. Check the arena and the team afterwards."""
    cdef Py_ssize_t n_values = rows.n * rows.width, done = 0, i
    cdef double first = ldexp(1, min(exponent, 1000)), second = ldexp(1, max(exponent - 1000, 0))
    cdef double* values
    if exponent == 0 and not rows.is_float32:
        return rows
    values = <double*>allocate(arena, n_values, sizeof(double))
    while done < n_values and not arena.failed and not (done and should_stop(team)):
        if rows.is_float32:
            for i in range(done, min(done + BLOCK_VALUES, n_values)):
                values[i] = (<const float*>rows.values)[i] * first * second
        else:
            for i in range(done, min(done + BLOCK_VALUES, n_values)):
                values[i] = (<const double*>rows.values)[i] * first * second
        done += BLOCK_VALUES
    return Dense(values, rows.n, rows.width, False, ldexp(rows.largest, exponent))


cdef Pairs* open_pairs(Dense x, Dense y, int metric, Team* team, Arena* arena) noexcept nogil:
    return open_dense[x.is_float32](x, y, recipes[x.is_float32][metric], team, arena)


cdef bint link_pairs(
    Dense points, const double* weights, int method, int metric, bint in_cache, Team* team,
    double* matrix,
) noexcept nogil:
    cdef Arena arena = Arena(NULL, False)
    cdef Pairs* pairs = open_pairs(points, points, metric, team, &arena)
    cdef bint has_memory
    if arena.failed or team.signals.stopped:
        has_memory = not arena.failed
    elif method == SINGLE:
        has_memory = span(pairs, in_cache, points, 0, NULL, team, matrix, True)
    elif in_cache:
        has_memory = link_in_cache(pairs, weights, method, 1, method >= WARD, team, matrix)
    else:
        has_memory = link_rows(pairs, weights, method, 1, rows_to_hold(points.n, -1), team, matrix)
    release(&arena)
    return has_memory


cdef bint link_points(
    Dense rows, double least, const double* weights, int method, int metric, bint in_cache,
    Team* team, double* matrix,
) noexcept nogil:
    """For two rows or more, weights up to about 1, and any method but RMS.

    `least` is the least magnitude above 0, or 0 if that is not known.
    """
    cdef bint is_safe = in_cache and weights == NULL and is_ordinary(least, rows.largest)
    cdef bint by_tree = not in_cache and suits_tree(rows.n, rows.width, method), has_memory
    cdef bint on_line = suits_line(rows.width, metric)
    cdef bint is_plain = on_line or (
        method < WARD and not (method == SINGLE and (by_tree or in_cache))
    )
    cdef bint in_squares = metric == EUCLIDEAN and not is_plain
    cdef bint may_vanish = metric == SQEUCLIDEAN and rows.largest < 1e-150
    cdef bint is_scaled = may_vanish or not (is_plain or is_safe) and (
        metric <= SQEUCLIDEAN or rows.largest > 1e300
    )
    cdef int plain_metric = SAFE_EUCLIDEAN if is_safe and metric == EUCLIDEAN else metric
    cdef int pair_metric = SQEUCLIDEAN if in_squares else plain_metric
    cdef int exponent = is_scaled * (CELL_EXPONENT - exponent_of(rows.largest))
    cdef Arena arena = Arena(NULL, False)
    cdef Dense points = in_float64(rows, exponent, team, &arena)
    cdef Py_ssize_t i
    if arena.failed or team.signals.stopped:
        has_memory = not arena.failed
    elif on_line:
        has_memory = link_on_line(points, weights, method == SINGLE, method, team, matrix)
    elif method == SINGLE and by_tree:
        has_memory = span(
            NULL, False, points, max(metric - SQEUCLIDEAN, 0), NULL, team, matrix, True
        )
    elif in_cache or method < WARD:
        has_memory = link_pairs(points, weights, method, pair_metric, in_cache, team, matrix)
    elif by_tree:
        has_memory = link_by_boxes(points, weights, method, True, team, matrix)
    else:
        has_memory = link_by_tiles(points, weights, method, False, team, matrix)
    release(&arena)
    for i in range(rows.n - 1):
        if method == SINGLE and in_squares:
            matrix[4 * i + 2] = sqrt(matrix[4 * i + 2])
        if exponent != 0:
            matrix[4 * i + 2] = ldexp(matrix[4 * i + 2], -exponent * (1 + (metric == SQEUCLIDEAN)))
    return has_memory


def link_few(X, method, metric, n_threads, type tree_type):
    """The tree of a small, plain array, or None: see plain.pxd."""
    cdef View view = view_of(X)
    cdef Dense rows = view.rows
    cdef int method_code, metric_code
    cdef ndarray matrix
    cdef Extent extent
    cdef Alone call
    cdef bint succeeds
    if not 1 < rows.n <= FEW_ROWS or rows.n == rows.width:  # a square table might be distances
        return None
    if suits_matrix(rows.n, rows.width, 8) or not is_thread_count(n_threads):
        return None
    if type(method) is not str or not (metric is None or type(metric) is str and metric in METRICS):
        return None
    method_code = numbers.get(method, RMS)
    metric_code = EUCLIDEAN if metric is None else METRICS.index(metric)
    if method_code == RMS or (method_code >= WARD and metric_code != EUCLIDEAN):
        return None
    matrix = new_array(rows.n - 1, 4, NPY_FLOAT64)
    begin_alone(&call)
    with nogil:
        rows = in_order(view, &call.arena)
        succeeds = (
            is_finite(&rows, find_extent[rows.is_float32], &call, &extent)
            and is_ordinary(extent.least, extent.largest)
            and link_points(
                rows, extent.least, NULL, method_code, metric_code, True, &call.team,
                <double*>PyArray_DATA(matrix),
            )
        )
        release(&call.arena)
    if not succeeds:
        return None
    return new_result(tree_type, (matrix, method, None))


cdef class PointCall(Call):
    cdef Dense rows
    cdef double least
    cdef const double* weights
    cdef int method, metric
    cdef bint in_cache
    cdef double* matrix
    cdef object arrays

    def __init__(
        self, values, extent, weights, str method, str metric, bint in_cache, matrix
    ):
        self.arrays, self.matrix = (values, weights, matrix), <double*>address_of(matrix)
        self.rows = Dense(
            address_of(values), len(values), values.shape[1], values.itemsize == 4, 0
        )
        self.least, self.rows.largest = extent
        self.weights = <const double*>address_of(weights)
        self.method, self.metric = method_number(method), METRICS.index(metric)
        self.in_cache = in_cache

    cdef bint run(self, Team* team) noexcept nogil:
        return link_points(
            self.rows, self.least, self.weights, self.method, self.metric, self.in_cache, team,
            self.matrix,
        )
