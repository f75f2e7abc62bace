"""Passes over a table's rows: the range of its values, unit rows, and rows from columns."""

from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.stdint cimport int64_t

from clusterx._kernels.entries cimport Dense, Extent, offered
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Task, Team, Worker, allocate, release, run_tasks,
)
from clusterx._kernels.tile cimport PANEL, unpack_panel
from clusterx._kernels.vector cimport (
    LANES, WIDE_LANES, as_bits, as_vec, bits, ceil_div, largest_lane, least_lane, less_mask, load,
    load_some, prefetch, real, round_up, splat, splat_bits, vabs, vec, vmax, vmin, wide, wide_fmadd,
    wide_load, wide_splat, wide_sum, widen_load,
)


cdef enum:
    BLOCK_VALUES = 1 << 16
    CACHED_VALUES = 1 << 10

ctypedef struct Scan:
    const real* values
    Py_ssize_t n_values
    Extent* extents  # per thread

ctypedef struct Sizes:
    vec below_least  # a last bit less, which makes NaN of 0
    vec largest
    vec room  # integers: the steps up to infinity, which for NaN are negative


cdef inline void meet(Sizes* sizes, vec values) noexcept nogil:
    cdef vec size = vabs(values)
    sizes.largest = vmax(size, sizes.largest)
    sizes.below_least = vmin(as_vec(as_bits(size) - splat_bits(1)), sizes.below_least)
    sizes.room = as_vec(as_bits(sizes.room) | (as_bits(splat(INFINITY)) - as_bits(size)))


cdef inline void widen_extent(Extent* extent, const real* values, Py_ssize_t n) noexcept nogil:
    cdef bits one = splat_bits(1), sign = as_bits(splat(-1)) ^ as_bits(splat(1))
    cdef Sizes even = Sizes(as_vec(as_bits(splat(INFINITY)) - one), splat(0), splat(0))
    cdef Sizes odd = even
    cdef Py_ssize_t done = 0
    while done + 2 * LANES <= n:
        meet(&even, load(values + done))
        meet(&odd, load(values + done + LANES))
        done += 2 * LANES
    while done < n:
        meet(&even, load_some(values + done, n - done))
        done += LANES
    extent.least = min(
        extent.least, least_lane(as_vec(as_bits(vmin(even.below_least, odd.below_least)) + one))
    )
    extent.largest = max(extent.largest, largest_lane(vmax(even.largest, odd.largest)))
    extent.has_nan |= 0 != less_mask(
        as_vec((as_bits(even.room) | as_bits(odd.room)) & sign | as_bits(splat(1))), splat(0)
    )


cdef void scan_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Scan* scan = <Scan*>context
    cdef Py_ssize_t start = block * BLOCK_VALUES
    widen_extent(
        scan.extents + worker.slot, scan.values + start,
        min(scan.n_values - start, <Py_ssize_t>BLOCK_VALUES),
    )


