"""Small, plain arrays in one step, where the general path's checks would outlast the work.

Each function returns None for whatever it does not take, faults included, which the general path
then words. Both paths run the same kernels, so their results are the same.
"""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY
from libc.stdint cimport uintptr_t

from clusterx._kernels.entries cimport (
    Dense, Extent, FindExtent, OpenPairs, ScaleRows, StorePairs, taken,
)
from clusterx._kernels.pairs cimport Pairs
from clusterx._kernels.runtime cimport Arena, Signals, Team, allocate, release


cdef enum:
    MOST_VALUES = 1 << 17
    MOST_WORK = 2_000_000  # multiply-adds, from which threads would help
    STORE_COST = 12
    MOST_THREADS = 1024

cdef object ARRAY = np.ndarray, FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8")
cdef object empty = np.empty

ctypedef struct View:
    Dense rows  # n is 0 if the array is not taken
    Py_ssize_t row_step
    Py_ssize_t column_step
    bint is_ready  # to be read in place


cdef View view_of(array):
    cdef View view = View(Dense(NULL, 0, 0, False, 0), 0, 0, False)
    cdef Py_buffer cells
    cdef Py_ssize_t size
    if type(array) is not ARRAY:
        return view
    dtype = array.dtype
    if dtype is not FLOAT64 and dtype is not FLOAT32:
        return view
    PyObject_GetBuffer(array, &cells, PyBUF_STRIDES)
    size = cells.itemsize
    if (
        cells.ndim == 2 and 0 < cells.len <= MOST_VALUES * size
        and (<uintptr_t>cells.buf | cells.strides[0] | cells.strides[1]) & (size - 1) == 0
    ):
        view = View(
            Dense(
                cells.buf, cells.shape[0], cells.shape[1], size == 4, 0
            ), cells.strides[0] // size,
            cells.strides[1] // size, False,
        )
        view.is_ready = view.row_step == view.rows.width and view.column_step == 1
    PyBuffer_Release(&cells)
    return view


cdef class Scanner:
    """From the variant of `rows` for one precision."""

    cdef FindExtent find_extent

    def __init__(self, rows):
        self.find_extent = <FindExtent>taken(rows.FIND_EXTENT)

    cdef bint is_finite(self, Dense rows, Extent* extent) noexcept nogil:
        cdef Signals signals = Signals(0, 0, 0, NULL, False)
        cdef Team team = Team(1, False, &signals)
        return (
            self.find_extent(rows.values, rows.n * rows.width, &team, extent)
            and extent.largest < INFINITY and not extent.has_nan
        )


def extent_if_ready(array, scanner_for):
    """The least magnitude above 0 and the largest, of finite rows that can be read in place."""
    cdef View view = view_of(array)
    cdef Extent extent
    cdef Scanner scanner
    cdef bint is_finite
    if not view.is_ready:
        return None
    scanner = scanner_for(4 if view.rows.is_float32 else 8)
    with nogil:
        is_finite = scanner.is_finite(view.rows, &extent)
    return (extent.least, extent.largest) if is_finite else None


cdef Dense in_order(View view, Arena* arena) noexcept nogil:
    cdef Dense rows = view.rows
    cdef Py_ssize_t row, column, cell
    cdef void* copy
    if view.is_ready:
        return rows
    copy = allocate(arena, rows.n * rows.width, 4 if rows.is_float32 else 8)
    for row in range(0 if arena.failed else rows.n):
        for column in range(rows.width):
            cell = row * view.row_step + column * view.column_step
            if rows.is_float32:
                (<float*>copy)[row * rows.width + column] = (<const float*>rows.values)[cell]
            else:
                (<double*>copy)[row * rows.width + column] = (<const double*>rows.values)[cell]
    rows.values = copy
    return rows


cdef class Measurer(Scanner):
    """One metric at one width and precision, for magnitudes from `least` to `largest`."""

    cdef ScaleRows scale_rows  # or NULL
    cdef OpenPairs open_pairs
    cdef StorePairs store_pairs
    cdef bytes packed
    cdef const char* metric
    cdef bint centers
    cdef double least, largest

    def __init__(self, rows, dense_pairs, store, recipe, bint scales, bint centers, extent):
        Scanner.__init__(self, rows)
        self.scale_rows = <ScaleRows>taken(rows.SCALE_ROWS) if scales else NULL
        self.open_pairs = <OpenPairs>taken(dense_pairs.OPEN_PAIRS)
        self.store_pairs = <StorePairs>taken(store.STORE_PAIRS)
        self.packed = dense_pairs.packed(recipe)
        self.metric, self.centers = self.packed, centers
        self.least, self.largest = extent

    cdef bint prepare(self, View view, Dense* rows, Arena* arena) noexcept nogil:
        cdef Extent extent
        cdef void* unit_rows
        rows[0] = in_order(view, arena)
        if arena.failed or not self.is_finite(rows[0], &extent):
            return False
        if extent.least < self.least or extent.largest > self.largest:
            return False
        if self.scale_rows == NULL:
            return True
        unit_rows = allocate(arena, rows.n * rows.width, 4 if rows.is_float32 else 8)
        if arena.failed or not self.scale_rows(rows[0], self.centers, unit_rows):
            return False
        rows.values = unit_rows
        return True

    cdef bint store(
        self, View x, View y, bint is_one_table, bint is_condensed, void* out, Py_ssize_t n_values
    ) noexcept nogil:
        cdef Signals signals = Signals(0, 0, 0, NULL, False)
        cdef Team team = Team(1, False, &signals)
        cdef Arena arena = Arena(NULL, False)
        cdef Dense rows, others
        cdef Pairs* pairs
        cdef bint succeeds = self.prepare(x, &rows, &arena)
        others = rows
        if succeeds and (is_one_table or self.prepare(y, &others, &arena)):
            if others.n == 1:  # a column of results is laid out as a row is
                rows, others = others, rows
            pairs = self.open_pairs(rows, others, self.metric, &team, &arena)
            succeeds = not arena.failed and self.store_pairs(
                pairs, out, n_values, pairs.itemsize, is_condensed, is_condensed, &team
            )
        else:
            succeeds = False
        release(&arena)
        return succeeds


def distances(X, Y, metric, bint is_condensed, n_threads, measurer_for):
    """`measurer_for(metric, itemsize, width)` gives a `Measurer` or None."""
    cdef View x = view_of(X), y = x if Y is X else view_of(Y)
    cdef Py_ssize_t n = x.rows.n, n_values = n * (n - 1) // 2 if is_condensed else n * y.rows.n
    cdef bint is_one_table = Y is X, succeeds
    cdef Measurer measurer
    cdef Py_buffer cells
    if (
        n_values == 0 or x.rows.width != y.rows.width or x.rows.is_float32 != y.rows.is_float32
        or <double>n_values * (x.rows.width + STORE_COST) > MOST_WORK
        or not (metric is None or type(metric) is str)
        or not (n_threads is None or type(n_threads) is int and 1 <= n_threads <= MOST_THREADS)
    ):
        return None
    measurer = measurer_for(metric, 4 if x.rows.is_float32 else 8, x.rows.width)
    if measurer is None:
        return None
    dtype = FLOAT32 if x.rows.is_float32 else FLOAT64
    out = empty(n_values, dtype) if is_condensed else empty((n, y.rows.n), dtype)
    PyObject_GetBuffer(out, &cells, PyBUF_STRIDES)
    with nogil:
        succeeds = measurer.store(x, y, is_one_table, is_condensed, cells.buf, n_values)
    PyBuffer_Release(&cells)
    return out if succeeds else None
