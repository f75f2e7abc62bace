# Rows in the forms that the screen scores: float32 about an origin, or rounded to integers.
#
# Every form is a panel of 32-bit words (tile.pxd), which hold one, two or four columns.
# After the words come a few facts about each row, as if they were more columns.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.elementary cimport whole_number_shift
from clusterx._kernels.means.points cimport Row, Rows, are_in_place, row_at, values_from, write_row
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros
from clusterx._kernels.tile cimport FETCH_AHEAD, PANEL, PANEL_VECS, unpack_panel
from clusterx._kernels.vector cimport (
    HAS_VNNI, FAST_SHORTS, LANES, WIDE_LANES, add_short_products, as_bits, as_vec, bits, fmadd,
    from_integers, load, load_some, narrow, prefetch, real, round_up, splat, splat_bits, store,
    store_transposed, vabs, vec, vmax, vsqrt, wide, wide_load, wide_splat,
)


cdef enum:
    FLOATS = 0
    SHORTS = 1
    BYTES = 2
    N_CODES = 3
    SHORT_LENGTH = 32000  # of a row in int16, so that no dot product overflows
    MAX_INTEGER_WIDTH = 32768
    ORIGIN_LEVELS = 5

cdef enum:  # the facts. FLOATS have the first, SHORTS three, BYTES all
    LENGTH
    STEP  # a row stands for its integers x step
    SQUARE  # SHORTS: of the rounded row; BYTES: of the row itself
    RESIDUAL  # the length of the rounding error
    BIAS  # what the other side's added 128 contributes to a dot product

ctypedef struct Coding:
    Py_ssize_t n_columns  # of floats: the width, padded to whole words of bytes
    int n_codes  # the codes below this are worth using
    double* origin
    real* float_origin
    bint scales_in_float32


cdef inline Py_ssize_t words_in(const Coding* coding, int code) noexcept nogil:
    return coding.n_columns >> code


cdef inline Py_ssize_t coded_width(const Coding* coding, int code) noexcept nogil:
    return words_in(coding, code) + 1 + 2 * code


