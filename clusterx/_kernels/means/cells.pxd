# One row of any number type and layout, as float64: for memory maps, which are not copied.

from libc.math cimport ldexp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy


ctypedef struct Layout:
    char kind  # NumPy's: b, i, u or f
    int itemsize
    bint is_swapped
    Py_ssize_t stride  # between cells, in bytes

ctypedef struct Half:
    uint16_t bits

ctypedef fused Cell:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Half
    float
    double
    long double


cdef inline double from_half(uint16_t bits) noexcept nogil:
    cdef int exponent = bits >> 10 & 31, mantissa = bits & 1023
    cdef double size = ldexp(mantissa + (1024 if exponent else 0), max(exponent, 1) - 25)
    return -size if bits >> 15 else size


cdef inline void read_as(
    Cell* kind, const Layout* layout, const char* cells, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Cell cell
    cdef Py_ssize_t column
    cdef size_t byte
    for column in range(n):
        memcpy(&cell, cells, sizeof(Cell))
        if layout.is_swapped:
            for byte in range(sizeof(Cell)):
                (<char*>&cell)[byte] = cells[sizeof(Cell) - 1 - byte]
        if Cell is Half:
            out[column] = from_half(cell.bits)
        else:
            out[column] = <double>cell
        cells += layout.stride


cdef inline void read_cells(
    const Layout* layout, const char* cells, Py_ssize_t n, double* out
) noexcept nogil:
    cdef int size = layout.itemsize
    if layout.kind == c"f":
        if size == 2:
            read_as(<Half*>NULL, layout, cells, n, out)
        elif size == 4:
            read_as(<float*>NULL, layout, cells, n, out)
        elif size == 8:
            read_as(<double*>NULL, layout, cells, n, out)
        else:
            read_as(<long double*>NULL, layout, cells, n, out)
    elif layout.kind == c"i":
        if size == 1:
            read_as(<int8_t*>NULL, layout, cells, n, out)
        elif size == 2:
            read_as(<int16_t*>NULL, layout, cells, n, out)
        elif size == 4:
            read_as(<int32_t*>NULL, layout, cells, n, out)
        else:
            read_as(<int64_t*>NULL, layout, cells, n, out)
    elif size == 1:
        read_as(<uint8_t*>NULL, layout, cells, n, out)
    elif size == 2:
        read_as(<uint16_t*>NULL, layout, cells, n, out)
    elif size == 4:
        read_as(<uint32_t*>NULL, layout, cells, n, out)
    else:
        read_as(<uint64_t*>NULL, layout, cells, n, out)
