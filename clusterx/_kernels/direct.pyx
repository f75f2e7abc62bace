"""The gate, distances and neighbours in one step, for small arrays: see plain.pxd."""

from cython cimport floating
from libc.stdint cimport int32_t
from numpy cimport NPY_INT32, PyArray_DATA, import_array, ndarray

from clusterx._kernels.entries cimport (
    Dense, Extent, FindExtent, FindNearest, OpenPairs, ScaleRows, StorePairs, taken,
)
from clusterx._kernels.pairs cimport STORE_COST, Pairs
from clusterx._kernels.plain cimport (
    Alone, View, begin_alone, copied_to, freeze_array, in_order, is_finite, is_thread_count,
    kind_of, new_array, new_result, view_of,
)
from clusterx._kernels.runtime cimport WORK_FOR_THREADS, Monitor, allocate, release
from clusterx._kernels.twins cimport Twins, distinct_rows, find_twins


cdef enum:
    FEW_ROWS = 8  # against which the cells of a table take long to check
    MOST_SCANNED = 1 << 18  # values, above which threads help
    MOST_COPIED = 2048  # values, above which vectors help
    MOST_PACKED = 1 << 16  # values, on one thread
    MOST_SEARCHED = 200  # rows on both sides, above which a tree may be quicker

ctypedef struct Lists:
    Py_ssize_t k
    int32_t* indices
    void* distances

import_array()


def freeze(dict fields not None):
    """Make the arrays among them read-only."""
    for value in fields.values():
        freeze_array(value)


def made(type kind not None, *fields):
    """A result from all its fields, without the checks of its constructor."""
    return new_result(kind, fields)


cdef class Scanner:
    """From the variant of `rows` for one precision."""

    cdef FindExtent find_extent

    def __init__(self, rows):
        self.find_extent = <FindExtent>taken(rows.FIND_EXTENT)


def finite_rows(array, scanner_for):
    """Rows for kernels to read, their least magnitude above 0 and their largest; or None.

    They are the array itself, or of a tiny one in another layout a copy.
    """
    cdef View view = view_of(array)
    cdef Py_ssize_t most = <int>MOST_SCANNED if view.is_ready else <int>MOST_COPIED
    cdef Extent extent
    cdef Scanner scanner
    cdef Alone call
    cdef bint passes
    if not 0 < view.rows.n * view.rows.width <= most:
        return None
    if not view.is_ready:
        array = new_array(view.rows.n, view.rows.width, kind_of(view.rows))
        view.rows = copied_to(view, PyArray_DATA(<ndarray>array))
    scanner = scanner_for(4 if view.rows.is_float32 else 8)
    begin_alone(&call)
    with nogil:
        passes = is_finite(&view.rows, scanner.find_extent, &call, &extent)
    return (array, extent.least, extent.largest) if passes else None


cdef inline void share_lists(
    Lists found, Twins twins, Py_ssize_t n, Lists lists, floating* distances
) noexcept nogil:
    """Each row gets its twin's list, without itself or else without the last."""
    cdef Py_ssize_t row, place, i
    cdef bint is_past
    for row in range(n):
        place, is_past = twins.numbers[row] * found.k, False
        for i in range(row * lists.k, (row + 1) * lists.k):
            is_past |= found.indices[place] == row
            lists.indices[i] = found.indices[place + is_past]
            distances[i] = (<const floating*>found.distances)[place + is_past]
            place += 1


cdef class Measurer(Scanner):
    """One metric at one width and precision, for magnitudes from `least` to `largest`.

    Its watchful recipe, if it has one, is for any cells at all.
    """

    cdef ScaleRows scale_rows  # or NULL
    cdef OpenPairs open_pairs
    cdef StorePairs store_pairs
    cdef FindNearest find_nearest
    cdef tuple packed
    cdef const char* metric
    cdef const char* watchful_metric  # or NULL
    cdef bint centers
    cdef double least, largest

    def __init__(self, load, store, recipe, watchful, bint scales, bint centers, extent):
        Scanner.__init__(self, load("rows"))
        self.scale_rows = <ScaleRows>taken(load("rows").SCALE_ROWS) if scales else NULL
        self.open_pairs = <OpenPairs>taken(load("dense_pairs").OPEN_PAIRS)
        self.store_pairs = <StorePairs>taken(store.STORE_PAIRS)
        self.find_nearest = <FindNearest>taken(load("nearest").FIND_NEAREST)
        self.packed = tuple(map(load("dense_pairs").packed, (recipe, watchful or recipe)))
        self.metric, self.centers = <bytes>self.packed[0], centers
        if watchful is not None:
            self.watchful_metric = <bytes>self.packed[1]
        self.least, self.largest = extent

    cdef bint prepare(self, Dense* rows, Alone* call) noexcept nogil:
        cdef Extent extent
        cdef void* unit_rows
        if not is_finite(rows, self.find_extent, call, &extent):
            return False
        if extent.least < self.least or extent.largest > self.largest:
            return False
        if self.scale_rows == NULL:
            return True
        unit_rows = allocate(&call.arena, rows.n * rows.width, 4 if rows.is_float32 else 8)
        if call.arena.failed or not self.scale_rows(rows[0], self.centers, unit_rows):
            return False
        rows.values = unit_rows
        return True

    cdef Pairs* open(self, View x, View y, bint is_one_table, Alone* call) noexcept nogil:
        """NULL if they are not taken."""
        cdef Dense rows = in_order(x, &call.arena), others = rows
        cdef const char* metric = self.watchful_metric
        cdef Pairs* pairs
        if not is_one_table:
            others = in_order(y, &call.arena)
        if metric == NULL or min(rows.n, others.n) > FEW_ROWS:
            metric = self.metric
            if not self.prepare(&rows, call):
                return NULL
            if is_one_table:
                others = rows
            elif not self.prepare(&others, call):
                return NULL
        if call.arena.failed:
            return NULL
        pairs = self.open_pairs(rows, others, metric, &call.team, &call.arena)
        return NULL if call.arena.failed else pairs

    cdef bint search(
        self, View x, View y, bint are_rows, Lists lists, Alone* call
    ) noexcept nogil:
        cdef Pairs* pairs = self.open(x, y, are_rows, call)
        return pairs != NULL and self.find_nearest(
            pairs, lists.k, are_rows, lists.indices, lists.distances, &call.team
        ) and not pairs.has_fault

    cdef bint search_among(self, View x, Lists lists, Alone* call) noexcept nogil:
        """If many rows are equal, one of each is searched for, with itself as a neighbour."""
        cdef Dense rows = in_order(x, &call.arena)
        cdef Twins twins = find_twins(rows, &call.arena)
        cdef View ready = View(rows, rows.width, 1, True), distinct = ready
        cdef Py_ssize_t n_found = twins.n_distinct * (lists.k + 1)
        cdef Lists found
        if call.arena.failed:
            return False
        if 3 * twins.n_distinct > 2 * rows.n:
            return self.search(ready, ready, True, lists, call)
        distinct.rows = distinct_rows(rows, twins, &call.arena)
        found = Lists(
            lists.k + 1, <int32_t*>allocate(&call.arena, n_found, sizeof(int32_t)),
            allocate(&call.arena, n_found, sizeof(double)),
        )
        if call.arena.failed or not self.search(distinct, ready, False, found, call):
            return False
        if rows.is_float32:
            share_lists(found, twins, rows.n, lists, <float*>lists.distances)
        else:
            share_lists(found, twins, rows.n, lists, <double*>lists.distances)
        return True


