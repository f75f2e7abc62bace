from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer


cdef inline const void* address_of(array) except? NULL:
    """For any number type and layout, which no typed memoryview can take. NULL for None."""
    cdef Py_buffer view
    cdef const void* first
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    first = view.buf
    PyBuffer_Release(&view)
    return first
