"""Linkage of points in a plain metric, from the rows to the matrix in one call."""

import numpy as np

from libc.math cimport ldexp, log2, sqrt

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.entries cimport (
    Dense, LinkCenters, LinkInCache, LinkRows, OpenPairs, SpanRows, exponent_of, taken,
)
from clusterx._kernels.merging.clusters cimport WARD, method_named
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Call, Signals, Team, allocate, release, should_stop


cdef enum:  # in the order of clusterx.h
    EUCLIDEAN
    SQEUCLIDEAN
    MANHATTAN
    CHEBYSHEV

cdef enum:
    CELL_EXPONENT = 470  # of 2: squares of such values can be summed, and small ones survive
    BLOCK_VALUES = 1 << 16
    DEFAULT_CACHE_ROWS = 3072
    LEAST_CACHE_ROWS = 8

cdef Py_ssize_t DEFAULT_CACHE_BYTES = 4_000_000_000
cdef SpanRows span
cdef LinkRows link_rows
cdef LinkInCache link_in_cache
cdef LinkCenters link_by_boxes, link_by_tiles
cdef OpenPairs[2] open_dense  # by is_float32
cdef const char* recipes[2][4]  # and by metric
cdef list packed_recipes = []

METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev")


def connect(load, recipe_for):
    """Call this first, with the loader of variants and a source of recipes by name and itemsize."""
    global span, link_rows, link_in_cache, link_by_boxes, link_by_tiles
    for is_float32, itemsize in enumerate((8, 4)):
        open_dense[is_float32] = <OpenPairs>taken(load("dense_pairs", itemsize).OPEN_PAIRS)
        for metric, name in enumerate(METRICS):
            recipe = load("dense_pairs", itemsize).packed(recipe_for(name, itemsize))
            packed_recipes.append(recipe)
            recipes[is_float32][metric] = recipe
    link_in_cache = <LinkInCache>taken(load("row_linkage", 8).LINK_IN_CACHE)
    span = <SpanRows>taken(load("spanning_tree", 8).SPAN)
    link_rows = <LinkRows>taken(load("row_linkage", 8).LINK_ROWS)
    link_by_boxes = <LinkCenters>taken(load("center_linkage", 8).LINK_CENTERS)
    link_by_tiles = <LinkCenters>taken(load("center_linkage", 4).LINK_CENTERS)


cpdef int method_number(str method):
    return SINGLE if method == "single" else method_named(method)


cpdef bint suits_tree(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil:
    """A k-d tree prunes once there are enough rows to split each column a few times.

    The offsets are measured: the lower one is, the faster that method's search by tiles.
    """
    return width <= 0.7 * log2(n) + (2.5 if method == SINGLE else -3 if method == WARD else -1)


cpdef bint suits_cache(Py_ssize_t n, Py_ssize_t width, int method) noexcept nogil:
    """Whether the whole matrix is the quickest way. `width` is 0 unless a tree could be used."""
    cdef bint has_tree = width > 0 and (method == SINGLE or method >= WARD)
    return n <= (256 if has_tree and suits_tree(n, width, method) else 640)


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
    Dense rows, const double* weights, int method, int metric, bint in_cache, Team* team,
    double* matrix,
) noexcept nogil:
    """For two rows or more, weights up to about 1, and any method but RMS."""
    cdef bint by_tree = not in_cache and suits_tree(rows.n, rows.width, method), has_memory
    cdef bint is_plain = method < WARD and not (method == SINGLE and (by_tree or in_cache))
    cdef bint in_squares = metric == EUCLIDEAN and not is_plain
    cdef bint is_scaled = not is_plain and (metric <= SQEUCLIDEAN or rows.largest > 1e300)
    cdef int exponent = is_scaled * (CELL_EXPONENT - exponent_of(rows.largest))
    cdef Arena arena = Arena(NULL, False)
    cdef Dense points = in_float64(rows, exponent, team, &arena)
    cdef Py_ssize_t i
    if arena.failed or team.signals.stopped:
        has_memory = not arena.failed
    elif method == SINGLE and by_tree:
        has_memory = span(
            NULL, False, points, max(metric - SQEUCLIDEAN, 0), NULL, team, matrix, True
        )
    elif in_cache or method < WARD:
        has_memory = link_pairs(
            points, weights, method, SQEUCLIDEAN if in_squares else metric, in_cache, team, matrix
        )
    elif by_tree:
        has_memory = link_by_boxes(points, weights, method, True, team, matrix)
    else:
        has_memory = link_by_tiles(points, weights, method, False, team, matrix)
    release(&arena)
    for i in range(rows.n - 1):
        if method == SINGLE and in_squares:
            matrix[4 * i + 2] = sqrt(matrix[4 * i + 2])
        matrix[4 * i + 2] = ldexp(matrix[4 * i + 2], -exponent * (1 + (metric == SQEUCLIDEAN)))
    return has_memory


def link_few(values, double largest, str method, str metric):
    """In cache and on this thread, which is not worth a `Call`. Return the matrix."""
    matrix = np.empty((len(values) - 1, 4))
    cdef PointCall call = PointCall(values, largest, None, method, metric, True, matrix)
    cdef Signals signals = Signals(0, 0, 0, NULL, False)
    cdef Team team = Team(1, False, &signals)
    with nogil:
        call.has_memory = call.run(&team)
    call.check()
    return matrix


cdef class PointCall(Call):
    cdef Dense rows
    cdef const double* weights
    cdef int method, metric
    cdef bint in_cache
    cdef double* matrix
    cdef object arrays

    def __init__(
        self, values, double largest, weights, str method, str metric, bint in_cache, matrix
    ):
        self.arrays, self.matrix = (values, weights, matrix), <double*>address_of(matrix)
        self.rows = Dense(
            address_of(values), len(values), values.shape[1], values.itemsize == 4, largest
        )
        self.weights = <const double*>address_of(weights)
        self.method, self.metric = method_number(method), METRICS.index(metric)
        self.in_cache = in_cache

    cdef bint run(self, Team* team) noexcept nogil:
        return link_points(
            self.rows, self.weights, self.method, self.metric, self.in_cache, team, self.matrix
        )
