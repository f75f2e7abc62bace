"""Between square and condensed distance matrices."""

from cython cimport floating
from libc.math cimport fabs
from libc.string cimport memcpy

from clusterx._kernels.runtime cimport Arena, Monitor, Worker, allocate, release, run_tasks
from clusterx._kernels.vector cimport ceil_div


cdef enum:
    BAND = 64  # rows per task, so that reading down a column uses whole cache lines
    PITCH = BAND + 8  # a power of two would map a column to one cache set

ctypedef struct Forms:
    void* square
    void* condensed
    Py_ssize_t n
    bint is_float32
    double relative  # the two sides of the diagonal may differ by relative x value + absolute
    double absolute
    Py_ssize_t* first_uneven  # per band: row * n + column, or -1


cdef inline Py_ssize_t row_offset(Py_ssize_t n, Py_ssize_t row) noexcept nogil:
    """Add a column to the right of the diagonal to get the condensed index."""
    return row * n - (row + 1) * (row + 2) // 2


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


cdef inline bint is_uneven(const Forms* forms, double upper, double lower) noexcept nogil:
    return not (
        fabs(upper - lower) <= forms.relative * min(fabs(upper), fabs(lower)) + forms.absolute
        or (upper != upper and lower != lower)
    )


cdef Py_ssize_t condense_band(
    const Forms* forms, const floating* square, floating* condensed, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t n = forms.n, end = min(start + BAND, n), block, row, column
    cdef floating upper, lower
    for row in range(start, end):
        memcpy(
            condensed + row_offset(n, row) + row + 1, square + row * n + row + 1,
            (n - row - 1) * sizeof(floating),
        )
    for block in range(start // BAND, ceil_div(n, BAND)):
        for column in range(block * BAND, min((block + 1) * BAND, n)):
            for row in range(start, min(end, column)):
                upper, lower = square[row * n + column], square[column * n + row]
                if upper != lower and is_uneven(forms, upper, lower):
                    return row * n + column
    return -1


cdef void expand_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms* forms = <Forms*>context
    if forms.is_float32:
        expand_band(<float*>forms.condensed, <float*>forms.square, forms.n, band * BAND)
    else:
        expand_band(<double*>forms.condensed, <double*>forms.square, forms.n, band * BAND)


cdef void condense_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Forms* forms = <Forms*>context
    if forms.is_float32:
        forms.first_uneven[band] = condense_band(
            forms, <float*>forms.square, <float*>forms.condensed, band * BAND
        )
    else:
        forms.first_uneven[band] = condense_band(
            forms, <double*>forms.square, <double*>forms.condensed, band * BAND
        )


cdef int run_expansion(Forms forms, Monitor monitor) except -1:
    with nogil:
        run_tasks(&monitor.team, expand_task, &forms, ceil_div(forms.n, BAND))
    return monitor.raise_if_stopped()


def expand(const floating[::1] condensed, floating[:, ::1] square, Monitor monitor):
    cdef void* values = <void*>&condensed[0]
    cdef Py_ssize_t n = square.shape[0]
    run_expansion(Forms(&square[0, 0], values, n, floating is float, 0, 0, NULL), monitor)


def mirror(floating[:, ::1] square, Monitor monitor):
    """Copy the upper half to the lower."""
    cdef Py_ssize_t n = square.shape[0]
    run_expansion(Forms(&square[0, 0], NULL, n, floating is float, 0, 0, NULL), monitor)


def condense(
    const floating[:, ::1] square, floating[::1] condensed, double relative, double absolute,
    Monitor monitor,
):
    """Copy the upper triangle. Return an entry that differs from its mirror image, or None."""
    cdef Py_ssize_t n = square.shape[0], n_bands = ceil_div(n, BAND), band
    cdef Arena arena = Arena(NULL, False)
    cdef Py_ssize_t* uneven = <Py_ssize_t*>allocate(&arena, n_bands, sizeof(Py_ssize_t))
    cdef Forms forms = Forms(
        <void*>&square[0, 0], &condensed[0], n, floating is float, relative, absolute, uneven
    )
    if arena.failed:
        raise MemoryError
    try:
        with nogil:
            run_tasks(&monitor.team, condense_task, &forms, n_bands)
        monitor.raise_if_stopped()
        for band in range(n_bands):
            if uneven[band] >= 0:
                return divmod(uneven[band], n)
        return None
    finally:
        release(&arena)
