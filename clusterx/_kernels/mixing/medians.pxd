# A central row, about which the others keep their digits.

from libc.math cimport INFINITY

from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, load_cells, splat, store_some, vec, vmin,
)


cdef enum:
    MOST_VOTERS = 31


cdef inline void find_medians(
    const char* values, Py_ssize_t n, Py_ssize_t width, Py_ssize_t pitch, bint is_float32,
    double scale, double* medians,
) noexcept nogil:
    """Of a few rows that are evenly spread, times the scale. `pitch` is in bytes."""
    cdef Py_ssize_t step = ceil_div(n, MOST_VOTERS), n_voters = ceil_div(n, step), first, v, i, j
    cdef vec[MOST_VOTERS] cells
    cdef vec median, n_above
    cdef int n_lanes
    for v in range(ceil_div(width, LANES)):
        first, n_lanes, median = v * LANES, <int>min(width - v * LANES, <int>LANES), splat(INFINITY)
        for i in range(n_voters):
            cells[i] = load_cells(values + i * step * pitch, is_float32, first, n_lanes)
        for i in range(n_voters):
            n_above = splat(0)
            for j in range(n_voters):
                n_above = if_less(cells[i], cells[j], n_above + splat(1), n_above)
            median = if_less(n_above + n_above, splat(n_voters), vmin(cells[i], median), median)
        store_some(medians + first, median * splat(scale), n_lanes)