cdef bint run_scan(
    Scan* scan, Task task, Py_ssize_t n_tasks, Team* team, Extent* total
) noexcept nogil:
    """Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef int slot
    scan.extents, total[0] = total, Extent(INFINITY, 0, False)
    if team.n_threads > 1:
        scan.extents = <Extent*>allocate(&arena, team.n_threads, sizeof(Extent))
    if arena.failed:
        return False
    for slot in range(team.n_threads):
        scan.extents[slot] = total[0]
    run_tasks(team, task, scan, n_tasks)
    for slot in range(team.n_threads):
        total.least = min(total.least, scan.extents[slot].least)
        total.largest = max(total.largest, scan.extents[slot].largest)
        total.has_nan |= scan.extents[slot].has_nan
    release(&arena)
    return True


cdef bint find_extent(const void* values, Py_ssize_t n, Team* team, Extent* total) noexcept nogil:
    cdef Scan scan = Scan(<const real*>values, n, NULL)
    return run_scan(&scan, scan_task, ceil_div(n, BLOCK_VALUES), team, total)


FIND_EXTENT = offered(<void*>find_extent)


cdef tuple scanned(Scan* scan, Task task, Py_ssize_t n_tasks, Monitor monitor):
    cdef Extent total
    cdef bint has_memory
    with nogil:
        has_memory = run_scan(scan, task, n_tasks, &monitor.team, &total)
    monitor.raise_if_stopped()
    if not has_memory:
        raise MemoryError
    return total.least, total.largest, total.has_nan


def magnitudes(const real[::1] values, Monitor monitor):
    """The least magnitude above 0, the largest, and whether any value is NaN."""
    cdef const real* first = &values[0] if values.shape[0] else NULL
    cdef Scan scan = Scan(first, values.shape[0], NULL)
    return scanned(&scan, scan_task, ceil_div(scan.n_values, BLOCK_VALUES), monitor)


def largest_by_part(const real[::1] values, const int64_t[::1] offsets, double[::1] largest):
    """The largest magnitude between each two offsets; infinite if one is NaN."""
    cdef Extent extent
    cdef Py_ssize_t part
    with nogil:
        for part in range(largest.shape[0]):
            extent = Extent(INFINITY, 0, False)
            widen_extent(&extent, &values[0] + offsets[part], offsets[part + 1] - offsets[part])
            largest[part] = INFINITY if extent.has_nan else extent.largest


ctypedef struct Scaling:
    const real* values
    const long long* offsets  # of sparse rows, or NULL
    Py_ssize_t n_rows
    Py_ssize_t width  # of dense rows
    Py_ssize_t block_rows
    bint centers
    real* unit_rows  # or NULL
    double* lengths


ctypedef struct Frame:  # a value becomes value x unit - origin - mean
    double unit
    double origin
    double mean


cdef inline wide add_powers(
    wide totals, const real* cells, Frame frame, bint squares
) noexcept nogil:
    cdef wide shifted = (
        widen_load(<const float*>cells) if sizeof(real) == 4 else wide_load(<const double*>cells)
    ) * wide_splat(frame.unit) - wide_splat(frame.origin) - wide_splat(frame.mean)
    return wide_fmadd(shifted, shifted, totals) if squares else totals + shifted


cdef inline double sum_of_powers(
    const real* row, Py_ssize_t n, Frame frame, bint squares
) noexcept nogil:
    cdef wide even = wide_splat(0), odd = wide_splat(0)
    cdef Py_ssize_t column = 0
    cdef double total = 0, value
    if n >= 2 * WIDE_LANES:
        while column + 2 * WIDE_LANES <= n:
            even = add_powers(even, row + column, frame, squares)
            odd = add_powers(odd, row + column + WIDE_LANES, frame, squares)
            column += 2 * WIDE_LANES
        if column + WIDE_LANES <= n:
            even, column = add_powers(even, row + column, frame, squares), column + WIDE_LANES
        total = wide_sum(even + odd)
    while column < n:
        value = row[column] * frame.unit - frame.origin - frame.mean
        total += value * value if squares else value
        column += 1
    return total


cdef inline double squared_length(
    const real* row, Py_ssize_t n, bint centers, Frame* frame
) noexcept nogil:
    if centers:
        # Starting from the first value makes a constant row exactly 0, wherever it lies.
        frame.origin, frame.mean = row[0] * frame.unit, 0
        frame.mean = sum_of_powers(row, n, frame[0], False) / n
    return sum_of_powers(row, n, frame[0], True)


cdef inline double scale_row(const real* row, Py_ssize_t n, bint centers, real* out) noexcept nogil:
    """Return the row's length, after centring if asked, and write the row over its length."""
    cdef Extent extent = Extent(INFINITY, 0, False)
    cdef Frame frame = Frame(1, 0, 0)
    cdef double length = sqrt(squared_length(row, n, centers, &frame)), inverse
    cdef Py_ssize_t column
    cdef int exponent
    if not 1e-130 < length < 1e150:  # the squares may have left the range
        widen_extent(&extent, row, n)
        frexp(extent.largest, &exponent)
        frame.unit = ldexp(1, min(-exponent, 1000))
        length = sqrt(squared_length(row, n, centers, &frame))
    if out != NULL and length > 0:
        inverse = 1 / length
        for column in range(n):
            out[column] = <real>((row[column] * frame.unit - frame.origin - frame.mean) * inverse)
    return length if frame.unit == 1 else length / frame.unit


cdef void scale_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Scaling* job = <Scaling*>context
    cdef Py_ssize_t row, start, n
    for row in range(block * job.block_rows, min((block + 1) * job.block_rows, job.n_rows)):
        start = row * job.width if job.offsets == NULL else job.offsets[row]
        n = job.width if job.offsets == NULL else job.offsets[row + 1] - start
        job.lengths[row] = scale_row(
            job.values + start, n, job.centers,
            NULL if job.unit_rows == NULL else job.unit_rows + start,
        )


