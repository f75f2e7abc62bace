"""One pass over a distance matrix, for its range and its symmetry."""

from libc.math cimport INFINITY, fabs

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.pairs cimport Span, row_offset
from clusterx._kernels.runtime cimport Arena, Monitor, Worker, allocate, release, run_tasks
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, largest_lane, least_lane, less_mask, load, load_some, real, splat,
    store_transposed, vabs, vec, vmax, vmin,
)


cdef enum:
    BAND = 128  # rows per task, and the side of a block that is compared with its mirror image
    PITCH = BAND + 16

ctypedef struct Findings:
    double least
    double largest
    bint has_nan
    Py_ssize_t uneven  # row * n + column, or -1

ctypedef struct Survey:
    const real* values
    Py_ssize_t n
    Py_ssize_t pitch  # 0 if condensed
    double relative  # the two sides of the diagonal may differ by relative x value + absolute
    double absolute
    Findings* findings  # by band
    real* mirrors  # a block per thread

ctypedef struct Range:
    vec least
    vec largest
    unsigned are_numbers


cdef inline void widen_range(Range* seen, vec values) noexcept nogil:
    seen.least, seen.largest = vmin(values, seen.least), vmax(values, seen.largest)
    seen.are_numbers &= less_mask(splat(-1), vabs(values))


cdef inline bint is_uneven(const Survey* survey, double upper, double lower) noexcept nogil:
    return not (
        upper == lower
        or fabs(upper - lower) <= survey.relative * min(fabs(upper), fabs(lower)) + survey.absolute
        or (upper != upper and lower != lower)
    )


cdef inline void read_mirror(
    const Survey* survey, Span rows, Span columns, real* mirror
) noexcept nogil:
    """Transposed, with zeros past the last column."""
    cdef const real* corner
    cdef vec[LANES] block
    cdef Py_ssize_t n_rows = rows.end - rows.start, n_left, down, across
    cdef int lane
    for down in range(ceil_div(columns.end - columns.start, LANES)):
        corner = survey.values + (columns.start + down * LANES) * survey.pitch + rows.start
        n_left = columns.end - columns.start - down * LANES
        for across in range(ceil_div(n_rows, LANES)):
            for lane in range(LANES):
                block[lane] = splat(0)
                if lane < n_left:
                    block[lane] = load_some(
                        corner + lane * survey.pitch + across * LANES, n_rows - across * LANES
                    )
            store_transposed(block, LANES, mirror + (across * PITCH + down) * LANES, PITCH)


cdef inline bint is_plainly_even(
    const Survey* survey, Py_ssize_t first_row, Py_ssize_t first_column, real* mirror, Range* seen
) noexcept nogil:
    """For a block of finite entries, any on the diagonal being 0."""
    cdef vec allowed = splat(<real>survey.absolute), half = splat(<real>(survey.relative / 2))
    cdef Span rows = Span(first_row, min(first_row + BAND, survey.n))
    cdef Span columns = Span(first_column, min(first_column + BAND, survey.n))
    cdef Py_ssize_t n_columns = columns.end - columns.start, row, v
    cdef unsigned are_finite = first_lanes(LANES), are_uneven = 0
    cdef Range range_here = seen[0]
    cdef const real* line
    cdef vec upper, lower, gap
    for row in range(rows.start, rows.end if first_row == first_column else 0):
        if survey.values[row * survey.pitch + row] != 0:
            return False
    read_mirror(survey, rows, columns, mirror)
    for row in range(rows.end - rows.start):
        line = survey.values + (first_row + row) * survey.pitch + first_column
        for v in range(
            row // LANES if first_row == first_column else 0, ceil_div(n_columns, LANES)
        ):
            upper = load_some(line + v * LANES, n_columns - v * LANES)
            lower = load(mirror + row * PITCH + v * LANES)
            gap = vabs(upper - lower)
            range_here.least = vmin(vmin(upper, lower), range_here.least)
            range_here.largest = vmax(upper, range_here.largest)
            are_finite &= less_mask(gap, splat(INFINITY))
            are_uneven |= less_mask(half * upper + allowed, gap)
    seen[0] = range_here
    return are_finite == first_lanes(LANES) and not are_uneven


cdef inline Py_ssize_t first_uneven(
    const Survey* survey, Py_ssize_t first_row, Py_ssize_t first_column, Range* seen
) noexcept nogil:
    cdef Py_ssize_t n = survey.n, row, column
    cdef real upper, lower
    for row in range(first_row, min(first_row + BAND, n)):
        for column in range(max(first_column, row + 1), min(first_column + BAND, n)):
            upper = survey.values[row * survey.pitch + column]
            lower = survey.values[column * survey.pitch + row]
            widen_range(seen, splat(upper))
            widen_range(seen, splat(lower))
            if is_uneven(survey, upper, lower):
                return row * n + column
    return -1


cdef void survey_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef const Survey* survey = <Survey*>context
    cdef real* mirror = survey.mirrors + worker.slot * BAND * PITCH
    cdef Py_ssize_t n = survey.n, first = band * BAND, last = min(first + BAND, n - 1)
    cdef Py_ssize_t start = row_offset(n, first) + first + 1, end = row_offset(n, last) + last + 1
    cdef Py_ssize_t uneven = -1, column = first
    cdef Range seen = Range(splat(0), splat(0), first_lanes(LANES))
    while survey.pitch == 0 and start < end:
        widen_range(&seen, load_some(survey.values + start, end - start))
        start += LANES
    while survey.pitch != 0 and column < n and uneven < 0:
        if not is_plainly_even(survey, first, column, mirror, &seen):
            uneven = first_uneven(survey, first, column, &seen)
        column += BAND
    survey.findings[band] = Findings(
        least_lane(seen.least), largest_lane(seen.largest), seen.are_numbers != first_lanes(LANES),
        uneven,
    )


def survey_matrix(values, Py_ssize_t n, double relative, double absolute, Monitor monitor):
    """Off the diagonal: the least value or 0, the largest, whether any is NaN, and an entry that
    differs from its mirror image or None. A square matrix's rows must each be contiguous.
    """
    cdef Py_ssize_t n_bands = ceil_div(n - 1, BAND), band
    cdef Findings total = Findings(0, 0, False, -1), found
    cdef Arena arena = Arena(NULL, False)
    cdef Survey survey = Survey(
        <const real*>address_of(values), n,
        values.strides[0] // values.itemsize if values.ndim == 2 else 0, relative, absolute,
        <Findings*>allocate(&arena, n_bands, sizeof(Findings)),
        <real*>allocate(&arena, monitor.team.n_threads * BAND * PITCH, sizeof(real)),
    )
    if not arena.failed:
        with nogil:
            run_tasks(&monitor.team, survey_task, &survey, n_bands)
        for band in range(0 if monitor.signals.stopped else n_bands):
            found = survey.findings[band]
            total = Findings(
                min(total.least, found.least), max(total.largest, found.largest),
                total.has_nan or found.has_nan, found.uneven if total.uneven < 0 else total.uneven,
            )
    release(&arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError
    uneven = None if total.uneven < 0 else divmod(total.uneven, n)
    return total.least, total.largest, total.has_nan, uneven
