# Lists of the columns within a radius: counted first, then written and sorted.

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.heap cimport Entry, precedes
from clusterx._kernels.vector cimport real


ctypedef struct Lists:
    real radius
    bint are_rows  # the columns; a row is then not its own neighbour
    int64_t* offsets  # while counting, row i's count goes to place i + 1
    int32_t* indices  # NULL while counting
    real* distances
    double most  # in all; counting ends beyond it
    double* counted  # by thread, 8 apart


cdef inline void sift(
    real* distances, int32_t* indices, Py_ssize_t n, Py_ssize_t place, Entry entry
) noexcept nogil:
    """Down a heap whose first entry is its largest."""
    cdef Py_ssize_t child, other
    while 2 * place + 1 < n:
        child, other = 2 * place + 1, min(2 * place + 2, n - 1)
        child += precedes(
            Entry(distances[child], indices[child]), Entry(distances[other], indices[other])
        )
        if not precedes(entry, Entry(distances[child], indices[child])):
            break
        distances[place], indices[place] = distances[child], indices[child]
        place = child
    distances[place], indices[place] = <real>entry.key, entry.item


cdef inline void sort_list(real* distances, int32_t* indices, Py_ssize_t n) noexcept nogil:
    """By (distance, index)."""
    cdef Py_ssize_t i
    cdef Entry entry
    for i in range(n // 2 - 1, -1, -1):
        sift(distances, indices, n, i, Entry(distances[i], indices[i]))
    for i in range(n - 1, 0, -1):
        entry = Entry(distances[i], indices[i])
        distances[i], indices[i] = distances[0], indices[0]
        sift(distances, indices, i, 0, entry)


cdef inline void add_to_list(
    const Lists* lists, Py_ssize_t row, Py_ssize_t n_before, real distance, int32_t column
) noexcept nogil:
    cdef int64_t place = lists.offsets[row] + n_before
    if place < lists.offsets[row + 1]:  # as it is, unless another thread has changed the rows
        lists.distances[place], lists.indices[place] = distance, column


cdef inline void close_list(
    const Lists* lists, Py_ssize_t row, Py_ssize_t n, int slot
) noexcept nogil:
    cdef int64_t first
    if lists.indices == NULL:
        lists.offsets[row + 1] = n
        lists.counted[8 * slot] += n
    else:
        first = lists.offsets[row]
        sort_list(lists.distances + first, lists.indices + first, lists.offsets[row + 1] - first)


cdef inline bint is_hopeless(const Lists* lists, int slot) noexcept nogil:
    return lists.counted[8 * slot] > lists.most
