"""Float64 tiles from a distance matrix that the user holds, read in place."""

from cython cimport floating
from libc.stdint cimport int64_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.pairs cimport Pairs, Span, row_offset, wrap_pairs
from clusterx._kernels.runtime cimport Arena, Team, allocate, release
from clusterx._kernels.vector cimport prefetch


cdef enum:
    TILE_COLUMNS = 1 << 14
    GATHERED_ROWS = 12
    FETCH_AHEAD = 160  # entries. Those down a column of a condensed matrix all miss the caches.

ctypedef struct Line:  # a row or column of the matrix
    int64_t number
    int64_t offset  # of its entries right of the diagonal

ctypedef struct Source:
    Pairs pairs
    const void* values
    bint is_float32
    Py_ssize_t n
    Py_ssize_t pitch  # between the rows of a square matrix; 0 if it is condensed
    const int64_t* rows  # those in use, or NULL for all
    const int64_t* columns
    Line* picked
    Py_ssize_t n_rising  # the first picked columns, which are in order
    bint is_whole  # every column is picked, in order


cdef inline Line line_of(const Source* source, const int64_t* used, int64_t i) noexcept nogil:
    cdef int64_t number = i if used == NULL else used[i]
    return Line(number, number * source.pitch if source.pitch else row_offset(source.n, number))


cdef inline int64_t place_of(Line row, Line column) noexcept nogil:
    """For a condensed matrix. The diagonal gives some other entry."""
    cdef int64_t above = row.offset + column.number, below = column.offset + row.number
    return max(above if row.number < column.number else below, 0)


cdef inline void gather(
    const Source* source, const floating* values, const Line* rows, int n_rows, Span columns,
    double** out,
) noexcept nogil:
    """For columns in any order."""
    cdef Py_ssize_t lead = FETCH_AHEAD // n_rows, last = source.pairs.n_columns - 1, i
    cdef Line column, ahead
    cdef int row
    for i in range(columns.start, columns.end):
        column, ahead = source.picked[i], source.picked[min(i + lead, last)]
        for row in range(n_rows):
            prefetch(values + place_of(rows[row], ahead))
            out[row][i] = values[place_of(rows[row], column)]


cdef inline void walk_down(
    const Source* source, const floating* values, const Line* rows, const Py_ssize_t* ends,
    int n_rows, Py_ssize_t start, double** out,
) noexcept nogil:
    """For the columns before each row's diagonal, which it reaches at its place in `ends`."""
    cdef Py_ssize_t last = source.pairs.n_columns - 1, end, lead, i
    cdef int64_t[GATHERED_ROWS] numbers
    cdef double* lines[GATHERED_ROWS]
    cdef const floating* entries
    cdef const floating* ahead
    cdef int n_active, row
    while True:
        n_active, end = 0, last + 1
        for row in range(n_rows):
            if ends[row] > start:
                numbers[n_active], lines[n_active] = rows[row].number, out[row]
                end = min(end, ends[row])
                n_active += 1
        if n_active == 0:
            return
        lead = FETCH_AHEAD // n_active
        for i in range(start, end):
            entries = values + source.picked[i].offset
            ahead = values + source.picked[min(i + lead, last)].offset
            for row in range(n_active):
                prefetch(ahead + numbers[row])
                lines[row][i] = entries[numbers[row]]
        start = end


