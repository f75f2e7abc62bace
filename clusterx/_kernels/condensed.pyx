"""Between square and condensed distance matrices."""

from cython cimport floating
from libc.string cimport memcpy

from clusterx._kernels.pairs cimport row_offset
from clusterx._kernels.runtime cimport Monitor, Task, Worker, run_tasks
from clusterx._kernels.vector cimport ceil_div


cdef enum:
    BAND = 64  # rows per task, so that reading down a column uses whole cache lines
    PITCH = BAND + 8  # a power of two would map a column to one cache set

ctypedef struct Forms:
    void* square
    void* condensed
    Py_ssize_t n
    bint is_float32


cdef inline void read_columns(
    const floating* values, bint is_condensed, Py_ssize_t n, Py_ssize_t first_row,
    Py_ssize_t first_column, floating* block,
) noexcept nogil:
    """A BAND x BAND block, transposed. From a condensed matrix, the part above the diagonal."""
    cdef Py_ssize_t row, column, end = min(first_column + BAND, n)
    cdef const floating* line
    for row in range(first_row, min(first_row + BAND, n)):
        line = values + (row_offset(n, row) if is_condensed else row * n)
        for column in range(max(first_column, row + 1) if is_condensed else first_column, end):
            block[(column - first_column) * PITCH + row - first_row] = line[column]


cdef void expand_band(
    const floating* condensed, floating* square, Py_ssize_t n, Py_ssize_t start
) noexcept nogil:
    """Without `condensed`, fill the lower half from the square's own upper half."""
    cdef Py_ssize_t end = min(start + BAND, n), first = 0, row
    cdef floating[BAND * PITCH] block
    if condensed != NULL:
        for row in range(start, end):
            square[row * n + row] = 0
            memcpy(
                square + row * n + row + 1, condensed + row_offset(n, row) + row + 1,
                (n - row - 1) * sizeof(floating),
            )
    while first < end:
        if condensed == NULL:
            read_columns(square, False, n, first, start, &block[0])
        else:
            read_columns(condensed, True, n, first, start, &block[0])
        for row in range(start, end):
            memcpy(
                square + row * n + first, &block[(row - start) * PITCH],
                min(row - first, <Py_ssize_t>BAND) * sizeof(floating),
            )
        first += BAND


cdef void expand_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms* forms = <Forms*>context
    if forms.is_float32:
        expand_band(<float*>forms.condensed, <float*>forms.square, forms.n, band * BAND)
    else:
        expand_band(<double*>forms.condensed, <double*>forms.square, forms.n, band * BAND)


cdef void condense_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms* forms = <Forms*>context
    cdef Py_ssize_t n = forms.n, itemsize = 4 if forms.is_float32 else 8, row
    for row in range(band * BAND, min((band + 1) * BAND, n)):
        memcpy(
            <char*>forms.condensed + (row_offset(n, row) + row + 1) * itemsize,
            <char*>forms.square + (row * n + row + 1) * itemsize, (n - row - 1) * itemsize,
        )


cdef int run_bands(Task task, Forms forms, Monitor monitor) except -1:
    with nogil:
        run_tasks(&monitor.team, task, &forms, ceil_div(forms.n, BAND))
    return monitor.raise_if_stopped()


def expand(const floating[::1] condensed, floating[:, ::1] square, Monitor monitor):
    cdef void* values = <void*>&condensed[0]
    cdef Py_ssize_t n = square.shape[0]
    run_bands(expand_task, Forms(&square[0, 0], values, n, floating is float), monitor)


def mirror(floating[:, ::1] square, Monitor monitor):
    """Copy the upper half to the lower."""
    cdef Py_ssize_t n = square.shape[0]
    run_bands(expand_task, Forms(&square[0, 0], NULL, n, floating is float), monitor)


def condense(const floating[:, ::1] square, floating[::1] condensed, Monitor monitor):
    """Copy the upper triangle."""
    cdef void* values = <void*>&square[0, 0]
    cdef Py_ssize_t n = square.shape[0]
    run_bands(condense_task, Forms(values, &condensed[0], n, floating is float), monitor)
