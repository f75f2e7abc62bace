"""Consumers that reduce all distinct pairs of rows, from float64 sources."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from clusterx._kernels.pairs cimport (
    BLOCK_ROWS, BLOCK_STEP, Pairs, Span, fill_block, list_rows, pairs_of,
)
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Task, Worker, allocate, count_steps, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, fmadd, if_less, lane_numbers, largest_lane, least_lane, less_mask,
    load_some, lowest_bit, round_up, splat, vabs, vec, vmax, vmin, wide_sum,
)


cdef double LINE_COST = 2e7  # multiply-adds per row between two looks at the stop flag

ctypedef struct Side:
    const Pairs* pairs
    double unit  # a value counts as distance x unit - shift
    double shift

ctypedef struct Pass:
    Side sides[2]
    Py_ssize_t n
    Py_ssize_t band_rows
    Py_ssize_t pitch  # between lines
    Py_ssize_t scratch_bytes  # per thread: a band of lines for each side, then the sources' own
    char* scratch
    const double* labels
    double* results  # by band
    Py_ssize_t n_results


cdef inline Py_ssize_t band_rows(const Pairs* pairs) noexcept nogil:
    """A band reads all the rows, which for wide ones must be shared among more."""
    return <int>BLOCK_ROWS if pairs.pair_cost >= 64 else 6


cdef inline Span rows_of(const Pass* sweep, Py_ssize_t band) noexcept nogil:
    return Span(band * sweep.band_rows, min((band + 1) * sweep.band_rows, sweep.n))


cdef const double* read_band(Pass* sweep, int side, Span rows, Worker* worker) noexcept nogil:
    """Lines that are indexed by column, and filled to the right of the diagonal at least."""
    cdef const Pairs* pairs = sweep.sides[side].pairs
    cdef double* scratch = <double*>(sweep.scratch + worker.slot * sweep.scratch_bytes)
    cdef double* lines = scratch + side * sweep.band_rows * sweep.pitch
    cdef Py_ssize_t step = round_up(<Py_ssize_t>(LINE_COST / pairs.pair_cost) + 1, BLOCK_STEP)
    cdef Span columns = Span(0, rows.start // BLOCK_STEP * BLOCK_STEP)
    cdef int64_t[BLOCK_ROWS] listed
    list_rows(rows, listed)
    while columns.end < sweep.n and not should_stop(&worker.alone):
        columns = Span(columns.end, min(columns.end + step, sweep.n))
        fill_block(
            pairs, listed, rows.end - rows.start, columns, lines + columns.start, sweep.pitch,
            scratch + 2 * sweep.band_rows * sweep.pitch,
        )
    return lines


cdef void finite_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Pass* sweep = <Pass*>context
    cdef Span rows = rows_of(sweep, band)
    cdef const double* line = read_band(sweep, 0, rows, worker)
    cdef double* results = sweep.results + band * sweep.n_results
    cdef Py_ssize_t row, column
    cdef vec values, largest = splat(0)
    cdef unsigned bad
    for row in range(rows.start, rows.end):
        column = row + 1
        while column < sweep.n:
            values = load_some(line + column, sweep.n - column)
            largest = vmax(values, largest)
            bad = less_mask(values, splat(INFINITY)) ^ first_lanes(LANES)
            if bad:
                column += lowest_bit(bad)
                results[0], results[1], results[2] = line[column], row, column
                return
            column += LANES
        line += sweep.pitch
    results[0], results[1], results[2] = largest_lane(largest), -1, -1


cdef inline vec counted(const Side* side, const double* line, Py_ssize_t n_left) noexcept nogil:
    cdef vec values = load_some(line, n_left) * splat(side.unit) - splat(side.shift)
    return values if n_left >= LANES else if_less(lane_numbers(), splat(n_left), values, splat(0))


cdef void moments_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Pass* sweep = <Pass*>context
    cdef Span rows = rows_of(sweep, band)
    cdef const double* xs = read_band(sweep, 0, rows, worker)
    cdef const double* ys = read_band(sweep, 1, rows, worker)
    cdef Py_ssize_t row, column, i
    cdef vec[5] sums
    cdef vec x, y
    for i in range(5):
        sums[i] = splat(0)
    for row in range(rows.start, rows.end):
        column, i = row + 1, (row - rows.start) * sweep.pitch
        while column < sweep.n:
            x = counted(sweep.sides, xs + i + column, sweep.n - column)
            y = counted(sweep.sides + 1, ys + i + column, sweep.n - column)
            sums[0], sums[1] = sums[0] + x, sums[1] + y
            sums[2], sums[3] = fmadd(x, x, sums[2]), fmadd(y, y, sums[3])
            sums[4] = fmadd(x, y, sums[4])
            column += LANES
    for i in range(5):
        sweep.results[band * sweep.n_results + i] = wide_sum(sums[i])
    count_steps(&worker.alone, rows.end - rows.start)


cdef void gaps_task(void* context, Py_ssize_t band, Worker* worker) noexcept nogil:
    cdef Pass* sweep = <Pass*>context
    cdef Span rows = rows_of(sweep, band)
    cdef const double* line = read_band(sweep, 0, rows, worker)
    cdef vec least = splat(INFINITY), largest = splat(0), zero = splat(0), values, differences
    cdef Py_ssize_t row, column, n_left
    for row in range(rows.start, rows.end):
        column = row + 1
        while column < sweep.n:
            n_left = sweep.n - column
            values = load_some(line + column, n_left)
            differences = vabs(load_some(sweep.labels + column, n_left) - splat(sweep.labels[row]))
            if n_left < LANES:
                differences = if_less(lane_numbers(), splat(n_left), differences, zero)
            least = if_less(zero, differences, vmin(values, least), least)
            largest = if_less(zero, differences, largest, vmax(values, largest))
            column += LANES
        line += sweep.pitch
    sweep.results[2 * band], sweep.results[2 * band + 1] = least_lane(least), largest_lane(largest)
    count_steps(&worker.alone, rows.end - rows.start)


cdef int run_pass(
    Task task, Side x, Side y, const double* labels, double[:, ::1] results, Monitor monitor
) except -1:
    cdef Arena arena = Arena(NULL, False)
    cdef Pass sweep
    sweep.sides[0], sweep.sides[1], sweep.n = x, y, x.pairs.n_rows
    sweep.band_rows, sweep.pitch = band_rows(y.pairs), round_up(sweep.n, BLOCK_STEP) + 8
    sweep.scratch_bytes = round_up(
        2 * sweep.band_rows * sweep.pitch * sizeof(double)
        + max(x.pairs.scratch_bytes, y.pairs.scratch_bytes),
        64,
    )
    sweep.scratch = <char*>allocate(&arena, monitor.team.n_threads, sweep.scratch_bytes)
    sweep.labels, sweep.results, sweep.n_results = labels, &results[0, 0], results.shape[1]
    if arena.failed:
        raise MemoryError
    with nogil:
        run_tasks(&monitor.team, task, &sweep, results.shape[0])
    release(&arena)
    return monitor.raise_if_stopped()


def count_bands(source):
    """For a pass with two sources, by the second."""
    cdef const Pairs* pairs = pairs_of(source)
    return ceil_div(pairs.n_rows, band_rows(pairs))


def find_not_finite(source, double[:, ::1] results, Monitor monitor):
    """By band: the first such distance, its row and its column; or the largest, -1 and -1."""
    cdef Side side = Side(pairs_of(source), 1, 0)
    run_pass(finite_task, side, side, NULL, results, monitor)


def find_gaps(source, const double[::1] labels, double[:, ::1] results, Monitor monitor):
    """By band, the least distance between two labels and the largest within one."""
    cdef Side side = Side(pairs_of(source), 1, 0)
    run_pass(gaps_task, side, side, &labels[0], results, monitor)


def sum_moments(x, y, double[:, ::1] results, Monitor monitor):
    """By band, the sums of x, y, xx, yy and xy. Each side is a source, its unit and its shift."""
    run_pass(
        moments_task, Side(pairs_of(x[0]), x[1], x[2]), Side(pairs_of(y[0]), y[1], y[2]), NULL,
        results, monitor,
    )
