/* What Cython cannot spell: vector types, single instructions, and calls that need an #ifdef.
 * `vec` holds LANES values of `real`, `bits` the same lanes as integers, `wide` float64 values.
 * vector.pxd and runtime.pyx say what each primitive does. */
#ifndef CLUSTERX_PRIMITIVES_H
#define CLUSTERX_PRIMITIVES_H
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef CHECKED
#include <sanitizer/asan_interface.h>
#define forbid(p, bytes) __asan_poison_memory_region(p, bytes)
#define allow(p, bytes) __asan_unpoison_memory_region(p, bytes)
#else
#define CHECKED 0
#define forbid(p, bytes) ((void)0)
#define allow(p, bytes) ((void)0)
#endif
#if REAL_BITS == 32
typedef float real;
typedef uint32_t word;
#define BY_REAL(f32, f64) f32
#else
typedef double real;
typedef uint64_t word;
#define BY_REAL(f32, f64) f64
#endif
#define MANTISSA_BITS BY_REAL(23, 52)

#if !defined(__GNUC__) || defined(NO_VECTORS)
#define VEC_BYTES 0
#elif defined(__AVX512F__)
#define VEC_BYTES 64
#define X86(op) _mm512_##op
#elif defined(__AVX2__)
#define VEC_BYTES 32
#define X86(op) _mm256_##op
#else
#define VEC_BYTES 16
#ifdef __SSE2__
#define X86(op) _mm_##op
#endif
#endif
#ifdef X86
#include <immintrin.h>
#define X86_REAL(op) BY_REAL(X86(op##_ps), X86(op##_pd))
#endif

#if VEC_BYTES
#define VECTOR(bytes) __attribute__((vector_size(bytes)))
#define LANES (VEC_BYTES / BY_REAL(4, 8))
#define WIDE_LANES (VEC_BYTES / 8)
#define AT(v, lane) (v)[lane]
#define CONVERT(v, type) __builtin_convertvector(v, type)
#define PRIMITIVE static inline __attribute__((always_inline))
#else
#define VECTOR(bytes)
#define LANES 1
#define WIDE_LANES 1
#define AT(v, lane) (v)
#define CONVERT(v, type) ((type)(v))
#define PRIMITIVE static inline
#endif
typedef real vec VECTOR(VEC_BYTES);
typedef word bits VECTOR(VEC_BYTES);
typedef double wide VECTOR(VEC_BYTES);
typedef float half_vec VECTOR(VEC_BYTES / 2);
typedef int32_t ints VECTOR(VEC_BYTES);
typedef long long longs VECTOR(VEC_BYTES);
#define BY_LANE(type, count, value) \
    type r = {0}; for (int i = 0; i < (count); i++) AT(r, i) = (value); return r