cdef inline void read_along(
    const Source* source, const floating* line, Span columns, double* out
) noexcept nogil:
    cdef const Line* picked = source.picked
    cdef Py_ssize_t last = source.pairs.n_columns - 1, i
    if source.is_whole:
        for i in range(columns.start, columns.end):
            out[i] = line[i]
        return
    if source.pitch and source.n_rising < source.n // 16 < columns.end - columns.start:
        for i in range(source.n * sizeof(floating) // 64):  # most lines are needed, in any order
            prefetch(<const char*>line + 64 * i)
    for i in range(columns.start, columns.end):
        prefetch(line + picked[min(i + FETCH_AHEAD, last)].number)
        out[i] = line[picked[i].number]


cdef inline Py_ssize_t first_from(const Line* lines, Span span, int64_t least) noexcept nogil:
    cdef Py_ssize_t middle
    while span.start < span.end:
        middle = (span.start + span.end) // 2
        if lines[middle].number < least:
            span.start = middle + 1
        else:
            span.end = middle
    return span.start


cdef inline void fill_lines(
    const Source* source, const floating* values, const int64_t* rows, int n_rows, Span columns,
    void** out,
) noexcept nogil:
    cdef Span rising = Span(columns.start, max(min(columns.end, source.n_rising), columns.start))
    cdef Line[GATHERED_ROWS] lines
    cdef double* by_column[GATHERED_ROWS]
    cdef Py_ssize_t[GATHERED_ROWS] ends
    cdef Py_ssize_t start
    cdef int row
    for row in range(n_rows):
        lines[row] = line_of(source, source.rows, rows[row])
        by_column[row] = <double*>out[row] - columns.start
        if source.pitch:
            read_along(source, values + lines[row].offset, columns, by_column[row])
            continue
        start = ends[row] = first_from(source.picked, rising, lines[row].number)
        if start < rising.end and source.picked[start].number == lines[row].number:
            by_column[row][start] = 0
            start += 1
        read_along(source, values + lines[row].offset, Span(start, rising.end), by_column[row])
    if not source.pitch:
        walk_down(source, values, lines, ends, n_rows, columns.start, by_column)
        gather(source, values, lines, n_rows, Span(rising.end, columns.end), by_column)


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    cdef const Source* source = <const Source*>context
    cdef Py_ssize_t done = 0
    cdef int n
    while done < n_rows:
        n = <int>min(n_rows - done, <int>GATHERED_ROWS)
        if source.is_float32:
            fill_lines(source, <const float*>source.values, rows + done, n, columns, out + done)
        else:
            fill_lines(source, <const double*>source.values, rows + done, n, columns, out + done)
        done += n


cdef void pick(void* context, const int64_t* columns, Py_ssize_t n, Team* team) noexcept nogil:
    cdef Source* source = <Source*>context
    cdef Py_ssize_t i
    source.pairs.n_columns, source.n_rising, source.is_whole = n, 1, True
    for i in range(n):
        source.picked[i] = line_of(source, source.columns, i if columns == NULL else columns[i])
        source.is_whole &= source.picked[i].number == i
        if i == source.n_rising and source.picked[i].number > source.picked[i - 1].number:
            source.n_rising += 1
    source.pairs.square, source.pairs.square_pitch = NULL, source.pitch
    if source.pitch and source.is_whole and source.rows == NULL and not source.is_float32:
        source.pairs.square = <const double*>source.values


cdef class MatrixPairs:
    """All of a matrix among n rows, or if both lists are given, those rows and columns.

    For a row and itself it gives 0 or, among picked columns or from a square matrix, anything.
    """

    cdef Source source
    cdef Arena arena
    cdef object arrays

    def __init__(self, values, Py_ssize_t n, const int64_t[::1] rows, const int64_t[::1] columns):
        cdef Source* source = &self.source
        self.arrays = values, rows, columns
        source.values = address_of(values)
        source.is_float32, source.n = values.itemsize == 4, n
        source.pitch = values.strides[0] // values.itemsize if values.ndim == 2 else 0
        source.pairs = Pairs(
            fill=fill,
            pick=pick,
            n_rows=n if rows is None else rows.shape[0],
            n_columns=n if rows is None else columns.shape[0],
            itemsize=sizeof(double),
            column_step=1,
            tile_columns=TILE_COLUMNS,
            scratch_bytes=0,
            pair_cost=8,
            square=NULL,
            square_pitch=0,
            has_fault=False,
        )
        if rows is not None:
            source.rows, source.columns = &rows[0], &columns[0]
        source.picked = <Line*>allocate(&self.arena, source.pairs.n_columns, sizeof(Line))
        if self.arena.failed:
            raise MemoryError
        pick(source, NULL, source.pairs.n_columns, NULL)

    def __dealloc__(self):
        release(&self.arena)

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