cdef bint scale_few(Dense rows, bint centers, void* out) noexcept nogil:
    """Return False if one has no direction."""
    cdef Py_ssize_t start, row
    for row in range(rows.n):
        start = row * rows.width
        if not scale_row(<const real*>rows.values + start, rows.width, centers, <real*>out + start):
            return False
    return True


SCALE_ROWS = offered(<void*>scale_few)


def scale_rows(
    const real[::1] values, const long long[::1] offsets, bint centers, real[::1] unit_rows,
    double[::1] lengths, Monitor monitor,
):
    """Write each row's length, and unless `unit_rows` is None the rows scaled to length 1.

    The rows are of equal width, or sparse with the given `offsets`.
    """
    cdef Py_ssize_t n_rows = lengths.shape[0], width = values.shape[0] // n_rows
    cdef Scaling job
    if values.shape[0] == 0:
        lengths[:] = 0
        return
    job = Scaling(
        &values[0], NULL, n_rows, width, min(BLOCK_VALUES // (width + 8), n_rows // 4) + 1, centers,
        NULL, &lengths[0],
    )
    if offsets is not None:
        job.offsets = &offsets[0]
    if unit_rows is not None:
        job.unit_rows = &unit_rows[0]
    with nogil:
        run_tasks(&monitor.team, scale_task, &job, ceil_div(n_rows, job.block_rows))
    monitor.raise_if_stopped()


ctypedef struct Turning:
    Scan scan  # of the rows that are written
    const real* columns
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t pitch  # between columns
    Py_ssize_t block_rows


cdef inline void turn_cells(
    const real* columns, Py_ssize_t pitch, Py_ssize_t width, Py_ssize_t n_rows, real* rows
) noexcept nogil:
    """The compiler vectorises this where it knows the width."""
    cdef Py_ssize_t row, column
    for row in range(n_rows):
        for column in range(width):
            rows[row * width + column] = columns[column * pitch + row]


cdef inline void turn_rows(Turning job, Py_ssize_t first, Py_ssize_t n_rows) noexcept nogil:
    cdef const real* columns = job.columns + first
    cdef real* rows = <real*>job.scan.values + first * job.width
    cdef Py_ssize_t column
    if job.width == 2:
        turn_cells(columns, job.pitch, 2, n_rows, rows)
    elif job.width == 3:
        turn_cells(columns, job.pitch, 3, n_rows, rows)
    elif job.width == 4:
        turn_cells(columns, job.pitch, 4, n_rows, rows)
    else:
        while n_rows >= PANEL:
            for column in range(job.width):
                prefetch(columns + column * job.pitch + 4 * PANEL)
                prefetch(columns + column * job.pitch + 4 * PANEL + LANES)
            unpack_panel(columns, job.pitch, job.width, PANEL, rows)
            columns, rows, n_rows = columns + PANEL, rows + PANEL * job.width, n_rows - PANEL
        turn_cells(columns, job.pitch, job.width, n_rows, rows)


cdef void turn_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Turning job = (<Turning*>context)[0]
    cdef Py_ssize_t first = block * job.block_rows, end = min(first + job.block_rows, job.n_rows)
    cdef Py_ssize_t step = round_up(CACHED_VALUES // job.width + 1, PANEL), n_rows
    cdef Extent extent = job.scan.extents[worker.slot]
    while first < end:
        n_rows = min(end - first, step)
        turn_rows(job, first, n_rows)
        widen_extent(&extent, job.scan.values + first * job.width, n_rows * job.width)
        first += n_rows
    job.scan.extents[worker.slot] = extent


def rows_from_columns(const real[:, :] columns, real[:, ::1] rows, Monitor monitor):
    """Each column must be contiguous. Return their `magnitudes`."""
    cdef Turning job = Turning(
        Scan(&rows[0, 0], 0, NULL), &columns[0, 0], rows.shape[0], rows.shape[1],
        columns.strides[0] // <Py_ssize_t>sizeof(real),
        round_up(BLOCK_VALUES // rows.shape[1] + 1, PANEL),
    )
    return scanned(&job.scan, turn_task, ceil_div(job.n_rows, job.block_rows), monitor)
