# The metrics on dense rows: what each sums, how it finishes, and how it redoes a doubtful pair.
#
# Python prepares the rows (distance/_recipes.py). A prepared row is `n_values` values, then any
# extra cells that its metric needs, then for skipped missing cells a bit per usable value.

from libc.math cimport INFINITY, NAN, atan2, cos, fabs, pow, sin, sqrt
from libc.string cimport memcmp

from clusterx._kernels.elementary cimport arcsine_of, power_of
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, TILE_ROWS, AbsoluteGap, AnyGap, AnyPower, CappedGap, EitherSet, LargestGap,
    Product, RelativeGap, SharedBits, SquaredGap, Strip, WholePower, accumulate, height_of,
    vecs_of,
)
from clusterx._kernels.vector cimport (
    LANES, fmadd, if_less, load, load_some, real, splat, store, vabs, vec, vmax, vmin, vsqrt,
)


# The names of these enums, in lower case, are the strings of a Python `Recipe`.
cdef enum Sum:
    SQUARES
    GAPS
    LARGEST_GAP
    RELATIVE_GAPS
    MISMATCHES
    POWERS
    PRODUCTS
    BIT_MISMATCHES  # extra cell: the row's number of set bits
    BIT_JACCARD  # the same
    CAPPED_GAPS
    CAPPED_GAPS_OVER_USE  # extra cells: 1 for a value that counts, 0 if the other's does, or NaN

cdef enum Finish:
    PLAIN
    ROOT  # the `exponent`-th
    HALF  # 1 - cosine, from the squared gap of unit rows
    COSINE  # the same from their product
    ABS_COSINE
    ARC  # from a squared chord of the unit sphere

cdef enum Redo:
    NEVER
    SCALED_POWERS
    UNIT_GAP
    WHITENED_GAP  # extra cells: the row before whitening
    GREAT_CIRCLE  # extra cells: latitude and longitude

ctypedef struct Metric:
    Sum sum
    Finish finish
    Redo redo
    Py_ssize_t n_values
    Py_ssize_t mask_start  # the bits of usable values run from here to the row's end
    Py_ssize_t width
    real exponent
    real divisor
    real if_unused  # the value of 0 / 0
    real least_trusted  # results outside this range are redone
    real most_trusted
    bint rescales_missing
    bint is_similarity
    bint watches  # for results that are not finite, since the rows have not been checked
    const real* parameters  # caps, factors and weights by column, or a whitening matrix