cdef inline void find_origin(const Rows* rows, Py_ssize_t n_samples, double* levels) noexcept nogil:
    """The remedian of 3^levels spaced rows: central, and unmoved by a few outliers.

    `levels` has three rows per level, and then one for the result.
    """
    cdef Py_ssize_t padded = rows.padded, sample, place, column
    cdef double* triple
    cdef double* median
    cdef double a, b
    cdef Row row
    cdef int level
    for sample in range(n_samples):
        median = levels + sample % 3 * padded
        row = row_at(rows, (2 * sample + 1) * rows.n // (2 * n_samples), median)
        write_row(&row, median, padded)
        place, level = sample, 0
        while place % 3 == 2:
            triple = levels + 3 * level * padded
            place, level = place // 3, level + 1
            median = levels + (3 * level + place % 3) * padded
            for column in range(padded):
                a, b = triple[column], triple[padded + column]
                median[column] = max(min(a, b), min(max(a, b), triple[2 * padded + column]))


cdef inline void plan_coding(
    Coding* coding, const Rows* rows, Py_ssize_t k, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t width = rows.width, padded = round_up(width, 16), column
    cdef bint takes_integers = rows.offsets == NULL and width <= MAX_INTEGER_WIDTH
    cdef bint is_enough = width >= 8 and k >= 16 or width >= 64 and k >= 8  # to repay rounding
    cdef int n_levels = 1, n_samples = 3
    cdef double* levels
    coding.n_codes = 1
    if takes_integers and FAST_SHORTS and is_enough and rows.n >= 512:
        coding.n_codes = 3 if HAS_VNNI and width >= 96 and k >= 96 else 2
    coding.n_columns = width if coding.n_codes == 1 else round_up(width, 4)
    coding.scales_in_float32 = 1e-37 < rows.scale < 1e37
    coding.origin = <double*>allocate_zeros(arena, padded, sizeof(double))
    coding.float_origin = <real*>allocate_zeros(arena, padded, sizeof(real))
    if rows.offsets != NULL:
        return
    while n_levels < ORIGIN_LEVELS and 48 * n_samples <= rows.n:
        n_levels, n_samples = n_levels + 1, 3 * n_samples
    levels = <double*>allocate(arena, (3 * n_levels + 1) * rows.padded, sizeof(double))
    if arena.failed:
        return
    find_origin(rows, n_samples, levels)
    memcpy(coding.origin, levels + 3 * n_levels * rows.padded, width * sizeof(double))
    for column in range(width):
        coding.float_origin[column] = <real>coding.origin[column]


cdef inline vec floats_from(const Coding* coding, const Row* row, Py_ssize_t column) noexcept nogil:
    """Subtracting before rounding keeps the digits of rows that lie far from 0."""
    cdef wide low = values_from(row, column) - wide_load(coding.origin + column)
    cdef wide high = wide_splat(0)
    column += WIDE_LANES
    if LANES > 1 and column < row.n_values:
        high = values_from(row, column) - wide_load(coding.origin + column)
    return narrow(low, high)


cdef inline void pack_in_place(
    const Coding* coding, const Rows* rows, const int32_t* indices, real* out
) noexcept nogil:
    cdef const char* values = rows.values
    cdef Py_ssize_t width = rows.width, stride = rows.stride, column = 0
    cdef Row row = Row(NULL, NULL, width, rows.scale, False)
    cdef vec[LANES] block
    cdef vec origin
    cdef int lane
    while column < coding.n_columns:
        if rows.is_float32:
            origin = load(coding.float_origin + column)
            for lane in range(LANES):
                if column + FETCH_AHEAD < width:
                    prefetch(<real*>(values + indices[lane] * stride) + column + FETCH_AHEAD)
                block[lane] = fmadd(
                    load_some(<real*>(values + indices[lane] * stride) + column, width - column),
                    splat(<real>row.factor), -origin,
                )
        else:
            for lane in range(LANES):
                row.values = values + indices[lane] * stride
                if column + FETCH_AHEAD // 2 < width:
                    prefetch(<double*>row.values + column + FETCH_AHEAD // 2)
                    prefetch(<double*>row.values + column + FETCH_AHEAD // 2 + 8)
                block[lane] = floats_from(coding, &row, column)
        store_transposed(
            block, <int>min(coding.n_columns - column, <int>LANES), out + column * PANEL, PANEL
        )
        column += LANES


cdef inline void pack_any(
    const Coding* coding, const Rows* rows, const int32_t* indices, real* out, double* scratch
) noexcept nogil:
    cdef Row[LANES] lanes
    cdef vec[LANES] block
    cdef Py_ssize_t column = 0
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = row_at(
            rows, indices[lane], NULL if rows.layout == NULL else scratch + lane * rows.padded
        )
    while column < coding.n_columns:
        for lane in range(LANES):
            block[lane] = floats_from(coding, lanes + lane, column)
        store_transposed(
            block, <int>min(coding.n_columns - column, <int>LANES), out + column * PANEL, PANEL
        )
        column += LANES


cdef inline void pack_floats(
    const Coding* coding, const Rows* rows, const int32_t* indices, real* panel, double* scratch
) noexcept nogil:
    """Gather PANEL dense rows. `scratch` has room for LANES rows if they need converting."""
    cdef vec[PANEL_VECS] even, odd
    cdef vec value
    cdef Py_ssize_t column
    cdef int v
    cdef int32_t[PANEL] in_table
    if rows.layout != NULL or rows.factors != NULL or (
        rows.is_float32 and not coding.scales_in_float32
    ):
        for v in range(PANEL_VECS):
            pack_any(coding, rows, indices + v * LANES, panel + v * LANES, scratch)
    else:
        if rows.subset != NULL:
            for v in range(PANEL):
                in_table[v] = <int32_t>rows.subset[indices[v]]
            indices = in_table
        for v in range(PANEL_VECS):
            pack_in_place(coding, rows, indices + v * LANES, panel + v * LANES)
    for v in range(PANEL_VECS):
        even[v], odd[v] = splat(1e-30), splat(0)  # more than underflow can lose
    for column in range(coding.n_columns):
        for v in range(PANEL_VECS):
            value = load(panel + column * PANEL + v * LANES)
            even[v], odd[v] = odd[v], fmadd(value, value, even[v])
    for v in range(PANEL_VECS):
        store(panel + coding.n_columns * PANEL + v * LANES, vsqrt(even[v] + odd[v]))


cdef inline void round_to_shorts(
    const Coding* coding, const real* panel, real* words
) noexcept nogil:
    cdef Py_ssize_t n_words = words_in(coding, SHORTS), i
    cdef real* facts = words + n_words * PANEL
    cdef vec shift = whole_number_shift(), length, gain, step, square, word
    cdef bits low, high
    cdef int lane, v
    for v in range(PANEL_VECS):
        lane = v * LANES
        length = load(panel + coding.n_columns * PANEL + lane)
        gain = splat(SHORT_LENGTH) / length
        step = length * splat(1.0 / SHORT_LENGTH)
        square = splat(0)
        for i in range(n_words):
            low = as_bits(fmadd(load(panel + 2 * i * PANEL + lane), gain, shift))
            high = as_bits(fmadd(load(panel + (2 * i + 1) * PANEL + lane), gain, shift))
            word = as_vec((low & splat_bits(0xFFFF)) | (high << 16))
            square = add_short_products(square, word, word)
            store(words + i * PANEL + lane, word)
        store(facts + LENGTH * PANEL + lane, length)
        store(facts + STEP * PANEL + lane, step)
        store(facts + SQUARE * PANEL + lane, from_integers(square) * step * step)


cdef inline void round_to_bytes(
    const Coding* coding, const real* panel, bint is_signed, real* words
) noexcept nogil:
    """An unsigned byte is its integer plus 128."""
    cdef Py_ssize_t i, column
    cdef real* facts = words + words_in(coding, BYTES) * PANEL
    cdef vec shift = whole_number_shift() + splat(0 if is_signed else 128)
    cdef vec largest, gain, step, value, rounded, length
    cdef vec[4] errors, totals
    cdef bits word
    cdef int lane, v, byte
    for v in range(PANEL_VECS):
        lane = v * LANES
        largest = splat(1e-15)
        for column in range(coding.n_columns):
            largest = vmax(largest, vabs(load(panel + column * PANEL + lane)))
        gain, step = splat(127) / largest, largest * splat(1.0 / 127)
        for byte in range(4):
            errors[byte], totals[byte] = splat(0), splat(0)
        for i in range(words_in(coding, BYTES)):
            word = splat_bits(0)
            for byte in range(4):
                value = load(panel + (4 * i + byte) * PANEL + lane)
                rounded = fmadd(value, gain, shift)
                word = word | ((as_bits(rounded) & splat_bits(255)) << (8 * byte))
                rounded = rounded - shift
                value = fmadd(value, gain, -rounded)
                errors[byte] = fmadd(value, value, errors[byte])
                totals[byte] = totals[byte] + rounded
            store(words + i * PANEL + lane, as_vec(word))
        length = load(panel + coding.n_columns * PANEL + lane)
        store(facts + LENGTH * PANEL + lane, length)
        store(facts + STEP * PANEL + lane, step)
        store(facts + SQUARE * PANEL + lane, length * length)
        store(
            facts + BIAS * PANEL + lane,
            (totals[0] + totals[1] + totals[2] + totals[3]) * splat(128),
        )
        store(
            facts + RESIDUAL * PANEL + lane,
            vsqrt(errors[0] + errors[1] + errors[2] + errors[3]) * step * splat(1.01),
        )


cdef inline void write_integers(
    const Coding* coding, const real* floats, bint is_signed, real* scratch, real** coded_rows,
    Py_ssize_t first, Py_ssize_t n_rows,
) noexcept nogil:
    """Write a panel's rows to their places in the array of each integer code."""
    cdef Py_ssize_t width
    cdef int code
    for code in range(SHORTS, coding.n_codes):
        if code == SHORTS:
            round_to_shorts(coding, floats, scratch)
        else:
            round_to_bytes(coding, floats, is_signed, scratch)
        width = coded_width(coding, code)
        unpack_panel(scratch, PANEL, width, n_rows, coded_rows[code] + first * width)
