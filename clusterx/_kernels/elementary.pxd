# Elementary functions on vectors, from their series.

from libc.math cimport INFINITY, M_LN2, M_PI_2, M_SQRT1_2

from clusterx._kernels.vector cimport (
    MANTISSA_BITS, as_bits, as_vec, bits, fmadd, if_less, real, splat, splat_bits, vec, vmax, vmin,
    vsqrt, word,
)


cdef enum:
    MOST_AT_ONCE = 4  # each term of a series waits for the last, so several go in step


cdef inline vec whole_number_shift() noexcept nogil:
    """Adding this rounds a small value, and leaves it as an integer in the low bits."""
    return splat(1.5 * (<word>1 << MANTISSA_BITS))


cdef inline vec from_small_integers(bits values) noexcept nogil:
    return as_vec(values + as_bits(whole_number_shift())) - whole_number_shift()


cdef inline vec count_bits(bits b) noexcept nogil:
    cdef word ones = <word>-1
    b = b - ((b >> 1) & splat_bits(ones // 3))
    b = (b & splat_bits(ones // 5)) + ((b >> 2) & splat_bits(ones // 5))
    b = (b + (b >> 4)) & splat_bits(ones // 17)
    b = b + (b >> 8)
    b = b + (b >> 16)
    if sizeof(real) == 8:
        b = b + ((b >> 16) >> 16)
    return from_small_integers(b & splat_bits(127))


cdef inline vec log2_of(vec x) noexcept nogil:
    """For positive, normal x: 2 atanh((m - 1) / (m + 1)) of the mantissa m nearest to 1."""
    cdef bits one = as_bits(splat(1))
    cdef bits biased = (as_bits(x) + (one - as_bits(splat(M_SQRT1_2)))) >> MANTISSA_BITS
    cdef vec mantissa = as_vec(as_bits(x) - (biased << MANTISSA_BITS) + one)
    cdef vec z = (mantissa - splat(1)) / (mantissa + splat(1))
    cdef vec series = splat(0)
    cdef int n
    for n in range(9, -1, -1):
        series = fmadd(series, z * z, splat(2 / M_LN2 / (2 * n + 1)))
    return fmadd(series, z, from_small_integers(biased - (one >> MANTISSA_BITS)))


cdef inline void raise_two(vec* x, int n) noexcept nogil:
    """To each of up to MOST_AT_ONCE, in step. Zero below the normal range, and infinity above."""
    cdef vec bias = from_small_integers(as_bits(splat(1)) >> MANTISSA_BITS), clipped, shifted
    cdef vec[MOST_AT_ONCE] rests, series
    cdef double inverse_factorial = 1.0 / 479001600
    cdef int power, i
    for i in range(n):
        clipped = vmin(vmax(x[i], -bias), bias + splat(1))
        shifted = clipped + whole_number_shift()
        rests[i] = (clipped - (shifted - whole_number_shift())) * splat(M_LN2)
        x[i] = as_vec((as_bits(shifted) << MANTISSA_BITS) + as_bits(splat(1)))
        series[i] = splat(inverse_factorial)
    for power in range(12, 0, -1):
        inverse_factorial *= power
        for i in range(n):
            series[i] = fmadd(series[i], rests[i], splat(inverse_factorial))
    for i in range(n):
        x[i] = series[i] * x[i]


cdef inline vec exp2_of(vec x) noexcept nogil:
    raise_two(&x, 1)
    return x


cdef inline vec power_of(vec x, real exponent) noexcept nogil:
    """For x >= 0 and a positive exponent. Zero, infinity and NaN come back as they are."""
    cdef vec tiny = splat(1e-30)
    # Lifting by 2^64 makes subnormal values normal.
    cdef vec logarithm = (
        log2_of(if_less(x, tiny, x * splat(18446744073709551616.0), x))
        - if_less(x, tiny, splat(64), splat(0))
    )
    cdef vec power = exp2_of(logarithm * splat(exponent))
    return if_less(splat(0), x, if_less(x, splat(INFINITY), power, x), x)


cdef inline vec arcsine_of(vec x) noexcept nogil:
    """For x in [0, 1]. Above a half, the half-angle identity brings x into the series' range."""
    cdef vec half = splat(0.5)
    cdef vec z = if_less(half, x, vsqrt(vmax(half - half * x, splat(0))), x)
    cdef vec series = splat(1)
    cdef int n
    for n in range(16, 0, -1):
        series = fmadd(
            series, z * z * splat((2.0 * n - 1) * (2 * n - 1) / (2 * n * (2 * n + 1))), splat(1)
        )
    series = series * z
    return if_less(half, x, splat(M_PI_2) - (series + series), series)