cdef Measurer measurer_of(View x, View y, double n_pairs, metric, n_threads, measurer_for):
    """`measurer_for(metric, itemsize, width)` gives a `Measurer` or None."""
    if (
        n_pairs == 0 or x.rows.width != y.rows.width or x.rows.is_float32 != y.rows.is_float32
        or n_pairs * (x.rows.width + STORE_COST) > WORK_FOR_THREADS
        or not (metric is None or type(metric) is str) or not is_thread_count(n_threads)
    ):
        return None
    return measurer_for(metric, 4 if x.rows.is_float32 else 8, x.rows.width)


def pairs_among(items, Monitor monitor, source_for, pairs_type, prepared_type):
    """For few rows that need no preparing, and none of whose distances can be out of range.

    `source_for(metric, dtype, width)` gives their class, recipe and safe magnitudes, or None.
    """
    table, metric = items.data, items.metric
    values, dtype = getattr(table, "values", None), table.dtype
    cdef View view = view_of(values)
    if not view.is_ready or view.rows.n * view.rows.width > MOST_PACKED or type(metric) is not str:
        return None
    found = source_for(metric, dtype, view.rows.width) if values.dtype is dtype else None
    if found is None or table.least < found[2] or table.largest > found[3]:
        return None
    monitor.team.n_threads, n = 1, len(values)
    source = found[0](values, values, found[1], monitor)
    prepared = prepared_type(values, values, found[1])
    return pairs_type(source, n, n, dtype, True, False, None, prepared)


def distances(X, Y, metric, bint is_condensed, n_threads, measurer_for):
    cdef View x = view_of(X), y = view_of(Y)
    cdef Py_ssize_t n = x.rows.n, n_values = n * (n - 1) // 2 if is_condensed else n * y.rows.n
    cdef Measurer measurer = measurer_of(x, y, n_values, metric, n_threads, measurer_for)
    cdef bint is_one_table = Y is X, succeeds
    cdef ndarray out
    cdef Pairs* pairs
    cdef Alone call
    if measurer is None:
        return None
    out = new_array(
        n_values if is_condensed else n, -1 if is_condensed else y.rows.n, kind_of(x.rows)
    )
    if y.rows.n == 1:  # a column of results is laid out as a row is
        x, y = y, x
    begin_alone(&call)
    with nogil:
        pairs = measurer.open(x, y, is_one_table, &call)
        succeeds = pairs != NULL and measurer.store_pairs(
            pairs, PyArray_DATA(out), n_values, pairs.itemsize, is_condensed, is_condensed,
            &call.team,
        ) and not pairs.has_fault
        release(&call.arena)
    return out if succeeds else None


def nearest(X, k, queries, metric, n_threads, measurer_for, type result_type):
    """Without a type of result, the indices and distances."""
    cdef bint are_rows = queries is None, succeeds
    cdef View y = view_of(X), x = y if are_rows else view_of(queries)
    cdef Measurer measurer
    cdef ndarray indices, lengths
    cdef Lists lists
    cdef Alone call
    if type(k) is not int or not 0 < k <= y.rows.n - are_rows:
        return None
    if y.rows.n == y.rows.width or min(x.rows.n, y.rows.n) > MOST_SEARCHED:
        return None  # a square table might be distances
    measurer = measurer_of(x, y, <double>x.rows.n * y.rows.n, metric, n_threads, measurer_for)
    if measurer is None:
        return None
    indices, lengths = new_array(x.rows.n, k, NPY_INT32), new_array(x.rows.n, k, kind_of(x.rows))
    lists = Lists(k, <int32_t*>PyArray_DATA(indices), PyArray_DATA(lengths))
    begin_alone(&call)
    with nogil:
        if are_rows:
            succeeds = measurer.search_among(x, lists, &call)
        else:
            succeeds = measurer.search(x, y, False, lists, &call)
        release(&call.arena)
    if succeeds and result_type is None:
        return indices, lengths
    return new_result(result_type, (indices, lengths)) if succeeds else None
