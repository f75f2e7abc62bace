# A set of centres, in float64 and in each form that the screen scores them in.

from libc.stdint cimport int32_t

from clusterx._kernels.means.coding cimport (
    FLOATS, LENGTH, N_CODES, SHORTS, Coding, coded_width, floats_from, pack_floats, pack_in_place,
    words_in, write_integers,
)
from clusterx._kernels.means.points cimport Center, Row, Rows, Sum, as_row
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport LANES, ceil_div, real, round_up, store_some


ctypedef struct Book:
    Py_ssize_t n  # in use
    Center* centers
    Rows as_rows
    real* words[N_CODES]  # centre by centre; for sparse rows, in panels
    real longest  # about the origin, where there are integer codes


cdef inline void open_book(
    Book* book, const Coding* coding, const Rows* rows, Py_ssize_t capacity, Arena* arena
) noexcept nogil:
    cdef double* values = <double*>allocate_zeros(arena, capacity * rows.padded, sizeof(double))
    cdef Py_ssize_t n_coded = capacity if rows.offsets == NULL else round_up(capacity, PANEL), j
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


cdef inline void note_longest(Book* book, const Coding* coding) noexcept nogil:
    """Call this once all centres are coded."""
    cdef Py_ssize_t width = coded_width(coding, SHORTS), j
    book.longest = 0
    for j in range(book.n if coding.n_codes > SHORTS else 0):
        book.longest = max(
            book.longest, book.words[SHORTS][j * width + words_in(coding, SHORTS) + LENGTH]
        )


cdef inline void code_centers(
    Book* book, const Coding* coding, const Rows* rows, Py_ssize_t first, real* panel,
    real* integers,
) noexcept nogil:
    """Bring the PANEL centres from `first` up to date. Without scratch, only as floats."""
    cdef Py_ssize_t end = min(first + PANEL, book.n), width = coding.n_columns, j, i
    cdef int32_t[PANEL] indices
    cdef Row row
    for i in range(PANEL):
        indices[i] = <int32_t>min(first + i, end - 1)
    if rows.offsets != NULL:
        panel = book.words[FLOATS] + first * coded_width(coding, FLOATS)
        for i in range(ceil_div(end - first, LANES)):
            pack_in_place(coding, &book.as_rows, indices + i * LANES, panel + i * LANES)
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
    pack_floats(coding, &book.as_rows, indices, panel, NULL)
    write_integers(coding, panel, True, integers, book.words, first, end - first)
