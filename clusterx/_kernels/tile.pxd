# The one loop behind every distance.
#
# A panel holds PANEL rows, column by column, so that a vector spans rows. `accumulate` combines
# a few other rows with a panel, and keeps all their sums in registers. What is summed is a Term.
# Each pair's sum has a lane to itself, so its bits do not depend on the rows beside it.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from clusterx._kernels.elementary cimport count_bits, power_of
from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.vector cimport (
    LANES, add_byte_products, add_fused_short_products, add_short_products, as_bits, fmadd, if_less,
    largest_lane, least_lane, less_mask, load, load_first, load_some, prefetch, real, splat, store,
    store_some, store_transposed, vabs, vec, vmax, vmin,
)


cdef enum:
    PANEL_VECS = 2
    PANEL = PANEL_VECS * LANES
    TILE_ROWS = 6
    TALL_ROWS = 8
    LONG_ROW = 128
    FETCH_AHEAD = 64  # cells; packing reads more rows at once than the processor follows

# Terms. A struct's type is a compile-time switch; NaN is a missing cell where one is allowed.
ctypedef struct SquaredGap:
    char unused
ctypedef struct AbsoluteGap:
    char unused
ctypedef struct LargestGap:  # skips NaN
    char unused
ctypedef struct RelativeGap:  # skips NaN and 0 / 0
    char unused
ctypedef struct AnyGap:  # skips NaN
    char unused
ctypedef struct WholePower:  # skips NaN
    int exponent
ctypedef struct AnyPower:  # skips NaN
    real exponent
ctypedef struct CappedGap:  # skips NaN
    const real* caps
    const real* factors
ctypedef struct EitherSet:  # of cells that are 0, 1 or NaN; skips NaN
    const real* factors
ctypedef struct Product:
    char unused
ctypedef struct SharedBits:
    char unused
ctypedef struct ShortProducts:  # int32 sums
    char unused
ctypedef struct FusedShortProducts:  # the same in one instruction
    char unused
ctypedef struct ByteProducts:  # int32 sums; the panel's bytes are unsigned
    char unused

ctypedef fused Term:
    SquaredGap
    AbsoluteGap
    LargestGap
    RelativeGap
    AnyGap
    WholePower
    AnyPower
    CappedGap
    EitherSet
    Product
    SharedBits
    ShortProducts
    FusedShortProducts
    ByteProducts

# The rows that meet a panel at once.
ctypedef struct FullStrip:
    const real* rows[TILE_ROWS]
ctypedef struct TallStrip:  # meets only the first vector of a panel
    const real* rows[TALL_ROWS]
ctypedef struct TwoRows:
    const real* rows[2]
ctypedef struct OneRow:
    const real* rows[1]

ctypedef fused Strip:
    FullStrip
    TallStrip
    TwoRows
    OneRow


cdef inline int height_of(Strip* strip) noexcept nogil:
    if Strip is FullStrip or Strip is TallStrip:
        return <int>TILE_ROWS if Strip is FullStrip else <int>TALL_ROWS
    else:
        return 2 if Strip is TwoRows else 1


cdef inline int vecs_of(Strip* strip) noexcept nogil:
    return 1 if Strip is TallStrip else <int>PANEL_VECS


cdef inline void pack_panel(const real** rows, Py_ssize_t width, real* panel) noexcept nogil:
    """From PANEL rows."""
    cdef vec[LANES] block
    cdef Py_ssize_t column
    cdef int v, lane
    for v in range(PANEL_VECS):
        column = 0
        while column < width:
            for lane in range(LANES):
                if column + FETCH_AHEAD < width:
                    prefetch(rows[v * LANES + lane] + column + FETCH_AHEAD)
                block[lane] = load_some(rows[v * LANES + lane] + column, width - column)
            store_transposed(
                block, <int>min(width - column, <int>LANES), panel + column * PANEL + v * LANES,
                PANEL,
            )
            column += LANES


