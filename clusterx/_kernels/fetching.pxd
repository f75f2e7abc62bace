# A loop that works on each row outruns the processor's own fetching, even along a plain stream.

from libc.stdint cimport uintptr_t

from clusterx._kernels.vector cimport prefetch


cdef enum:
    BYTES_AHEAD = 4096


cdef inline void fetch_ahead(const void* start, Py_ssize_t n_bytes) noexcept nogil:
    """Call this for each stretch of a stream, as it is reached. It may look past the end."""
    cdef uintptr_t ahead = <uintptr_t>start + BYTES_AHEAD
    cdef Py_ssize_t line
    for line in range((min(n_bytes, <Py_ssize_t>BYTES_AHEAD) + 63) >> 6):
        prefetch(<const void*>(ahead + 64 * line))
