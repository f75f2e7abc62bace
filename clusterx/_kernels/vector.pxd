# The vector types and primitives of primitives.h.
#
# Cython takes the types for scalars and emits plain `a * b + c`, which the C compiler applies to
# whole vectors. Constants must go through `splat`, and comparisons through the primitives.

from libc.stdint cimport int32_t, uint64_t


cdef extern from "primitives.h" nogil:
    ctypedef double real  # float32 or float64, by the variant
    ctypedef unsigned long long word  # an integer as wide as real
    ctypedef double vec  # LANES reals
    ctypedef unsigned long long bits  # LANES words
    ctypedef double wide  # WIDE_LANES float64 values
    enum:
        LANES
        WIDE_LANES
        MANTISSA_BITS

    vec load(const real* p)
    vec load_first(const real* p, int n)  # 0 <= n <= LANES; the other lanes are 0
    void store(real* p, vec v)
    void store_first(real* p, vec v, int n)
    vec splat(real x)
    vec lane_numbers()  # 0, 1, 2, ...
    bits splat_bits(word x)
    bits as_bits(vec v)
    vec as_vec(bits b)

    vec fmadd(vec a, vec b, vec c)
    vec vabs(vec a)
    vec vsqrt(vec a)
    vec vmin(vec a, vec b)  # b where either is NaN
    vec vmax(vec a, vec b)  # b where either is NaN
    vec order_min(vec a, vec b)  # vmin on more execution units; two negative values may swap
    vec order_max(vec a, vec b)
    vec if_less(vec a, vec b, vec then, vec otherwise)
    vec if_equal(vec a, vec b, vec then, vec otherwise)
    vec with_lane(vec v, int lane, real x)
    unsigned less_mask(vec a, vec b)  # a bit per lane
    vec spread_least(vec v)  # to every lane
    vec lookup(const real* table, Py_ssize_t n, const int32_t* places)  # may read to 32 ceil(n/32)
    int list_lanes(int32_t* out, int32_t first, unsigned mask)  # first + lane; may write LANES
    # A step of a transposition. The order of the lanes is only fixed after the last.
    vec zip_low(vec a, vec b, bint is_first)  # such as a0 b0 a1 b1 ...
    vec zip_high(vec a, vec b, bint is_first)  # the other lanes

    wide wide_load(const double* p)
    wide wide_load_first(const double* p, int n)
    wide widen_load(const float* p)
    wide widen_load_first(const float* p, int n)
    void wide_store(double* p, wide v)
    wide wide_splat(double x)
    wide wide_fmadd(wide a, wide b, wide c)
    wide wide_round_to_float(wide v)
    double wide_sum(wide v)

    # For float32 variants only. In the products, each lane holds packed integers.
    const bint FAST_SHORTS
    const bint HAS_VNNI  # which the last two products need
    vec narrow(wide low, wide high)
    vec from_integers(vec int32_lanes)
    vec add_short_products(vec int32_sums, vec int16_pairs, vec other_int16_pairs)
    vec add_fused_short_products(vec int32_sums, vec int16_pairs, vec other_int16_pairs)
    vec add_byte_products(vec int32_sums, vec uint8_quads, vec int8_quads)

    void prefetch(const void* p)
    void prefetch_to_write(const void* p)
    int lowest_bit(uint64_t mask)
    int count_lanes(uint64_t mask)


cdef inline Py_ssize_t ceil_div(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return ceil_div(n, step) * step


cdef inline real first_lane(vec v) noexcept nogil:
    return (<real*>&v)[0]


cdef inline real least_lane(vec v) noexcept nogil:
    return first_lane(spread_least(v))


cdef inline real largest_lane(vec v) noexcept nogil:
    return -least_lane(-v)


cdef inline unsigned first_lanes(Py_ssize_t n) noexcept nogil:
    """A mask of the first n >= 0 lanes, or of all."""
    return (1u << min(n, <int>LANES)) - 1


cdef inline vec load_some(const real* p, Py_ssize_t n_left) noexcept nogil:
    """The next vector of an array that has `n_left` values left."""
    return load(p) if n_left >= LANES else load_first(p, <int>n_left)


cdef inline void store_some(real* p, vec v, Py_ssize_t n_left) noexcept nogil:
    if n_left >= LANES:
        store(p, v)
    elif n_left > 0:
        store_first(p, v, <int>n_left)


cdef inline wide load_cells(
    const void* cells, bint is_float32, Py_ssize_t place, Py_ssize_t n_left
) noexcept nogil:
    """What `load_some` gives, in float64, from a table of either precision."""
    if n_left >= WIDE_LANES:
        if is_float32:
            return widen_load(<const float*>cells + place)
        return wide_load(<const double*>cells + place)
    if is_float32:
        return widen_load_first(<const float*>cells + place, <int>max(n_left, 0))
    return wide_load_first(<const double*>cells + place, <int>max(n_left, 0))


cdef inline void zip_round(const vec* block, bint is_first, vec* zipped) noexcept nogil:
    cdef int i
    for i in range(LANES // 2):
        zipped[2 * i] = zip_low(block[i], block[i + LANES // 2], is_first)
        zipped[2 * i + 1] = zip_high(block[i], block[i + LANES // 2], is_first)


cdef inline vec sum_each(const vec* block) noexcept nogil:
    """Lane i gets the sum of the lanes of the i-th of LANES vectors. For up to 8 lanes."""
    cdef vec[LANES] sums
    cdef int halving, half, i
    for i in range(LANES):
        sums[i] = block[i]
    for halving in range(3):
        half = LANES >> (halving + 1)
        for i in range(LANES // 2):
            if i < half:
                sums[i] = (
                    zip_low(sums[i], sums[i + half], halving == 0)
                    + zip_high(sums[i], sums[i + half], halving == 0)
                )
    return sums[0]


cdef inline void store_transposed(
    const vec* block, int n_columns, real* out, Py_ssize_t stride
) noexcept nogil:
    """Write the first columns of a LANES x LANES block as vectors, `stride` reals apart."""
    cdef vec[LANES] once, twice, thrice, four_times
    cdef const vec* columns = block
    cdef int i
    if LANES >= 2:
        zip_round(block, True, once)
        columns = once
    if LANES >= 4:
        zip_round(once, False, twice)
        columns = twice
    if LANES >= 8:
        zip_round(twice, False, thrice)
        columns = thrice
    if LANES >= 16:
        zip_round(thrice, False, four_times)
        columns = four_times
    # Leaving early lets the compiler sink the shuffles that narrow tables do not need.
    for i in range(LANES):
        if i == n_columns:
            return
        store(out + i * stride, columns[i])
