# Diagonal models on long rows, which fill the lanes as they lie and are read in place.
#
# A row's score is summed in the same order wherever it is in a block.

from cython cimport floating
from libc.stdint cimport int32_t

from clusterx._kernels.mixing.block cimport (
    CELLS_AHEAD, Axes, Block, Count, LongRows, Round, count_of, fetch_next, lines_per_part,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, load, load_cells, load_some, prefetch, splat, store, sum_each, vec,
)


cdef enum:
    SUMMED_VECS = 4

ctypedef struct Pair:  # of components
    const double* means[2]
    const double* factors[2]


cdef inline vec cells_at(const floating* first, int n, vec scale, vec origin) noexcept nogil:
    return fmadd(load_cells(first, sizeof(floating) == 4, 0, n), scale, -origin)


cdef inline void add_squares(
    Axes* axes, int height, const floating** rows, LongRows cells, Pair pair, Py_ssize_t column,
    int n, vec* sums,
) noexcept nogil:
    """In the next n columns."""
    cdef vec origin = load_some(cells.origin + column, n), x, gap
    cdef vec[2] means, factors
    cdef int row, j
    for j in range(height):
        means[j] = load_some(pair.means[j] + column, n)
        factors[j] = load_some(pair.factors[j] + column, n)
    for row in range(LANES):
        x = cells_at(rows[row] + column, n, splat(cells.scale), origin)
        for j in range(height):
            gap = x - means[j]
            sums[j * LANES + row] = fmadd(
                gap if Axes is Round else gap * factors[j], gap, sums[j * LANES + row]
            )


cdef inline void square_rows_of(
    Axes* axes, Count* count, const floating* first, const Block* block, Py_ssize_t first_row,
    Pair pair, Py_ssize_t part, Py_ssize_t n_parts, vec* squares,
) noexcept nogil:
    cdef LongRows cells = block.long_rows
    cdef int height = count_of(count), row, j
    cdef Py_ssize_t n_vecs = cells.d // LANES, v
    cdef Py_ssize_t n_fetched = lines_per_part(block, n_parts * n_vecs)
    cdef const floating* rows[LANES]
    cdef vec[2 * LANES] sums
    for row in range(LANES):
        rows[row] = first + min(first_row + row, block.n_rows - 1) * cells.d
    for row in range(height * LANES):
        sums[row] = splat(0)
    for v in range(n_vecs):
        fetch_next(block, part * n_vecs + v, n_fetched)
        add_squares(axes, height, rows, cells, pair, v * LANES, LANES, sums)
    if cells.d % LANES:
        add_squares(axes, height, rows, cells, pair, n_vecs * LANES, <int>(cells.d % LANES), sums)
    for j in range(height):
        squares[j] = sum_each(sums + j * LANES)


cdef inline void square_rows(
    Axes* axes, Count* count, const Block* block, Py_ssize_t first_row, Pair pair, Py_ssize_t part,
    Py_ssize_t n_parts, vec* squares,
) noexcept nogil:
    """From LANES rows to one or two components. `part` counts the calls for one block."""
    cdef const void* first = block.long_rows.first
    if block.long_rows.is_float32:
        square_rows_of(
            axes, count, <const float*>first, block, first_row, pair, part, n_parts, squares
        )
    else:
        square_rows_of(
            axes, count, <const double*>first, block, first_row, pair, part, n_parts, squares
        )


cdef inline void add_columns(
    const floating* first, LongRows cells, const double* weights, const int32_t* picks,
    Py_ssize_t n_picks, Py_ssize_t column, int n_vecs, int n, const double* center, double* firsts,
    double* seconds,
) noexcept nogil:
    """Of n columns in each of a few vectors."""
    cdef vec[SUMMED_VECS] origins, middles, totals, squares
    cdef const floating* row
    cdef vec gap, weight
    cdef Py_ssize_t i
    cdef int v
    for v in range(n_vecs):
        origins[v] = load_some(cells.origin + column + v * LANES, n)
        middles[v] = load_some(center + column + v * LANES, n)
        totals[v] = squares[v] = splat(0)
    for i in range(n_picks):
        row, weight = first + picks[i] * cells.d + column, splat(weights[picks[i]])
        for v in range(n_vecs):
            prefetch(row + CELLS_AHEAD + v * LANES)
            gap = cells_at(row + v * LANES, n, splat(cells.scale), origins[v]) - middles[v]
            totals[v], squares[v] = totals[v] + weight * gap, fmadd(weight * gap, gap, squares[v])
    for v in range(n_vecs):
        store(firsts + column, load(firsts + column) + totals[v])
        if seconds != NULL:
            store(seconds + column, load(seconds + column) + squares[v])
        column += LANES


cdef inline void add_rows_of(
    const floating* first, LongRows cells, const double* weights, const int32_t* picks,
    Py_ssize_t n_picks, const double* center, double* firsts, double* seconds,
) noexcept nogil:
    cdef Py_ssize_t v = 0
    while (v + SUMMED_VECS) * LANES <= cells.d:
        add_columns(
            first, cells, weights, picks, n_picks, v * LANES, SUMMED_VECS, LANES, center, firsts,
            seconds,
        )
        v += SUMMED_VECS
    for v in range(v, ceil_div(cells.d, LANES)):
        add_columns(
            first, cells, weights, picks, n_picks, v * LANES, 1,
            <int>min(cells.d - v * LANES, <int>LANES), center, firsts, seconds,
        )


cdef inline void add_rows(
    const Block* block, const double* weights, Py_ssize_t n_picks, const double* center,
    double* firsts, double* seconds,
) noexcept nogil:
    """The weighted gaps of the picked rows from a centre, and unless NULL their squares."""
    cdef LongRows cells = block.long_rows
    if cells.is_float32:
        add_rows_of(
            <const float*>cells.first, cells, weights, block.picks, n_picks, center, firsts, seconds
        )
    else:
        add_rows_of(
            <const double*>cells.first, cells, weights, block.picks, n_picks, center, firsts,
            seconds,
        )
