# Rows whose bits are equal.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from clusterx._kernels.entries cimport Dense
from clusterx._kernels.numbering cimport KeyTable, new_table
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.stream cimport bits_at


ctypedef fused Word:
    uint32_t
    uint64_t

ctypedef struct Twins:
    Py_ssize_t n_distinct
    int32_t* numbers  # by row, in the order of their first rows
    int32_t* firsts  # by number


cdef inline bint are_equal(const Word* row, const Word* other, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t column = 0
    while column < width and row[column] == other[column]:
        column += 1
    return column == width


cdef inline void number_rows(
    const Word* words, Dense rows, const uint64_t* factors, KeyTable table, Twins* twins
) noexcept nogil:
    cdef Py_ssize_t width = rows.width, row, column
    cdef int32_t n_distinct = 0
    cdef const Word* own
    cdef uint64_t place
    for row in range(rows.n):
        own, place = words + row * width, 0
        for column in range(width):
            place += (own[column] ^ own[column] >> 29) * factors[column]
        place >>= table.shift
        while table.slots[place] and not are_equal(
            own, words + twins.firsts[table.slots[place] - 1] * width, width
        ):
            place = (place + 1) & table.mask
        if table.slots[place] == 0:
            twins.firsts[n_distinct], n_distinct = <int32_t>row, n_distinct + 1
            table.slots[place] = n_distinct
        twins.numbers[row] = table.slots[place] - 1
    twins.n_distinct = n_distinct


cdef inline Twins find_twins(Dense rows, Arena* arena) noexcept nogil:
    """Check the arena afterwards."""
    cdef uint64_t* factors = <uint64_t*>allocate(arena, rows.width + rows.n, sizeof(uint64_t))
    cdef KeyTable table = new_table(rows.n * (8 if rows.n < 4096 else 2), NULL, arena)
    cdef Twins twins = Twins(rows.n, NULL, NULL)
    cdef Py_ssize_t column
    if arena.failed:
        return twins
    twins.numbers = <int32_t*>(factors + rows.width)
    twins.firsts = twins.numbers + rows.n
    for column in range(rows.width):
        factors[column] = bits_at(0, column) | 1
    if rows.is_float32:
        number_rows(<const uint32_t*>rows.values, rows, factors, table, &twins)
    else:
        number_rows(<const uint64_t*>rows.values, rows, factors, table, &twins)
    return twins


cdef inline Dense distinct_rows(Dense rows, Twins twins, Arena* arena) noexcept nogil:
    cdef Py_ssize_t n_bytes = rows.width * (4 if rows.is_float32 else 8), i
    cdef char* values = <char*>allocate(arena, twins.n_distinct, n_bytes)
    for i in range(0 if arena.failed else twins.n_distinct):
        memcpy(values + i * n_bytes, <const char*>rows.values + twins.firsts[i] * n_bytes, n_bytes)
    return Dense(values, twins.n_distinct, rows.width, rows.is_float32, rows.largest)