cdef inline void pack_narrow(const real* rows, int width, real* panel) noexcept nogil:
    """The same from consecutive rows that each fit in a vector."""
    cdef vec[LANES] block
    cdef int v, lane
    fetch_ahead(rows, PANEL * width * sizeof(real))
    for v in range(PANEL_VECS):
        if width == 1:
            store(panel + v * LANES, load(rows + v * LANES))
            continue
        for lane in range(LANES):
            block[lane] = load_first(rows + (v * LANES + lane) * width, width)
        store_transposed(block, width, panel + v * LANES, PANEL)


cdef inline void unpack_panel(
    const real* panel, Py_ssize_t stride, Py_ssize_t width, Py_ssize_t n_rows, real* rows
) noexcept nogil:
    """To consecutive rows. The panel's columns are `stride` apart."""
    cdef vec[LANES] block, by_row
    cdef Py_ssize_t column
    cdef int v, lane
    for v in range(PANEL_VECS):
        column = 0
        while column < width:
            for lane in range(LANES):
                block[lane] = load(panel + min(column + lane, width - 1) * stride + v * LANES)
            store_transposed(block, LANES, <real*>by_row, LANES)
            for lane in range(min(n_rows - v * LANES, <int>LANES)):
                store_some(rows + (v * LANES + lane) * width + column, by_row[lane], width - column)
            column += LANES


cdef inline real largest_of(const real* lanes) noexcept nogil:
    """Among PANEL values, without the NaN ones."""
    cdef vec largest = splat(-INFINITY)
    cdef int v
    for v in range(PANEL_VECS):
        largest = vmax(load(lanes + v * LANES), largest)
    return largest_lane(largest)


cdef inline real least_of(const real* lanes) noexcept nogil:
    cdef vec least = splat(INFINITY)
    cdef int v
    for v in range(PANEL_VECS):
        least = vmin(load(lanes + v * LANES), least)
    return least_lane(least)


cdef inline uint64_t lanes_under(const real* lanes, real limit) noexcept nogil:
    """Among PANEL values, a bit for each."""
    cdef uint64_t found = 0
    cdef int v
    for v in range(PANEL_VECS):
        found |= <uint64_t>less_mask(load(lanes + v * LANES), splat(limit)) << (v * LANES)
    return found


cdef inline uint64_t lanes_over(const real* lanes, real limit) noexcept nogil:
    cdef uint64_t found = 0
    cdef int v
    for v in range(PANEL_VECS):
        found |= <uint64_t>less_mask(splat(limit), load(lanes + v * LANES)) << (v * LANES)
    return found


cdef inline vec whole_power_of(vec x, int exponent) noexcept nogil:
    cdef vec power = x
    while exponent > 1:
        power = power * x
        exponent -= 1
    return power


cdef inline vec combine(Term* term, vec total, vec x, vec y, Py_ssize_t column) noexcept nogil:
    cdef vec zero = splat(0)
    cdef vec gap = y - x
    if Term is SquaredGap:
        return fmadd(gap, gap, total)
    elif Term is AbsoluteGap:
        return total + vabs(gap)
    elif Term is LargestGap:
        return vmax(vabs(gap), total)
    elif Term is RelativeGap:
        return total + vmax(vabs(gap) / (vabs(x) + vabs(y)), zero)
    elif Term is AnyGap:
        return if_less(zero, vabs(gap), total + splat(1), total)
    elif Term is WholePower:
        return total + whole_power_of(vmax(vabs(gap), zero), term.exponent)
    elif Term is AnyPower:
        return total + power_of(vmax(vabs(gap), zero), term.exponent)
    elif Term is CappedGap:
        gap = vmin(vmax(vabs(gap), zero), splat(term.caps[column]))
        return fmadd(gap, splat(term.factors[column]), total)
    elif Term is EitherSet:
        return if_less(zero, x + y, total + splat(term.factors[column]), total)
    elif Term is Product:
        return fmadd(x, y, total)
    elif Term is SharedBits:
        return total + count_bits(as_bits(x) & as_bits(y))
    elif Term is ShortProducts:
        return add_short_products(total, y, x)
    elif Term is FusedShortProducts:
        return add_fused_short_products(total, y, x)
    else:
        return add_byte_products(total, y, x)


