# Rows and centres in float64, and the distance between them that settles every decision.

from libc.stdint cimport int64_t
from libc.string cimport memset

from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.means.cells cimport Layout, read_cells
from clusterx._kernels.vector cimport (
    WIDE_LANES, load_cells, prefetch, wide, wide_fmadd, wide_load, wide_splat, wide_store, wide_sum,
)


ctypedef struct Rows:
    const char* values
    Py_ssize_t n
    Py_ssize_t width
    Py_ssize_t padded  # the width of a centre: whole vectors, ending in zeros
    Py_ssize_t stride  # between dense rows, in bytes
    bint is_float32  # as `row_at` gives them
    const Layout* layout  # if rows must be converted as they are read
    const int64_t* indices  # for sparse rows
    const int64_t* offsets
    const int64_t* subset  # the rows in use, if not all
    double scale
    const double* factors  # by row, instead of `scale`: 1 / length, for cosine
    const double* weights  # above 0, or NULL

# A compile-time switch: see `are_narrow`.
ctypedef struct Narrow:
    char unused
ctypedef struct General:
    char unused

ctypedef fused Shape:
    Narrow
    General

ctypedef struct Row:  # stands for values x factor
    const void* values
    const int64_t* indices  # NULL if dense
    Py_ssize_t n_values
    double factor
    bint is_float32

ctypedef struct Sum:  # high + low, to twice the precision
    double high
    double low

ctypedef struct Center:  # stands for values x factor
    double* values
    double factor
    Sum square  # of the values; this and the count are kept only for sparse rows
    Py_ssize_t n_nonzero


cdef inline void add_to(Sum* total, double term) noexcept nogil:
    """Knuth's two-sum."""
    cdef double high = total.high + term
    cdef double added = high - total.high
    total.low += (total.high - (high - added)) + (term - added)
    total.high = high


cdef inline void add_wide(double* high, double* low, wide term) noexcept nogil:
    """The same across lanes."""
    cdef wide before = wide_load(high)
    cdef wide after = before + term
    cdef wide added = after - before
    wide_store(high, after)
    wide_store(low, wide_load(low) + ((before - (after - added)) + (term - added)))


cdef inline double weight_of(const Rows* rows, Py_ssize_t index) noexcept nogil:
    return 1 if rows.weights == NULL else rows.weights[index]


cdef inline bint are_in_place(const Rows* rows) noexcept nogil:
    """Whether row i is simply at values + i x stride, times `scale`."""
    return (
        rows.layout == NULL and rows.offsets == NULL and rows.subset == NULL
        and rows.factors == NULL
    )


cdef inline bint are_narrow(const Rows* rows) noexcept nogil:
    """Whether they are in place, without weights, and one vector each."""
    return are_in_place(rows) and rows.weights == NULL and rows.padded == WIDE_LANES


cdef inline bint are_long(const Rows* rows) noexcept nogil:
    """Whether they are read where they lie, and `prefetch_row` fetches only their starts."""
    return rows.layout == NULL and rows.offsets == NULL and rows.stride > 1024


cdef inline Rows rows_as(Shape* shape, const Rows* rows) noexcept nogil:
    """A copy, from which the compiler sees what narrow rows do not need."""
    if Shape is Narrow:
        return Rows(
            rows.values, rows.n, min(rows.width, <int>WIDE_LANES), WIDE_LANES, rows.stride,
            rows.is_float32, NULL, NULL, NULL, NULL, rows.scale, NULL, NULL,
        )
    else:
        return rows[0]


cdef inline Row row_at(const Rows* rows, Py_ssize_t index, double* scratch) noexcept nogil:
    """`scratch` has room for a row, and is used if rows need converting."""
    cdef Row row = Row(NULL, NULL, rows.width, rows.scale, rows.is_float32)
    if rows.factors != NULL:
        row.factor = rows.factors[index]
    if rows.subset != NULL:
        index = rows.subset[index]
    if rows.offsets != NULL:
        row.values = rows.values + rows.offsets[index] * (4 if rows.is_float32 else 8)
        row.indices = rows.indices + rows.offsets[index]
        row.n_values = rows.offsets[index + 1] - rows.offsets[index]
    elif rows.layout != NULL:
        read_cells(rows.layout, rows.values + index * rows.stride, rows.width, scratch)
        row.values = scratch
    else:
        row.values = rows.values + index * rows.stride
    return row


