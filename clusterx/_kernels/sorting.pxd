from libc.stdint cimport int32_t
from libc.string cimport memset


ctypedef struct Digit:  # of a key: min(key >> shift & mask, last)
    int shift
    int32_t mask
    int32_t last


cdef inline void sort_rows(
    const int32_t* rows, Py_ssize_t n, const int32_t* keys, Digit digit, int32_t* ends, int32_t* out
) noexcept nogil:
    """A stable counting sort of row numbers, which leaves in `ends` where each digit's rows end."""
    cdef int32_t value, total = 0, count
    cdef Py_ssize_t i
    memset(ends, 0, (digit.last + 1) * sizeof(int32_t))
    for i in range(n):
        ends[min(keys[rows[i]] >> digit.shift & digit.mask, digit.last)] += 1
    for value in range(digit.last + 1):
        count = ends[value]
        ends[value] = total
        total += count
    for i in range(n):
        value = min(keys[rows[i]] >> digit.shift & digit.mask, digit.last)
        out[ends[value]] = rows[i]
        ends[value] += 1
