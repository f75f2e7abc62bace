# The nearest in a short line of distances, or among points that change as a method runs.

from libc.math cimport INFINITY

from clusterx._kernels.tile cimport PANEL, PANEL_VECS, OneRow, SquaredGap, accumulate
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lane, first_lanes, if_less, lane_numbers, least_lane, less_mask, load,
    lowest_bit, real, splat, spread_least, store, vec, vmin, with_lane,
)


ctypedef struct Nearest:
    double square
    Py_ssize_t place

ctypedef struct Scan:  # of values that come a vector at a time
    vec least
    vec places
    vec numbers
    vec step


cdef inline Scan new_scan() noexcept nogil:
    """Along one line."""
    return Scan(splat(INFINITY), splat(0), lane_numbers(), splat(LANES))


cdef inline Scan new_scan_down() noexcept nogil:
    """With a line in each lane."""
    return Scan(splat(INFINITY), splat(0), splat(0), splat(1))


cdef inline void scan_next(Scan* scan, vec values) noexcept nogil:
    """NaN is skipped."""
    scan.places = if_less(values, scan.least, scan.numbers, scan.places)
    scan.least, scan.numbers = vmin(values, scan.least), scan.numbers + scan.step


cdef inline Nearest nearest_of(Scan scan) noexcept nogil:
    """The first of any that tie, or with none an infinite square."""
    cdef vec square = spread_least(scan.least)
    cdef unsigned ties = less_mask(square, scan.least) ^ first_lanes(LANES)
    cdef real[LANES] places
    if ties & (ties - 1):
        return Nearest(
            first_lane(square),
            <Py_ssize_t>least_lane(if_less(square, scan.least, splat(INFINITY), scan.places)),
        )
    store(places, scan.places)
    return Nearest(first_lane(square), <Py_ssize_t>places[lowest_bit(ties)])


cdef inline Nearest nearest_in_line(const real* line, Py_ssize_t n) noexcept nogil:
    """In whole vectors."""
    cdef Scan scan = new_scan()
    cdef Py_ssize_t v
    for v in range(ceil_div(n, LANES)):
        scan_next(&scan, load(line + v * LANES))
    return nearest_of(scan)


cdef inline void set_in_line(real* line, size_t place, real value) noexcept nogil:
    """By a whole vector, which a load can take over at once. It would wait for a lone value."""
    cdef real* start = line + place // LANES * LANES
    store(start, with_lane(load(start), <int>(place % LANES), value))


cdef inline Nearest nearest_in_panels(
    const real* point, const real* panels, Py_ssize_t n, Py_ssize_t width, Py_ssize_t panel_columns
) noexcept nogil:
    """Unused places must hold NaN."""
    cdef Scan scan = new_scan()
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
            scan_next(&scan, squares[v])
    return nearest_of(scan)


cdef inline Py_ssize_t first_at(const real* values, real value) noexcept nogil:
    cdef Py_ssize_t place = 0
    while values[place] != value:
        place += 1
    return place
