"""Passes over labels, for which NumPy would first copy them to 64 bits, or sort them."""

from libc.stdint cimport int32_t, int64_t
from numpy cimport NPY_INT32, NPY_INT64, import_array

from clusterx._kernels.arrays cimport address_of, int32s, int64s
from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.plain cimport new_array, new_zeros
from clusterx._kernels.runtime cimport Arena, allocate, release


ctypedef fused Whole:
    int32_t
    int64_t

ctypedef struct Ends:
    int64_t least
    int64_t largest

import_array()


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


def code(values, int64_t least, Py_ssize_t size, bint sets_noise_apart):
    """For `size` possible values from `least` on: the codes, and the values that they stand for."""
    cdef const void* first = address_of(values)
    cdef Py_ssize_t n = len(values), k
    cdef bint is_short = values.itemsize == 4
    codes, room = new_array(n, -1, NPY_INT32), new_zeros(2 * size, NPY_INT64)
    cdef int32_t* out = int32s(codes)
    cdef int64_t* classes = int64s(room)
    cdef int64_t* table = classes + size
    with nogil:
        if is_short:
            k = write_codes(
                <const int32_t*>first, n, least, table, size, sets_noise_apart, out, classes
            )
        else:
            k = write_codes(
                <const int64_t*>first, n, least, table, size, sets_noise_apart, out, classes
            )
    return codes, room[:k]


def counts_of(codes, Py_ssize_t k):
    """The rows of each code, without noise."""
    cdef const int32_t* labels = int32s(codes)
    cdef Py_ssize_t n = len(codes), i
    found = new_zeros(k, NPY_INT64)
    cdef int64_t* counts = int64s(found)
    with nogil:
        for i in range(n):
            if labels[i] >= 0:
                counts[labels[i]] += 1
    return found


def relabelled(codes, table):
    """`table[codes]`, in the place of `codes`."""
    cdef int32_t* labels = int32s(codes)
    cdef const int32_t* new = int32s(table)
    cdef Py_ssize_t n = len(codes), i
    with nogil:
        for i in range(n):
            labels[i] = new[labels[i]]
    return codes


def renumber(codes):
    """In place, in the order of their first rows. Return how many there are."""
    cdef int32_t* labels = int32s(codes)
    cdef Py_ssize_t n = len(codes), size, k = 0
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* numbers
    with nogil:
        size = max(ends_of(labels, n).largest + 1, 0) if n else 0
        numbers = <int32_t*>allocate(&arena, size, sizeof(int32_t))
        if not arena.failed:
            k = number_by_first_row(labels, n, numbers, size)
    release(&arena)
    if arena.failed:
        raise MemoryError
    return k
