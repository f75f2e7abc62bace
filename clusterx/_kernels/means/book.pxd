# A set of centres, in float64 and in each form that the screen scores them in.

from libc.stdint cimport int32_t

from clusterx._kernels.means.coding cimport (
    FLOATS, N_CODES, Coding, coded_width, floats_from, pack_floats, write_integers,
)
from clusterx._kernels.means.points cimport Center, Row, Rows, Sum, as_row
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport (
    LANES, ceil_div, real, round_up, store_some, store_transposed, vec,
)


ctypedef struct Book:
    Py_ssize_t n  # in use
    Center* centers
    Rows as_rows
    real* words[N_CODES]  # by centre. For sparse rows: by LANES centres, column, and centre


cdef inline void open_book(
    Book* book, const Coding* coding, const Rows* rows, Py_ssize_t capacity, Arena* arena
) noexcept nogil:
    cdef double* values = <double*>allocate_zeros(arena, capacity * rows.padded, sizeof(double))
    cdef Py_ssize_t n_coded = capacity if rows.offsets == NULL else round_up(capacity, LANES), j
    cdef int code
    book.n = capacity
    book.centers = <Center*>allocate(arena, capacity, sizeof(Center))
    book.as_rows = Rows(
        <char*>values, capacity, rows.width, rows.padded, rows.padded * sizeof(double), False,
        NULL, NULL, NULL, NULL, 1, NULL, NULL,
    )
    for code in range(coding.n_codes):
        book.words[code] = <real*>allocate(arena, n_coded * coded_width(coding, code), 4)
    if not arena.failed:
        for j in range(capacity):
            book.centers[j] = Center(values + j * rows.padded, 1, Sum(0, 0), 0)


cdef inline void code_for_sparse(Book* book, const Coding* coding, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t width = coding.n_columns, i
    cdef Row[LANES] lanes
    cdef vec[LANES] block
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = as_row(book.centers + min(first + lane, book.n - 1), width)
    for i in range(ceil_div(width, LANES)):
        for lane in range(LANES):
            block[lane] = floats_from(coding, lanes + lane, i * LANES)
        store_transposed(
            block, <int>min(width - i * LANES, <int>LANES),
            book.words[FLOATS] + first * width + i * LANES * LANES, LANES,
        )


cdef inline void code_centers(
    Book* book, const Coding* coding, const Rows* rows, Py_ssize_t first, real* panel,
    real* integers,
) noexcept nogil:
    """Bring the PANEL centres from `first` up to date. Without scratch, only as floats."""
    cdef Py_ssize_t end = min(first + PANEL, book.n), width = coding.n_columns, j, i
    cdef int32_t[PANEL] indices
    cdef Row row
    if rows.offsets != NULL:
        for i in range(ceil_div(end - first, LANES)):
            code_for_sparse(book, coding, first + i * LANES)
        return
    for j in range(first, end):
        row = as_row(book.centers + j, rows.width)
        for i in range(ceil_div(width, LANES)):
            store_some(
                book.words[FLOATS] + j * coded_width(coding, FLOATS) + i * LANES,
                floats_from(coding, &row, i * LANES), width - i * LANES,
            )
    if coding.n_codes == 1 or panel == NULL:
        return
    for i in range(PANEL):
        indices[i] = <int32_t>min(first + i, end - 1)
    pack_floats(coding, &book.as_rows, indices, panel, NULL)
    write_integers(coding, panel, True, integers, book.words, first, end - first)
