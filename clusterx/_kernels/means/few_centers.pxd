# The nearest of a few centres to long, dense rows, which would take longer to pack than to measure.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from clusterx._kernels.means.points cimport Center, Row, Rows, row_at, squared_distance, values_from
from clusterx._kernels.vector cimport (
    WIDE_LANES, ceil_div, prefetch, wide, wide_fmadd, wide_load, wide_splat, wide_sum,
)


cdef enum:
    MOST_CENTERS = 8
    COLUMNS_PER_CENTER = 64
    ROWS = 2 + WIDE_LANES // 8 * 2  # at a time, against
    CENTERS = 4


cdef inline bint suits_few_centers(const Rows* rows, Py_ssize_t k) noexcept nogil:
    cdef bint is_dense = rows.offsets == NULL and rows.layout == NULL
    cdef int most = <int>CENTERS if rows.is_float32 else <int>MOST_CENTERS
    return is_dense and k <= most and rows.width >= COLUMNS_PER_CENTER * max(k, 2)


cdef inline void add_squares(
    const Row* rows, const double** centers, Py_ssize_t column, wide* sums
) noexcept nogil:
    cdef wide values, gap
    cdef int i, j
    for i in range(ROWS):
        values = values_from(rows + i, column)
        for j in range(CENTERS):
            gap = values - wide_load(centers[j] + column)
            sums[i * CENTERS + j] = wide_fmadd(gap, gap, sums[i * CENTERS + j])


cdef inline void square_block(
    const Row* given, bint is_float32, const Row* following, const double** centers, double* squares
) noexcept nogil:
    """Into lines of MOST_CENTERS. The following rows are fetched meanwhile."""
    cdef Py_ssize_t width = given.n_values, column = 0
    cdef wide[ROWS * CENTERS] sums
    cdef Row[ROWS] rows
    cdef int i
    for i in range(ROWS):
        rows[i] = Row(given[i].values, NULL, width, given[i].factor, is_float32)
    for i in range(ROWS * CENTERS):
        sums[i] = wide_splat(0)
    while column + WIDE_LANES <= width:
        for i in range(ROWS):
            prefetch(<const char*>following[i].values + column * (4 if is_float32 else 8))
        add_squares(rows, centers, column, sums)
        column += WIDE_LANES
    if column < width:
        add_squares(rows, centers, column, sums)
    for i in range(ROWS * CENTERS):
        squares[i // CENTERS * MOST_CENTERS + i % CENTERS] = wide_sum(sums[i])


cdef inline int32_t settled(
    const Row* row, const Center* centers, Py_ssize_t k, const double* squares
) noexcept nogil:
    """These sums differ from the deciding formula's in their order: that has the close calls."""
    cdef double least = INFINITY, second = INFINITY, square
    cdef int32_t nearest = 0, j
    for j in range(k):
        nearest = j if squares[j] < least else nearest
        least, second = min(least, squares[j]), min(second, max(least, squares[j]))
    if least * (1 + 1e-15 * row.n_values) + 1e-290 < second:
        return nearest
    least = INFINITY
    for j in range(k):
        square = squared_distance(row, centers + j)
        nearest, least = j if square < least else nearest, min(least, square)
    return nearest


cdef inline void label_by_few(
    const Rows* rows, Py_ssize_t first, Py_ssize_t end, const Center* centers, Py_ssize_t k,
    int32_t* labels,
) noexcept nogil:
    """The centres' factors are 1."""
    cdef const double* values[MOST_CENTERS]
    cdef double[ROWS * MOST_CENTERS] squares
    cdef Row[2 * ROWS] own
    cdef Py_ssize_t i, j
    for j in range(MOST_CENTERS):
        values[j] = centers[min(j, k - 1)].values
    while first < end:
        for i in range(2 * ROWS):
            own[i] = row_at(rows, min(first + i, end - 1), NULL)
        for j in range(ceil_div(k, CENTERS)):
            if rows.is_float32:
                square_block(own, True, own + ROWS, values + j * CENTERS, squares + j * CENTERS)
            else:
                square_block(own, False, own + ROWS, values + j * CENTERS, squares + j * CENTERS)
        for i in range(min(end - first, <int>ROWS)):
            labels[first + i] = settled(own + i, centers, k, squares + i * MOST_CENTERS)
        first += ROWS
