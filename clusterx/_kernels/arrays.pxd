# The cells of NumPy arrays. A typed memoryview takes 0.2 us to open, which small calls feel.

from libc.stdint cimport int32_t, int64_t
from numpy cimport PyArray_DATA, PyArray_ISCARRAY_RO, PyArray_ISFLOAT, PyArray_ITEMSIZE, ndarray


cdef inline const void* address_of(array) except? NULL:
    """For any number type and layout. NULL for None."""
    return NULL if array is None else PyArray_DATA(<ndarray?>array)


cdef inline void* checked_cells(array, bint are_floats, Py_ssize_t itemsize) except NULL:
    cdef ndarray own = <ndarray?>array
    if not (
        PyArray_ISCARRAY_RO(own) and PyArray_ISFLOAT(own) == are_floats
        and PyArray_ITEMSIZE(own) == itemsize
    ):
        raise TypeError(f"a kernel cannot read this array of {array.dtype} in place")
    return PyArray_DATA(own)


cdef inline double* doubles(array) except NULL:
    return <double*>checked_cells(array, True, 8)


cdef inline int32_t* int32s(array) except NULL:
    return <int32_t*>checked_cells(array, False, 4)


cdef inline int64_t* int64s(array) except NULL:
    return <int64_t*>checked_cells(array, False, 8)
