# The nearest in a short line of distances, or among points that change as a method runs.

from libc.math cimport INFINITY

from clusterx._kernels.tile cimport PANEL, PANEL_VECS, OneRow, SquaredGap, accumulate
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, lane_numbers, least_lane, load, real, splat, vec, vmin,
)


ctypedef struct Nearest:
    double square
    Py_ssize_t place


cdef inline Nearest nearest_of(vec least, vec places) noexcept nogil:
    cdef real square = least_lane(least)
    return Nearest(
        square, <Py_ssize_t>least_lane(if_less(splat(square), least, splat(INFINITY), places))
    )


cdef inline Nearest nearest_in_line(
    const real* line, const real* penalties, Py_ssize_t n
) noexcept nogil:
    """The first of any that tie. Both arrays are in whole vectors, and NaN is skipped."""
    cdef vec least = splat(INFINITY), places = splat(0), numbers = lane_numbers(), values
    cdef Py_ssize_t v
    for v in range(ceil_div(n, LANES)):
        values = load(line + v * LANES) + load(penalties + v * LANES)
        places = if_less(values, least, numbers, places)
        least, numbers = vmin(values, least), numbers + splat(LANES)
    return nearest_of(least, places)


cdef inline Nearest nearest_in_panels(
    const real* point, const real* panels, Py_ssize_t n, Py_ssize_t width, Py_ssize_t panel_columns
) noexcept nogil:
    """The first of any that tie, or with none an infinite square. Unused places must hold NaN."""
    cdef vec least = splat(INFINITY), places = splat(0), numbers = lane_numbers()
    cdef vec[PANEL_VECS] squares
    cdef Py_ssize_t panel
    cdef OneRow strip
    cdef int v
    strip.rows[0] = point
    for panel in range(ceil_div(n, PANEL)):
        accumulate(
            <SquaredGap*>NULL, &strip, panels + panel * panel_columns * PANEL, 0, width, squares
        )
        for v in range(PANEL_VECS):
            places = if_less(squares[v], least, numbers, places)
            least, numbers = vmin(squares[v], least), numbers + splat(LANES)
    return nearest_of(least, places)


cdef inline Py_ssize_t first_at(const real* values, real value) noexcept nogil:
    cdef Py_ssize_t place = 0
    while values[place] != value:
        place += 1
    return place
