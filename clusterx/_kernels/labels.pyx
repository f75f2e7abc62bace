"""Passes over labels, for which NumPy would first copy them to 64 bits, or sort them."""

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.runtime cimport Arena, allocate, release


ctypedef fused Whole:
    int32_t
    int64_t

ctypedef struct Ends:
    int64_t least
    int64_t largest


cdef inline Ends ends_of(const Whole* values, Py_ssize_t n) noexcept nogil:
    cdef Whole least = values[0], largest = values[0]
    cdef Py_ssize_t i
    for i in range(n):
        least, largest = min(least, values[i]), max(largest, values[i])
    return Ends(least, largest)


def ends(values):
    """The least and the largest of contiguous int32 or int64 values."""
    cdef const void* first = address_of(values)
    cdef Py_ssize_t n = len(values)
    cdef bint is_short = values.itemsize == 4
    cdef Ends found
    with nogil:
        found = ends_of(<const int32_t*>first, n) if is_short else ends_of(<const int64_t*>first, n)
    return found.least, found.largest


cdef inline Py_ssize_t write_codes(
    const Whole* values, Py_ssize_t n, int64_t least, int64_t* table, Py_ssize_t size,
    bint sets_noise_apart, int32_t* codes, int64_t* classes,
) noexcept nogil:
    cdef Py_ssize_t k = 0, i
    for i in range(n):
        table[values[i] - least] = 1
    for i in range(size):
        if table[i] and not (sets_noise_apart and least + i == -1):
            table[i], classes[k], k = k, least + i, k + 1
        else:
            table[i] = -1
    for i in range(n):
        codes[i] = <int32_t>table[values[i] - least]
    return k


def code(values, int64_t least, bint sets_noise_apart, int32_t[::1] codes, int64_t[:, ::1] room):
    """Number the distinct values in order, and return how many. `room` is two lines of zeros, with
    a place for each value from `least` on. The first line gets the distinct values.
    """
    cdef const void* first = address_of(values)
    cdef Py_ssize_t n = codes.shape[0], size = room.shape[1], k
    cdef bint is_short = values.itemsize == 4
    with nogil:
        if is_short:
            k = write_codes(
                <const int32_t*>first, n, least, &room[1, 0], size, sets_noise_apart, &codes[0],
                &room[0, 0],
            )
        else:
            k = write_codes(
                <const int64_t*>first, n, least, &room[1, 0], size, sets_noise_apart, &codes[0],
                &room[0, 0],
            )
    return k


def count(const int32_t[::1] labels, int64_t[::1] counts):
    """Add the rows of each label. Noise is skipped."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i] >= 0:
                counts[labels[i]] += 1


def look_up(int32_t[::1] labels, const int32_t[::1] table):
    """In place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            labels[i] = table[labels[i]]


def renumber(int32_t[::1] labels):
    """In place, in the order of their first rows. Return how many there are."""
    cdef Py_ssize_t n = labels.shape[0], size, k = 0
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* numbers
    with nogil:
        size = max(ends_of(&labels[0], n).largest + 1, 0)
        numbers = <int32_t*>allocate(&arena, size, sizeof(int32_t))
        if not arena.failed:
            k = number_by_first_row(&labels[0], n, numbers, size)
    release(&arena)
    if arena.failed:
        raise MemoryError
    return k