cdef inline void sum_strip(
    const Metric* metric, Strip* strip, const real* panel, vec* sums
) noexcept nogil:
    cdef int height = height_of(strip), n_vecs = vecs_of(strip)
    cdef Py_ssize_t n = metric.n_values
    cdef vec[TILE_ROWS * PANEL_VECS] used
    cdef vec either
    cdef WholePower whole_power
    cdef AnyPower any_power
    cdef CappedGap capped
    cdef EitherSet in_use
    cdef int i
    if metric.sum == SQUARES:
        accumulate(<SquaredGap*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == PRODUCTS:
        accumulate(<Product*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == GAPS:
        accumulate(<AbsoluteGap*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == LARGEST_GAP:
        accumulate(<LargestGap*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == RELATIVE_GAPS:
        accumulate(<RelativeGap*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == MISMATCHES:
        accumulate(<AnyGap*>NULL, strip, panel, 0, n, sums)
    elif metric.sum == POWERS and metric.exponent <= 16 and metric.exponent == <int>metric.exponent:
        whole_power.exponent = <int>metric.exponent
        accumulate(&whole_power, strip, panel, 0, n, sums)
    elif metric.sum == POWERS:
        any_power.exponent = metric.exponent
        accumulate(&any_power, strip, panel, 0, n, sums)
    elif metric.sum == BIT_MISMATCHES or metric.sum == BIT_JACCARD:
        accumulate(<SharedBits*>NULL, strip, panel, 0, n, sums)
        for i in range(height * n_vecs):
            either = (
                splat(strip.rows[i // n_vecs][n])
                + load(panel + n * PANEL + i % n_vecs * LANES) - sums[i]
            )
            sums[i] = either - sums[i]
            if metric.sum == BIT_JACCARD:
                sums[i] = sums[i] / vmax(either, splat(1))
    else:
        capped = CappedGap(metric.parameters, metric.parameters + n)
        accumulate(&capped, strip, panel, 0, n, sums)
        if metric.sum == CAPPED_GAPS_OVER_USE:
            in_use.factors = metric.parameters + n  # its columns start at n
            accumulate(&in_use, strip, panel, n, 2 * n, used)
            for i in range(height * n_vecs):
                sums[i] = if_less(splat(0), used[i], sums[i] / used[i], splat(metric.if_unused))

    if metric.mask_start < metric.width:
        accumulate(<SharedBits*>NULL, strip, panel, metric.mask_start, metric.width, used)
        for i in range(height * n_vecs):
            if metric.rescales_missing:
                sums[i] = sums[i] * (splat(<real>n) / used[i])
            sums[i] = if_less(splat(0), used[i], sums[i], splat(NAN))


cdef inline void finish_sums(const Metric* metric, vec* sums, int n_sums) noexcept nogil:
    cdef int i
    if metric.divisor != 1:
        for i in range(n_sums):
            sums[i] = sums[i] / splat(metric.divisor)
    if metric.finish == ROOT and metric.exponent == 2:
        for i in range(n_sums):
            sums[i] = vsqrt(sums[i])
    elif metric.finish == ROOT:
        for i in range(n_sums):
            sums[i] = power_of(sums[i], 1 / metric.exponent)
    elif metric.finish == HALF:
        for i in range(n_sums):
            sums[i] = vmin(sums[i] * splat(0.5), splat(2))
    elif metric.finish == COSINE:
        for i in range(n_sums):
            sums[i] = vmin(splat(1) - sums[i], splat(2))
    elif metric.finish == ABS_COSINE:
        for i in range(n_sums):
            sums[i] = splat(1) - vabs(sums[i])
    elif metric.finish == ARC:
        for i in range(n_sums):
            sums[i] = splat(2) * arcsine_of(splat(0.5) * vsqrt(sums[i]))


cdef inline double scaled_powers(const Metric* metric, const real* x, const real* y) noexcept nogil:
    """A power sum in units of the largest gap, where no term can overflow or vanish."""
    cdef double largest = 0, total = 0, gap
    cdef Py_ssize_t column, n_used = 0
    for column in range(metric.n_values):
        gap = fabs(<double>x[column] - y[column])
        n_used += gap == gap
        largest = gap if gap > largest else largest
    if n_used < metric.n_values and metric.mask_start == metric.width:  # none may be missing
        return NAN
    if largest == 0 or largest == INFINITY:
        return largest
    for column in range(metric.n_values):
        gap = fabs(<double>x[column] - y[column]) / largest
        if gap > 0:
            total += gap * gap if metric.exponent == 2 else pow(gap, metric.exponent)
    total *= <double>metric.n_values / n_used
    return largest * (sqrt(total) if metric.exponent == 2 else pow(total, 1 / metric.exponent))


cdef inline double unit_gap(const Metric* metric, const real* x, const real* y) noexcept nogil:
    """1 - cosine as half the squared gap between unit rows, which is exactly 0 for equal rows."""
    cdef vec apart = splat(0), opposed = splat(0), a, b
    cdef real[LANES] apart_lanes, opposed_lanes
    cdef double apart_sum = 0, opposed_sum = 0
    cdef Py_ssize_t column = 0
    cdef int lane
    while column < metric.n_values:
        a = load_some(x + column, metric.n_values - column)
        b = load_some(y + column, metric.n_values - column)
        apart = fmadd(a - b, a - b, apart)
        opposed = fmadd(a + b, a + b, opposed)
        column += LANES
    store(apart_lanes, apart)
    store(opposed_lanes, opposed)
    for lane in range(LANES):
        apart_sum += apart_lanes[lane]
        opposed_sum += opposed_lanes[lane]
    return min(apart_sum, opposed_sum) / 2


cdef inline double whitened_gap(const Metric* metric, const real* x, const real* y) noexcept nogil:
    """Whitening the gap keeps the digits that near rows lose when whitened one by one."""
    cdef Py_ssize_t n = metric.n_values, axis, column
    cdef double total = 0, along
    for axis in range(n):
        along = 0
        for column in range(n):
            along += metric.parameters[axis * n + column] * (x[n + column] - y[n + column])
        total += along * along
    return sqrt(total)


cdef inline double great_circle(const real* x, const real* y) noexcept nogil:
    """From latitude and longitude, in a form that is accurate for near and for opposite points."""
    cdef double half_turn = (x[1] - y[1]) / 2
    cdef double cosines = cos(x[0]) * cos(y[0])
    cdef double near = sin((x[0] - y[0]) / 2) ** 2 + cosines * sin(half_turn) ** 2
    cdef double far = sin((x[0] + y[0]) / 2) ** 2 + cosines * cos(half_turn) ** 2
    return 2 * atan2(sqrt(fabs(near)), sqrt(fabs(far)))


cdef inline double redo_pair(const Metric* metric, const real* x, const real* y) noexcept nogil:
    if x == y or memcmp(x, y, metric.width * sizeof(real)) == 0:  # the usual cause of doubt
        return 0
    if metric.redo == SCALED_POWERS:
        return scaled_powers(metric, x, y)
    if metric.redo == UNIT_GAP:
        return unit_gap(metric, x, y)
    if metric.redo == WHITENED_GAP:
        return whitened_gap(metric, x, y)
    return great_circle(x + metric.n_values, y + metric.n_values)
