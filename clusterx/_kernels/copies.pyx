"""The first few copies of each row."""

from libc.stdint cimport int32_t, int64_t
from numpy cimport NPY_INT64, import_array

from clusterx._kernels.arrays cimport address_of, int64s
from clusterx._kernels.entries cimport Dense
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport Arena, allocate_zeros, release
from clusterx._kernels.twins cimport Twins, find_twins


import_array()


def first_copies(values, Py_ssize_t n_copies):
    """The rows kept, and by row the place of its last copy among those. Cells have 4 or 8 bytes."""
    cdef Dense rows = Dense(
        address_of(values), len(values), values.shape[1], values.itemsize == 4, 0
    )
    found = new_array(rows.n, -1, NPY_INT64), new_array(rows.n, -1, NPY_INT64)
    cdef int64_t* kept = int64s(found[0])
    cdef int64_t* places = int64s(found[1])
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t n_kept = 0, number
    cdef Py_ssize_t row
    cdef int32_t* counts
    cdef Twins twins
    with nogil:
        twins = find_twins(rows, &arena)
        counts = <int32_t*>allocate_zeros(&arena, twins.n_distinct, sizeof(int32_t))
        for row in range(0 if arena.failed else rows.n):
            number = twins.numbers[row]
            if counts[number] < n_copies:  # `firsts` now holds places
                kept[n_kept], twins.firsts[number] = row, n_kept
                n_kept, counts[number] = n_kept + 1, counts[number] + 1
            places[row] = twins.firsts[number]
    release(&arena)
    if arena.failed:
        raise MemoryError
    return found[0][:n_kept], found[1]
