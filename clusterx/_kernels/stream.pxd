# Counter-based random numbers: the SplitMix64 output function (Steele, Lea and Flood 2014) of a
# key plus a counter. Any draw can be had without those before it, so threads need no order.

from libc.stdint cimport uint64_t


ctypedef struct Stream:
    uint64_t key
    uint64_t counter


cdef inline uint64_t bits_at(uint64_t key, uint64_t counter) noexcept nogil:
    cdef uint64_t z = key + (counter + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double uniform_at(uint64_t key, uint64_t counter) noexcept nogil:
    """Strictly between 0 and 1."""
    return (<long long>(bits_at(key, counter) >> 12) + 0.5) / 4503599627370496.0


cdef inline Stream open_stream(uint64_t seed, uint64_t restart) noexcept nogil:
    return Stream(bits_at(bits_at(seed, 0), restart), 0)


cdef inline uint64_t next_bits(Stream* stream) noexcept nogil:
    stream.counter += 1
    return bits_at(stream.key, stream.counter)


cdef inline double next_uniform(Stream* stream) noexcept nogil:
    stream.counter += 1
    return uniform_at(stream.key, stream.counter)
