# Numbers from 0, in the order in which labels or keys first occur.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from clusterx._kernels.runtime cimport Arena, allocate_zeros
from clusterx._kernels.vector cimport count_lanes


ctypedef struct KeyTable:
    int32_t* slots  # each holds 1 more than a key's number, or 0
    uint64_t mask
    int shift
    const uint64_t* keys  # by number


cdef inline KeyTable new_table(
    Py_ssize_t n_slots, const uint64_t* keys, Arena* arena
) noexcept nogil:
    """With at least so many slots."""
    cdef uint64_t size = 16
    while size < <uint64_t>n_slots:
        size *= 2
    return KeyTable(
        <int32_t*>allocate_zeros(arena, size, sizeof(int32_t)), size - 1,
        64 - count_lanes(size - 1), keys,
    )


cdef inline int32_t* slot_of(KeyTable table, uint64_t key) noexcept nogil:
    cdef uint64_t place = key * 0x9E3779B97F4A7C15ULL >> table.shift
    while table.slots[place] and table.keys[table.slots[place] - 1] != key:
        place = (place + 1) & table.mask
    return table.slots + place


cdef inline Py_ssize_t number_by_first_row(
    int32_t* labels, Py_ssize_t n, int32_t* numbers, Py_ssize_t size
) noexcept nogil:
    """In place, for labels under `size`. Negative ones stay. Return how many there are."""
    cdef Py_ssize_t i
    cdef int32_t k = 0
    memset(numbers, 0xff, size * sizeof(int32_t))
    for i in range(n):
        if labels[i] >= 0:
            if numbers[labels[i]] < 0:
                numbers[labels[i]], k = k, k + 1
            labels[i] = numbers[labels[i]]
    return k
