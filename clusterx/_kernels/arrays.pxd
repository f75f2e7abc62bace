from libc.stdint cimport uintptr_t


cdef inline const void* address_of(array) except? NULL:
    """For any number type and layout, which no typed memoryview can take. NULL for None."""
    if array is None:
        return NULL
    return <const void*><uintptr_t>array.__array_interface__["data"][0]
