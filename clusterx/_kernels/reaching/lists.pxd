# Lists of the columns within a radius: counted first, then written and sorted.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from clusterx._kernels.heap cimport Entry
from clusterx._kernels.neighbors cimport insert_before
from clusterx._kernels.reaching.pool cimport Dealer, new_dealers, sort_list
from clusterx._kernels.runtime cimport Arena
from clusterx._kernels.vector cimport real


ctypedef struct Lists:
    real radius
    bint are_rows  # the columns; a row is then not its own neighbour
    int64_t* offsets  # while counting, row i's count goes to place i + 1
    int32_t* indices  # NULL while counting
    real* distances
    double most  # in all; counting ends beyond it
    double* counted  # by thread, 8 apart
    Dealer* dealers  # by thread


cdef inline void open_sorting(
    Lists* lists, Py_ssize_t n_rows, int n_threads, Arena* arena
) noexcept nogil:
    """Once the offsets are summed up."""
    cdef Py_ssize_t longest = 0, row
    for row in range(n_rows):
        longest = max(longest, lists.offsets[row + 1] - lists.offsets[row])
    lists.dealers = new_dealers(n_threads, 1, 0, longest, arena)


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
        sort_list(
            lists.distances + first, lists.indices + first, lists.offsets[row + 1] - first,
            lists.dealers[slot]
        )


cdef inline void copy_list(const Lists* lists, int32_t twin, int32_t row, int slot) noexcept nogil:
    """From an equal row, whose list is closed. The two change places in it."""
    if lists.indices == NULL:
        close_list(lists, row, lists.offsets[twin + 1], slot)
        return
    cdef int64_t first = lists.offsets[row], twins_first = lists.offsets[twin], place = 0
    cdef int64_t n = min(lists.offsets[row + 1] - first, lists.offsets[twin + 1] - twins_first)
    cdef real* distances = lists.distances + first
    cdef int32_t* indices = lists.indices + first
    memcpy(distances, lists.distances + twins_first, n * sizeof(real))
    memcpy(indices, lists.indices + twins_first, n * sizeof(int32_t))
    while place < n and indices[place] != row:
        place += 1
    while place + 1 < n and distances[place + 1] == 0 and indices[place + 1] < twin:
        indices[place], place = indices[place + 1], place + 1
    if place < n:
        insert_before(distances, indices, place, Entry(0, twin))


cdef inline bint is_hopeless(const Lists* lists, int slot) noexcept nogil:
    return lists.counted[8 * slot] > lists.most
