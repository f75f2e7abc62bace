"""The consumer that sums each column's distances to the rows of each label, in float64.

Where rows and columns are the same and sorted by label, each distance is computed once and added
on both sides. Blocks then meet as in a round-robin tournament, so no two tasks share a sum.
"""

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.pairs cimport BLOCK_STEP, Pairs, Span, cached_columns, fill_block, pairs_of
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Worker, allocate_zeros, count_steps, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    WIDE_LANES, ceil_div, load_cells, real, round_up, wide, wide_load, wide_splat, wide_store,
    wide_sum,
)


cdef enum:
    MOST_COLUMNS = 384  # of a block
    PITCH = MOST_COLUMNS + 16
    STRIP_ROWS = 12

ctypedef struct Sweep:
    const Pairs* pairs
    const int64_t* rows  # in the order of their labels
    const int32_t* labels  # of those
    Py_ssize_t n_rows
    Span columns
    double unit
    bint squares
    bint are_rows  # the columns
    double* sums  # by label, then column
    Py_ssize_t pitch
    Py_ssize_t block
    Py_ssize_t n_blocks
    Py_ssize_t round
    Py_ssize_t scratch_bytes
    char* scratch


cdef inline wide terms_at(const real* line, int n, double unit, bint squares) noexcept nogil:
    cdef wide terms = load_cells(line, sizeof(real) == 4, 0, n) * wide_splat(unit)
    return terms * terms if squares else terms


cdef inline void add_down(Sweep sweep, const real* lines, Span rows, Span columns) noexcept nogil:
    """Rows of one label, to their columns' sums."""
    cdef double* sums = sweep.sums + sweep.labels[rows.start] * sweep.pitch
    cdef Py_ssize_t n_columns = columns.end - columns.start, row, done = 0
    cdef wide total
    sums += columns.start - sweep.columns.start
    while done < n_columns:
        total = wide_splat(0)
        for row in range(rows.end - rows.start):
            total = total + terms_at(
                lines + row * PITCH + done, WIDE_LANES, sweep.unit, sweep.squares
            )
        wide_store(sums + done, wide_load(sums + done) + total)
        done += WIDE_LANES


cdef inline void add_across(Sweep sweep, const real* lines, Span rows, Span columns) noexcept nogil:
    """Columns of one label, to their rows' sums."""
    cdef double* sums = sweep.sums + sweep.labels[columns.start] * sweep.pitch
    cdef Py_ssize_t n_columns = columns.end - columns.start, row, done = 0
    cdef wide[STRIP_ROWS] totals
    for row in range(STRIP_ROWS):
        totals[row] = wide_splat(0)
    while done < n_columns:
        for row in range(STRIP_ROWS):
            totals[row] = totals[row] + terms_at(
                lines + row * PITCH + done, <int>(n_columns - done), sweep.unit, sweep.squares
            )
        done += WIDE_LANES
    for row in range(STRIP_ROWS):
        if rows.start + row < rows.end:
            sums[rows.start + row] += wide_sum(totals[row])


cdef inline Span next_label(const int32_t* labels, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Span run = Span(start, end if labels[start] == labels[end - 1] else start + 1)
    while run.end < end and labels[run.end] == labels[start]:
        run.end += 1
    return run


cdef void sweep_block(
    const Sweep* sweep, Span rows, Span columns, bint adds_across, Worker* worker
) noexcept nogil:
    cdef real* lines = <real*>(sweep.scratch + worker.slot * sweep.scratch_bytes)
    cdef Span strip = Span(0, rows.start), run
    cdef Py_ssize_t i
    while strip.end < rows.end and not should_stop(&worker.alone):
        strip = Span(strip.end, min(strip.end + STRIP_ROWS, rows.end))
        fill_block(
            sweep.pairs, sweep.rows + strip.start, strip.end - strip.start, columns, lines, PITCH,
            lines + STRIP_ROWS * PITCH,
        )
        for i in range(strip.start, strip.end if sweep.are_rows else 0):
            if columns.start <= sweep.rows[i] < columns.end:  # a matrix's diagonal is not trusted
                lines[(i - strip.start) * PITCH + sweep.rows[i] - columns.start] = 0
        run.end = strip.start
        while run.end < strip.end:
            run = next_label(sweep.labels, run.end, strip.end)
            add_down(sweep[0], lines + (run.start - strip.start) * PITCH, run, columns)
        run.end = columns.start
        while adds_across and run.end < columns.end:
            run = next_label(sweep.labels, run.end, columns.end)
            add_across(sweep[0], lines + run.start - columns.start, strip, run)


cdef inline Span block_at(const Sweep* sweep, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t start = sweep.columns.start + block * sweep.block
    return Span(start, min(start + sweep.block, sweep.columns.end))


cdef void columns_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef const Sweep* sweep = <Sweep*>context
    cdef Span columns = block_at(sweep, block)
    sweep_block(sweep, Span(0, sweep.n_rows), columns, False, worker)
    count_steps(&worker.alone, columns.end - columns.start)


cdef void match_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef const Sweep* sweep = <Sweep*>context
    cdef Py_ssize_t other = (sweep.round + sweep.n_blocks - block) % sweep.n_blocks
    cdef Span rows = block_at(sweep, block)
    if block <= other:
        sweep_block(sweep, rows, block_at(sweep, other), block < other, worker)
    if block == sweep.round:
        count_steps(&worker.alone, rows.end - rows.start)


def sum_by_label(
    source, const int64_t[::1] rows, const int32_t[::1] labels, columns, double unit, bint squares,
    str relation, double[:, ::1] sums, Monitor monitor,
):
    """Add distances times `unit`, or their squares, for a range of columns from a multiple of 64.

    The columns are "others", the "same" as the rows, or the same and "sorted" as they are listed.
    The lines of `sums` have room for a multiple of 64.
    """
    cdef Arena arena = Arena(NULL, False)
    cdef bint is_mutual = relation == "sorted"
    cdef Py_ssize_t round
    cdef Sweep sweep
    sweep.pairs, sweep.rows, sweep.labels = pairs_of(source), &rows[0], &labels[0]
    sweep.n_rows, sweep.columns = rows.shape[0], Span(columns.start, columns.stop)
    sweep.unit, sweep.squares, sweep.are_rows = unit, squares, relation != "others"
    sweep.sums, sweep.pitch = &sums[0, 0], sums.shape[1]
    sweep.block = min(
        round_up(len(columns) // 16 + 1, BLOCK_STEP), <int>MOST_COLUMNS, cached_columns(sweep.pairs)
    )
    sweep.n_blocks = ceil_div(len(columns), sweep.block)
    sweep.scratch_bytes = round_up(
        STRIP_ROWS * PITCH * sizeof(real) + sweep.pairs.scratch_bytes, 64
    )
    sweep.scratch = <char*>allocate_zeros(&arena, monitor.team.n_threads, sweep.scratch_bytes)
    if arena.failed:
        raise MemoryError
    with nogil:
        for round in range(sweep.n_blocks if is_mutual else 0):
            sweep.round = round
            if not monitor.signals.stopped:
                run_tasks(&monitor.team, match_task, &sweep, sweep.n_blocks)
        if not is_mutual:
            run_tasks(&monitor.team, columns_task, &sweep, sweep.n_blocks)
    release(&arena)
    monitor.raise_if_stopped()
