"""Between square and condensed distance matrices."""

from libc.math cimport sqrt
from libc.string cimport memcpy
from numpy cimport (
    NPY_FLOAT32, NPY_FLOAT64, PyArray_CheckExact, PyArray_DATA, PyArray_ISCARRAY_RO, PyArray_NDIM,
    PyArray_SIZE, PyArray_TYPE, import_array, ndarray,
)

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.pairs cimport row_offset
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport Monitor, Task, Worker, run_tasks
from clusterx._kernels.vector cimport (
    LANES, ceil_div, load, load_some, prefetch, real, store, store_transposed, vec,
)


cdef enum:
    BAND = 64  # rows per task, so that reading down a column uses whole cache lines
    PITCH = BAND + 16  # a power of two would map a column to one cache set
    MOST_CACHED = 250  # rows, whose columns can be written where they belong

ctypedef struct Forms:
    real* square
    real* condensed  # or NULL, to fill the square's lower half from its upper
    Py_ssize_t n

import_array()


cdef inline Py_ssize_t upper_line(Forms forms, Py_ssize_t row) noexcept nogil:
    return row * forms.n if forms.condensed == NULL else row_offset(forms.n, row)


cdef inline void read_columns(
    Forms forms, Py_ssize_t first_row, Py_ssize_t first_column, real* block, Py_ssize_t pitch
) noexcept nogil:
    """The part of a BAND x BAND block that lies above the diagonal, transposed."""
    cdef const real* values = forms.square if forms.condensed == NULL else forms.condensed
    cdef Py_ssize_t end = min(first_column + BAND, forms.n), top = first_row, left, row, column
    cdef vec[LANES] lines
    cdef int lane
    while top < min(first_row + BAND, forms.n):
        left = max(first_column, top + LANES)
        for row in range(top, min(top + LANES, end) if left > first_column else top):
            for column in range(row + 1, min(left, end)):
                block[(column - first_column) * pitch + row - first_row] = (
                    values[upper_line(forms, row) + column]
                )
        while left < end:
            for lane in range(LANES):
                lines[lane] = load_some(values + (upper_line(forms, top + lane) + left), end - left)
                prefetch(values + (upper_line(forms, min(top + lane + 16, left - 1)) + left))
            store_transposed(
                lines, <int>min(end - left, <int>LANES),
                block + (left - first_column) * pitch + top - first_row, pitch,
            )
            left += LANES
        top += LANES


cdef void expand_in_cache(Forms forms) noexcept nogil:
    """Each block is read once, and written as it is and transposed."""
    cdef Py_ssize_t n = forms.n, top = 0, left, row, column
    cdef const real* rows[LANES]
    cdef vec[LANES] lines
    cdef int lane
    while top + 2 * LANES <= n:
        for lane in range(LANES):
            rows[lane] = forms.condensed + row_offset(n, top + lane)
        left = top + LANES
        while left < n:
            left = min(left, n - LANES)  # the last block overlaps the one before
            for lane in range(LANES):
                lines[lane] = load(rows[lane] + left)
                store(forms.square + (top + lane) * n + left, lines[lane])
            store_transposed(lines, LANES, forms.square + left * n + top, n)
            left += LANES
        top += LANES
    top = 0
    while top < n:
        for row in range(top, min(top + LANES, n)):
            forms.square[row * (n + 1)] = 0
            rows[0] = forms.condensed + row_offset(n, row)
            for column in range(row + 1, n if top + 2 * LANES > n else top + LANES):
                forms.square[row * n + column] = forms.square[column * n + row] = rows[0][column]
        top += LANES


cdef void expand_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms forms = (<Forms*>context)[0]
    cdef Py_ssize_t n = forms.n, start = band * BAND, end = min(start + BAND, n), first = 0, row
    cdef real[BAND * PITCH] block
    for row in range(start, start if forms.condensed == NULL else end):
        forms.square[row * n + row] = 0
        memcpy(
            forms.square + row * n + row + 1, forms.condensed + (row_offset(n, row) + row + 1),
            (n - row - 1) * sizeof(real),
        )
    while first < end:
        read_columns(forms, first, start, block, PITCH)
        for row in range(start, end):
            memcpy(
                forms.square + row * n + first, &block[(row - start) * PITCH],
                min(row - first, <Py_ssize_t>BAND) * sizeof(real),
            )
        first += BAND


cdef void condense_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms forms = (<Forms*>context)[0]
    cdef Py_ssize_t n = forms.n, row
    for row in range(band * BAND, min((band + 1) * BAND, n)):
        memcpy(
            forms.condensed + (row_offset(n, row) + row + 1), forms.square + row * n + row + 1,
            (n - row - 1) * sizeof(real),
        )


cdef int run_bands(Task task, square, condensed, Monitor monitor) except -1:
    cdef Forms forms = Forms(<real*>address_of(square), <real*>address_of(condensed), len(square))
    with nogil:
        run_tasks(&monitor.team, task, &forms, ceil_div(forms.n, BAND))
    return monitor.raise_if_stopped()


def expand(condensed, square, Monitor monitor):
    run_bands(expand_task, square, condensed, monitor)


def expanded_if_small(condensed):
    """In one step, or None: see plain.pxd."""
    cdef int kind = NPY_FLOAT32 if sizeof(real) == 4 else NPY_FLOAT64
    cdef Py_ssize_t n
    cdef ndarray square
    cdef Forms forms
    if not (
        PyArray_CheckExact(condensed) and PyArray_NDIM(<ndarray>condensed) == 1
        and PyArray_TYPE(<ndarray>condensed) == kind and PyArray_ISCARRAY_RO(<ndarray>condensed)
    ):
        return None
    n = <Py_ssize_t>sqrt(2.0 * PyArray_SIZE(<ndarray>condensed)) + 1
    if n > MOST_CACHED or n * (n - 1) // 2 != PyArray_SIZE(<ndarray>condensed):
        return None
    square = new_array(n, n, kind)
    forms = Forms(<real*>PyArray_DATA(square), <real*>PyArray_DATA(<ndarray>condensed), n)
    expand_in_cache(forms)
    return square


def mirror(square, Monitor monitor):
    """Copy the upper half to the lower."""
    run_bands(expand_task, square, None, monitor)


def condense(square, condensed, Monitor monitor):
    """Copy the upper triangle."""
    run_bands(condense_task, square, condensed, monitor)