cdef inline Py_ssize_t chunk_columns() noexcept nogil:
    """How many terms may be summed plainly within the promised relative error."""
    return 128 if sizeof(real) == 4 else 65536


cdef inline vec carry(vec* total, vec carried, vec chunk) noexcept nogil:
    """Compensated summation across chunks. Return what was lost, which starts the next chunk."""
    total[0] = carried + chunk
    return if_less(total[0], splat(INFINITY), chunk - (total[0] - carried), splat(0))


cdef inline void accumulate(
    Term* term, Strip* strip, const real* panel, Py_ssize_t start, Py_ssize_t end, vec* sums
) noexcept nogil:
    """Sum columns `start` to `end` into `sums`: the strip's rows x its vectors."""
    cdef int height = height_of(strip), n_vecs = vecs_of(strip)
    cdef bint is_exact = (
        Term is LargestGap or Term is ShortProducts or Term is FusedShortProducts
        or Term is ByteProducts
    )
    cdef bint has_carried = False
    cdef vec[TILE_ROWS * PANEL_VECS] running
    cdef vec x
    cdef Py_ssize_t column, stop
    cdef int row, v, i
    for i in range(height * n_vecs):
        running[i] = splat(0)
    while True:
        stop = end if is_exact else min(end, start + chunk_columns())
        for column in range(start, stop):
            for row in range(height):
                x = splat(strip.rows[row][column])
                for v in range(n_vecs):
                    i = row * n_vecs + v
                    running[i] = combine(
                        term, running[i], x, load(panel + column * PANEL + v * LANES), column
                    )
        if stop == end:
            break
        for i in range(height * n_vecs):
            running[i] = carry(sums + i, sums[i] if has_carried else splat(0), running[i])
        has_carried = True
        start = stop
    for i in range(height * n_vecs):
        sums[i] = sums[i] + running[i] if has_carried else running[i]


cdef inline void square_gaps_unpacked(
    const real* x, const real* rows, Py_ssize_t width, bint are_far, vec* sums
) noexcept nogil:
    """What `accumulate` gives for one row and PANEL consecutive ones, which need no panel.

    Rows that `are_far` are too many to be in cache.
    """
    cdef vec[PANEL_VECS] running
    cdef vec[LANES] gaps, by_column
    cdef Py_ssize_t column = 0, ahead
    cdef vec own
    cdef int v, lane
    for v in range(PANEL_VECS):
        running[v] = sums[v] = splat(0)
    while column + LANES <= width:
        own = load(x + column)
        ahead = FETCH_AHEAD + (0 if column + FETCH_AHEAD < width else (PANEL - 1) * width)
        for v in range(PANEL_VECS):
            for lane in range(LANES):
                gaps[lane] = load(rows + (v * LANES + lane) * width + column) - own
                if are_far and width > LONG_ROW:
                    prefetch(rows + (v * LANES + lane) * width + column + ahead)
            store_transposed(gaps, LANES, <real*>by_column, LANES)
            for lane in range(LANES):
                running[v] = fmadd(by_column[lane], by_column[lane], running[v])
        if width <= LONG_ROW:
            fetch_ahead(rows + PANEL * (width + column), PANEL * LANES * sizeof(real))
        column += LANES
        if column % chunk_columns() == 0 and column < width:
            for v in range(PANEL_VECS):
                running[v] = carry(sums + v, sums[v], running[v])
    if column < width:
        own = load_first(x + column, <int>(width - column))
        fetch_ahead(rows + PANEL * (width + column), PANEL * (width - column) * sizeof(real))
        for v in range(PANEL_VECS):
            for lane in range(LANES):
                gaps[lane] = load_first(
                    rows + (v * LANES + lane) * width + column, <int>(width - column)
                ) - own
            store_transposed(gaps, LANES, <real*>by_column, LANES)
            for lane in range(LANES):
                if column + lane == width:
                    break
                running[v] = fmadd(by_column[lane], by_column[lane], running[v])
    for v in range(PANEL_VECS):
        sums[v] = sums[v] + running[v]