PRIMITIVE vec load(const real *p) { vec v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE void store(real *p, vec v) { memcpy(p, &v, sizeof v); }
PRIMITIVE wide wide_load(const double *p) { wide v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE void wide_store(double *p, wide v) { memcpy(p, &v, sizeof v); }
PRIMITIVE vec splat(real x) { return x - (vec){0}; }
PRIMITIVE wide wide_splat(double x) { return x - (wide){0}; }
PRIMITIVE vec lane_numbers(void) { BY_LANE(vec, LANES, i); }
PRIMITIVE bits splat_bits(word x) { return x + (bits){0}; }
PRIMITIVE bits as_bits(vec v) { bits b; memcpy(&b, &v, sizeof b); return b; }
PRIMITIVE vec as_vec(bits b) { vec v; memcpy(&v, &b, sizeof v); return v; }
PRIMITIVE vec vabs(vec a) { return as_vec(as_bits(a) & ((word)-1 >> 1)); }

#if VEC_BYTES == 64
#define FIRST(n) _bzhi_u32(0xffff, (unsigned)(n))
#define IS(a, b, how) BY_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_##how##_OQ)
PRIMITIVE vec load_first(const real *p, int n) { return X86_REAL(maskz_loadu)(FIRST(n), p); }
PRIMITIVE void store_first(real *p, vec v, int n) { X86_REAL(mask_storeu)(p, FIRST(n), v); }
PRIMITIVE wide wide_load_first(const double *p, int n) { return X86(maskz_loadu_pd)(FIRST(n), p); }
PRIMITIVE half_vec half_first(const float *p, int n) { return _mm256_maskz_loadu_ps(FIRST(n), p); }
PRIMITIVE unsigned less_mask(vec a, vec b) { return IS(a, b, LT); }
PRIMITIVE vec if_less(vec a, vec b, vec x, vec y) { return X86_REAL(mask_blend)(IS(a, b, LT), y, x); }
PRIMITIVE vec if_equal(vec a, vec b, vec x, vec y) { return X86_REAL(mask_blend)(IS(a, b, EQ), y, x); }
PRIMITIVE vec with_lane(vec v, int lane, real x) {
    v = X86_REAL(mask_blend)(1u << lane, v, splat(x));
    __asm__("" : "+v"(v)); /* or GCC would make a store of it a masked one */
    return v;
}
#else
#if VEC_BYTES == 32
#define FIRST(n) ((__m256i)((ints){0, 1, 2, 3, 4, 5, 6, 7} < (n)))
PRIMITIVE vec load_first(const real *p, int n) { return X86_REAL(maskload)(p, FIRST(n * 8 / LANES)); }
PRIMITIVE wide wide_load_first(const double *p, int n) { return X86(maskload_pd)(p, FIRST(2 * n)); }
PRIMITIVE half_vec half_first(const float *p, int n) {
    return _mm_maskload_ps(p, _mm256_castsi256_si128(FIRST(n)));
}
#else
PRIMITIVE vec load_first(const real *p, int n) { BY_LANE(vec, LANES, i < n ? p[i] : 0); }
PRIMITIVE wide wide_load_first(const double *p, int n) { BY_LANE(wide, WIDE_LANES, i < n ? p[i] : 0); }
PRIMITIVE half_vec half_first(const float *p, int n) { BY_LANE(half_vec, WIDE_LANES, i < n ? p[i] : 0); }
#endif
PRIMITIVE void store_first(real *p, vec v, int n) {
    for (int i = 0; i < LANES; i++) if (i < n) p[i] = AT(v, i);
}
#ifdef X86
PRIMITIVE unsigned less_mask(vec a, vec b) { return X86_REAL(movemask)((vec)(a < b)); }
#else
PRIMITIVE unsigned less_mask(vec a, vec b) {
    unsigned mask = 0;
    for (int i = 0; i < LANES; i++) mask |= (unsigned)(AT(a, i) < AT(b, i)) << i;
    return mask;
}
#endif
#if VEC_BYTES == 32
#define BLEND(holds) return X86_REAL(blendv)(y, x, (vec)(holds))
#else
#define BLEND(holds) bits mask = VEC_BYTES ? (bits)(holds) : -(bits)(holds); \
    return as_vec((mask & as_bits(x)) | (~mask & as_bits(y)))
#endif
PRIMITIVE vec if_less(vec a, vec b, vec x, vec y) { BLEND(a < b); }
PRIMITIVE vec if_equal(vec a, vec b, vec x, vec y) { BLEND(a == b); }
PRIMITIVE vec with_lane(vec v, int lane, real x) { return if_equal(lane_numbers(), splat(lane), splat(x), v); }
#endif

#ifdef X86
PRIMITIVE vec vmin(vec a, vec b) { return X86_REAL(min)(a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return X86_REAL(max)(a, b); }
PRIMITIVE vec vsqrt(vec a) { return X86_REAL(sqrt)(a); }
#else
PRIMITIVE vec vmin(vec a, vec b) { return if_less(a, b, a, b); }
PRIMITIVE vec vmax(vec a, vec b) { return if_less(b, a, a, b); }
PRIMITIVE vec vsqrt(vec a) { BY_LANE(vec, LANES, BY_REAL(sqrtf, sqrt)(AT(a, i))); }
#endif
#if VEC_BYTES >= 32
PRIMITIVE vec fmadd(vec a, vec b, vec c) { return X86_REAL(fmadd)(a, b, c); }
PRIMITIVE wide wide_fmadd(wide a, wide b, wide c) { return X86(fmadd_pd)(a, b, c); }
PRIMITIVE wide widen(half_vec v) { return X86(cvtps_pd)(v); }
#else
PRIMITIVE vec fmadd(vec a, vec b, vec c) { return a * b + c; }
PRIMITIVE wide wide_fmadd(wide a, wide b, wide c) { return a * b + c; }
PRIMITIVE wide widen(half_vec v) { return CONVERT(v, wide); }
#endif
PRIMITIVE wide widen_load(const float *p) { half_vec v; memcpy(&v, p, sizeof v); return widen(v); }
PRIMITIVE wide widen_load_first(const float *p, int n) { return widen(half_first(p, n)); }
PRIMITIVE wide wide_round_to_float(wide v) { return widen(CONVERT(v, half_vec)); }

#define EACH_2(f, i, arg) f(i, arg), f(i + 1, arg)
#define EACH_4(f, i, arg) EACH_2(f, i, arg), EACH_2(f, i + 2, arg)
#define EACH_8(f, i, arg) EACH_4(f, i, arg), EACH_4(f, i + 4, arg)
#define EACH_16(f, i, arg) EACH_8(f, i, arg), EACH_8(f, i + 8, arg)
#if VEC_BYTES == 64
#define EACH_FLOAT EACH_16
#define EACH_DOUBLE EACH_8
#elif VEC_BYTES == 32
#define EACH_FLOAT EACH_8
#define EACH_DOUBLE EACH_4
#else
#define EACH_FLOAT EACH_4
#define EACH_DOUBLE EACH_2
#endif
#define ZIPPED(i, from) (from) + (i) / 2 + (i) % 2 * LANES
#define FLIPPED(i, bit) (i) ^ (bit)
#if VEC_BYTES && (defined(__clang__) || __GNUC__ >= 12)
#define SHUFFLE(a, b, each, f, arg) __builtin_shufflevector(a, b, each(f, 0, arg))
#define JOIN(low, high) return SHUFFLE(low, high, EACH_FLOAT, FLIPPED, 0)
#elif VEC_BYTES
#define PLACES(v) __typeof__(__builtin_choose_expr(sizeof v[0] == 4, (ints){0}, (longs){0}))
#define SHUFFLE(a, b, each, f, arg) __builtin_shuffle(a, b, (PLACES(a)){each(f, 0, arg)})
#define JOIN(low, high) BY_LANE(vec, LANES, i < WIDE_LANES ? low[i] : high[i - WIDE_LANES])
#else
#define JOIN(low, high) return low
#define SHUFFLE(a, b, each, f, arg) (a)
#endif
#define EACH_REAL BY_REAL(EACH_FLOAT, EACH_DOUBLE)
#if VEC_BYTES == 32 /* AVX2 has single shuffles only of whole halves, or within them */
#define HALF_LANES (LANES / 2)
#define OF_HALVES(i, high) (i) / HALF_LANES * LANES + (high) * HALF_LANES + (i) % HALF_LANES
#define IN_HALVES(i, high) (i) / HALF_LANES * HALF_LANES + ZIPPED((i) % HALF_LANES, (high) * HALF_LANES / 2)
#define ZIP(high) \
    is_first ? SHUFFLE(a, b, EACH_REAL, OF_HALVES, high) : SHUFFLE(a, b, EACH_REAL, IN_HALVES, high)
#else
#define ZIP(high) SHUFFLE(a, b, EACH_REAL, ZIPPED, high * LANES / 2)
#endif
PRIMITIVE vec zip_low(vec a, vec b, int is_first) { return ZIP(0); }
PRIMITIVE vec zip_high(vec a, vec b, int is_first) { return ZIP(1); }
PRIMITIVE double wide_sum(wide v) {
    if (WIDE_LANES > 4) v += SHUFFLE(v, v, EACH_DOUBLE, FLIPPED, 4 % WIDE_LANES);
    if (WIDE_LANES > 2) v += SHUFFLE(v, v, EACH_DOUBLE, FLIPPED, 2 % WIDE_LANES);
    if (WIDE_LANES > 1) v += SHUFFLE(v, v, EACH_DOUBLE, FLIPPED, 1);
    return AT(v, 0);
}
PRIMITIVE vec spread_least(vec v) {
    if (LANES > 8) v = vmin(v, SHUFFLE(v, v, EACH_REAL, FLIPPED, 8 % LANES));
    if (LANES > 4) v = vmin(v, SHUFFLE(v, v, EACH_REAL, FLIPPED, 4 % LANES));
    if (LANES > 2) v = vmin(v, SHUFFLE(v, v, EACH_REAL, FLIPPED, 2 % LANES));
    return LANES > 1 ? vmin(v, SHUFFLE(v, v, EACH_REAL, FLIPPED, 1)) : v;
}

#if REAL_BITS == 32
PRIMITIVE vec narrow(wide a, wide b) { JOIN(CONVERT(a, half_vec), CONVERT(b, half_vec)); }
PRIMITIVE vec from_integers(vec v) { return CONVERT((ints)as_bits(v), vec); }
#endif
#if VEC_BYTES >= 32 && REAL_BITS == 32
PRIMITIVE vec order_min(vec a, vec b) { return (vec)X86(min_epi32)((longs)a, (longs)b); }
PRIMITIVE vec order_max(vec a, vec b) { return (vec)X86(max_epi32)((longs)a, (longs)b); }
#elif VEC_BYTES == 64
PRIMITIVE vec order_min(vec a, vec b) { return (vec)X86(min_epi64)((longs)a, (longs)b); }
PRIMITIVE vec order_max(vec a, vec b) { return (vec)X86(max_epi64)((longs)a, (longs)b); }
#else
#define order_min vmin
#define order_max vmax
#endif
#if VEC_BYTES == 64 && REAL_BITS == 32
PRIMITIVE vec lookup(const real *table, ptrdiff_t n, const int32_t *places) {
    __m512i at = _mm512_loadu_si512(places);
    if (n > 256) return _mm512_i32gather_ps(at, table, 4);
    vec r = _mm512_permutex2var_ps(load(table), at, load(table + 16));
    for (int from = 32; from < n; from += 32)
        r = _mm512_mask_mov_ps(r, _mm512_cmpge_epi32_mask(at, _mm512_set1_epi32(from)),
                               _mm512_permutex2var_ps(load(table + from), at, load(table + from + 16)));
    return r;
}
#else
PRIMITIVE vec lookup(const real *table, ptrdiff_t n, const int32_t *places) {
    BY_LANE(vec, LANES, table[places[i]]);
}
#endif
#if VEC_BYTES == 64
PRIMITIVE int list_lanes(int32_t *out, int32_t first, unsigned mask) {
    ints numbers = (ints){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first;
    longs listed = _mm512_maskz_compress_epi32(mask, (longs)numbers);
    memcpy(out, &listed, LANES * sizeof *out);
    return __builtin_popcount(mask);
}
#elif VEC_BYTES == 32
PRIMITIVE int list_lanes(int32_t *out, int32_t first, unsigned mask) {
    typedef int32_t four VECTOR(16);
    static const four set_bits[16] = {
        {0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    for (int i = 0; i < LANES; i += 4) {
        four listed = set_bits[mask >> i & 15] + (first + i);
        memcpy(out + __builtin_popcount(mask & ((1u << i) - 1)), &listed, sizeof listed);
    }
    return __builtin_popcount(mask & ((1u << LANES) - 1));
}
#else
PRIMITIVE int list_lanes(int32_t *out, int32_t first, unsigned mask) {
    int n = 0;
    for (int i = 0; i < LANES; i++) { out[n] = first + i; n += mask >> i & 1; }
    return n;
}
#endif
/* Integer dot products. Where they are missing or slow, the flags keep them from being called. */
#if defined(X86) && REAL_BITS == 32
#define FAST_SHORTS 1
PRIMITIVE vec add_short_products(vec sum, vec a, vec b) {
#if VEC_BYTES == 32 /* GCC would take all of a tile's products first, and spill the sums */
    vec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(b));
    return sum;
#else
    return (vec)((ints)sum + (ints)X86(madd_epi16)((longs)a, (longs)b));
#endif
}
#else
#define FAST_SHORTS 0
#define add_short_products(sum, a, b) splat(NAN)
#endif
#if VEC_BYTES == 64
#define HAS_VNNI __builtin_cpu_supports("avx512vnni")
PRIMITIVE vec add_fused_short_products(vec sum, vec a, vec b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
PRIMITIVE vec add_byte_products(vec sum, vec a, vec b) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
#else
#define HAS_VNNI 0
#define add_fused_short_products add_short_products
#define add_byte_products(sum, a, b) splat(NAN)
#endif

#ifdef __GNUC__
/* Without the empty statement, GCC drops a loop that only prefetches. */
PRIMITIVE void prefetch(const void *p) { __builtin_prefetch(p); __asm__ volatile(""); }
PRIMITIVE void prefetch_to_write(const void *p) { __builtin_prefetch(p, 1); __asm__ volatile(""); }
#define lowest_bit(mask) __builtin_ctzll(mask)
#define count_lanes(mask) __builtin_popcountll(mask)
#define fetch_add(p, n) __atomic_fetch_add(p, n, __ATOMIC_ACQ_REL)
#define swap_if(p, old, new) __sync_bool_compare_and_swap(p, old, new)
#else
#include <intrin.h>
#define prefetch(p) ((void)0)
#define prefetch_to_write(p) ((void)0)
#define count_lanes(mask) ((int)__popcnt64(mask))
PRIMITIVE int lowest_bit(uint64_t mask) { unsigned long i; _BitScanForward64(&i, mask); return i; }
#define fetch_add(p, n) _InterlockedExchangeAdd64(p, n)
#define swap_if(p, old, new) (_InterlockedCompareExchange((long *)(p), new, old) == (old))
#endif
#if defined(__GNUC__) && defined(__x86_64__)
#define HAS(feature) __builtin_cpu_supports(feature)
#define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
#define HAS_AVX512 \
    (HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") && HAS("avx512vl"))
#else
#define HAS_AVX2 0
#define HAS_AVX512 0
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
PRIMITIVE double rough_seconds(double (*precise)(void)) {
    struct timespec now;
    return clock_gettime(CLOCK_MONOTONIC_COARSE, &now) ? precise() : now.tv_sec + 1e-9 * now.tv_nsec;
}
#define yield_thread() sched_yield()
#define advise_huge_pages(p, bytes) madvise(p, bytes, MADV_HUGEPAGE)
#else
#define rough_seconds(precise) precise()
#define yield_thread() ((void)0)
#define advise_huge_pages(p, bytes) ((void)0)
#endif
#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#define omp_get_max_threads() 1
#endif
#if defined(_OPENMP) && defined(__GNUC__)
#define release_thread_pool() omp_pause_resource_all(omp_pause_soft)
#else
#define release_thread_pool() 0
#endif
#endif