cdef inline Py_ssize_t lines_to_fetch(Py_ssize_t row_bytes) noexcept nogil:
    """One more than a row fills, since it may start anywhere; the processor follows long rows."""
    return min((row_bytes + 127) >> 6, 13)


cdef inline void prefetch_row(const Rows* rows, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t line
    if rows.layout == NULL and rows.offsets == NULL:
        index = index if rows.subset == NULL else rows.subset[index]
        for line in range(lines_to_fetch(rows.stride)):
            prefetch(rows.values + index * rows.stride + 64 * line)


cdef inline void fetch_after(const Rows* rows, const Row* row) noexcept nogil:
    """In a pass over consecutive rows."""
    fetch_ahead(row.values, rows.stride if rows.layout == NULL and rows.offsets == NULL else 0)


cdef inline double value_at(const Row* row, Py_ssize_t cell) noexcept nogil:
    if row.is_float32:
        return (<const float*>row.values)[cell] * row.factor
    return (<const double*>row.values)[cell] * row.factor


cdef inline wide values_from(const Row* row, Py_ssize_t column) noexcept nogil:
    """A dense row's next vector, with zeros past its end."""
    cdef wide values = load_cells(row.values, row.is_float32, column, row.n_values - column)
    return values * wide_splat(row.factor)


cdef inline void write_row(const Row* row, double* out, Py_ssize_t padded) noexcept nogil:
    cdef Py_ssize_t i
    if row.indices == NULL:
        for i in range(padded // WIDE_LANES):
            wide_store(out + i * WIDE_LANES, values_from(row, i * WIDE_LANES))
    else:
        memset(out, 0, padded * sizeof(double))
        for i in range(row.n_values):
            out[row.indices[i]] = value_at(row, i)


cdef inline Row as_row(const Center* center, Py_ssize_t width) noexcept nogil:
    return Row(center.values, NULL, width, center.factor, False)


cdef inline void note_length(Center* center, const Rows* rows) noexcept nogil:
    """Call this after changing a centre's values."""
    cdef double[WIDE_LANES] high, low
    cdef Py_ssize_t i, n_nonzero = 0
    cdef Row row = Row(center.values, NULL, rows.width, 1, False)
    cdef wide values
    if rows.offsets == NULL:
        return
    wide_store(high, wide_splat(0))
    wide_store(low, wide_splat(0))
    for i in range(rows.padded // WIDE_LANES):
        values = values_from(&row, i * WIDE_LANES)
        add_wide(high, low, values * values)
    for i in range(rows.width):
        n_nonzero += center.values[i] != 0
    center.square, center.n_nonzero = Sum(0, wide_sum(wide_load(low))), n_nonzero
    for i in range(WIDE_LANES):
        add_to(&center.square, high[i])


cdef inline double strided_distance(
    const Row* row, const Center* center, Py_ssize_t stride
) noexcept nogil:
    """The columns outside a sparse row add the centre's square less its part inside the row.

    That difference is taken in twice the precision, so it is as good as a direct sum.
    """
    cdef Sum inside = Sum(0, 0)
    cdef double total = 0, value, gap, outside
    cdef Py_ssize_t cell, n_nonzero = 0
    for cell in range(row.n_values):
        value = center.values[row.indices[cell] * stride]
        gap = value_at(row, cell) - value * center.factor
        total += gap * gap
        add_to(&inside, value * value)
        n_nonzero += value != 0
    if n_nonzero == center.n_nonzero:
        return total
    outside = (center.square.high - inside.high) + (center.square.low - inside.low)
    return total + max(outside, 0) * center.factor * center.factor


cdef inline double squared_distance(const Row* row, const Center* center) noexcept nogil:
    cdef wide even = wide_splat(0), odd = wide_splat(0), factor = wide_splat(center.factor), gap
    cdef Py_ssize_t column = 0
    if row.indices != NULL:
        return strided_distance(row, center, 1)
    while column + 2 * WIDE_LANES <= row.n_values:
        gap = values_from(row, column) - wide_load(center.values + column) * factor
        even = wide_fmadd(gap, gap, even)
        column += WIDE_LANES
        gap = values_from(row, column) - wide_load(center.values + column) * factor
        odd = wide_fmadd(gap, gap, odd)
        column += WIDE_LANES
    while column < row.n_values:
        gap = values_from(row, column) - wide_load(center.values + column) * factor
        even = wide_fmadd(gap, gap, even)
        column += WIDE_LANES
    return wide_sum(even + odd)
