# The consumer that keeps each row's k nearest columns, in the order of (distance, index).
#
# Among one set of rows, each distance is computed once and offered to both of its rows. Blocks
# then meet as in a round-robin tournament, so that no two tasks of a round share a row.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from clusterx._kernels.heap cimport Entry, precedes
from clusterx._kernels.pairs cimport (
    BAND_ROWS, BLOCK_ROWS, BLOCK_STEP, Pairs, Span, cached_columns, fill_block, list_rows,
)
from clusterx._kernels.picking cimport (
    FEW_COLUMNS, FEW_NEIGHBORS, FEW_PITCH, limit_of, pad_line, pick_nearest,
)
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, count_steps, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, less_mask, load, lowest_bit, real, round_up, splat, vec, vmax,
)


cdef enum:
    MOST_COLUMNS = 512  # of a block
    PITCH = MOST_COLUMNS + 16  # a power of two would map a column to one cache set
    MANY_MET = 4  # vectors of a line

ctypedef struct Neighbors:
    Py_ssize_t k
    real* distances  # rows x k
    int32_t* indices
    real* limits  # each row's k-th distance

ctypedef struct Sweep:
    Neighbors lists
    const Pairs* pairs
    bint is_mutual
    bint counts_rows  # for the progress bar
    Py_ssize_t block  # rows
    Py_ssize_t n_blocks
    Py_ssize_t round
    Py_ssize_t scratch_bytes
    char* scratch


cdef inline void insert_before(
    real* distances, int32_t* indices, Py_ssize_t place, Entry entry
) noexcept nogil:
    """Into a sorted list, whose entry at `place` is given up."""
    while place > 0 and precedes(entry, Entry(distances[place - 1], indices[place - 1])):
        distances[place], indices[place] = distances[place - 1], indices[place - 1]
        place -= 1
    distances[place], indices[place] = <real>entry.key, entry.item


cdef inline void offer(
    const Neighbors* lists, Py_ssize_t row, real distance, int32_t index
) noexcept nogil:
    cdef real* distances = lists.distances + row * lists.k
    cdef int32_t* indices = lists.indices + row * lists.k
    cdef Py_ssize_t last = lists.k - 1
    cdef Entry entry = Entry(distance, index)
    if precedes(entry, Entry(distances[last], indices[last])):
        insert_before(distances, indices, last, entry)
        lists.limits[row] = distances[last]


cdef inline void offer_line(
    const Sweep* sweep, Py_ssize_t row, real* line, Span columns
) noexcept nogil:
    """`line` is indexed by column. Where it keeps bringing nearer ones, a bound on it is found."""
    cdef Neighbors lists = sweep.lists
    cdef bint is_mutual = sweep.is_mutual
    cdef Py_ssize_t first = columns.start, n_met = 0, column
    cdef real bound = INFINITY
    cdef vec limit = splat(lists.limits[row]), either
    cdef unsigned near
    if is_mutual:
        first = max(first, row // LANES * LANES)
    while first < columns.end:
        either = vmax(limit, load(lists.limits + first)) if is_mutual else limit
        near = less_mask(either, load(line + first)) ^ first_lanes(LANES)
        if near:
            near &= first_lanes(columns.end - first)
            while near:
                column = first + lowest_bit(near)
                near &= near - 1
                if not is_mutual or column > row:
                    offer(&lists, row, line[column], <int32_t>column)
                if is_mutual and column > row:
                    offer(&lists, column, line[column], <int32_t>row)
            n_met += 1
            if n_met == MANY_MET and not is_mutual and lists.k <= FEW_NEIGHBORS:
                pad_line(line, columns.end)
                bound = limit_of(line + columns.start, columns.end - columns.start, lists.k)
            limit = splat(min(lists.limits[row], bound))
        first += LANES


cdef inline void sweep_block(
    const Sweep* sweep, Py_ssize_t row_block, Span columns, Worker* worker
) noexcept nogil:
    cdef real* lines = <real*>(sweep.scratch + worker.slot * sweep.scratch_bytes)
    cdef Py_ssize_t end = min((row_block + 1) * sweep.block, sweep.pairs.n_rows), i
    cdef Span rows = Span(0, row_block * sweep.block)
    cdef int64_t[BLOCK_ROWS] listed
    while rows.end < end and not should_stop(&worker.alone):
        rows = Span(rows.end, min(rows.end + BLOCK_ROWS, end))
        if sweep.is_mutual:
            columns.start = max(columns.start, rows.start // BLOCK_STEP * BLOCK_STEP)
        list_rows(rows, listed)
        fill_block(
            sweep.pairs, listed, rows.end - rows.start, columns, lines, PITCH,
            lines + BLOCK_ROWS * PITCH,
        )
        for i in range(rows.end - rows.start):
            offer_line(sweep, rows.start + i, lines + i * PITCH - columns.start, columns)


cdef inline Py_ssize_t rows_in(const Sweep* sweep, Py_ssize_t block) noexcept nogil:
    return min(sweep.pairs.n_rows - block * sweep.block, sweep.block)


cdef inline void match_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Py_ssize_t other = (sweep.round + sweep.n_blocks - block) % sweep.n_blocks
    cdef Py_ssize_t end = min((other + 1) * sweep.block, sweep.pairs.n_columns)
    if block <= other:
        sweep_block(sweep, block, Span(other * sweep.block, end), worker)
    if block == sweep.round and sweep.counts_rows:
        count_steps(&worker.alone, rows_in(sweep, block))


cdef inline void band_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Py_ssize_t step = min(cached_columns(sweep.pairs), <int>MOST_COLUMNS)
    cdef Span columns = Span(0, 0)
    while columns.end < sweep.pairs.n_columns and not worker.alone.signals.stopped:
        columns = Span(columns.end, min(columns.end + step, sweep.pairs.n_columns))
        sweep_block(sweep, block, columns, worker)
    count_steps(&worker.alone, rows_in(sweep, block) * sweep.counts_rows)


cdef inline void pick_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Sweep sweep = (<Sweep*>context)[0]
    cdef real* lines = <real*>(sweep.scratch + worker.slot * sweep.scratch_bytes)
    cdef Py_ssize_t end = min((block + 1) * sweep.block, sweep.pairs.n_rows), k = sweep.lists.k
    cdef Py_ssize_t n = sweep.pairs.n_columns, i
    cdef Span rows = Span(0, block * sweep.block)
    cdef int64_t[BLOCK_ROWS] listed
    while rows.end < end:
        rows = Span(rows.end, min(rows.end + BLOCK_ROWS, end))
        list_rows(rows, listed)
        fill_block(
            sweep.pairs, listed, rows.end - rows.start, Span(0, n), lines, FEW_PITCH,
            lines + BLOCK_ROWS * PITCH,
        )
        for i in range(rows.end - rows.start):
            pad_line(lines + i * FEW_PITCH, n)
            if sweep.is_mutual:
                lines[i * FEW_PITCH + rows.start + i] = INFINITY
        pick_nearest(
            lines, rows.end - rows.start, n, k, sweep.lists.distances + rows.start * k,
            sweep.lists.indices + rows.start * k,
        )
    count_steps(&worker.alone, rows_in(&sweep, block) * sweep.counts_rows)


cdef inline Neighbors new_lists(Py_ssize_t n, Py_ssize_t k, Arena* arena) noexcept nogil:
    return Neighbors(
        k, <real*>allocate(arena, n * k, sizeof(real)),
        <int32_t*>allocate(arena, n * k, sizeof(int32_t)), NULL,
    )


cdef inline void find_neighbors(
    const Pairs* pairs, Neighbors lists, bint is_mutual, bint counts_rows, Team* team, Arena* arena
) noexcept nogil:
    """With `is_mutual`, the columns are the rows, and a row is not its own neighbour."""
    cdef Py_ssize_t n = pairs.n_rows, k = lists.k, i
    cdef bint picks = pairs.n_columns <= FEW_COLUMNS and k <= FEW_NEIGHBORS
    cdef Sweep sweep
    lists.limits = <real*>allocate(arena, 0 if picks else round_up(n, LANES), sizeof(real))
    sweep.lists, sweep.pairs, sweep.is_mutual = lists, pairs, is_mutual
    sweep.counts_rows = counts_rows
    sweep.block = min(
        round_up(n // (12 * team.n_threads) + 1, BLOCK_STEP), <int>MOST_COLUMNS,
        cached_columns(pairs) if is_mutual else max(cached_columns(pairs), <int>BAND_ROWS),
    )
    sweep.n_blocks = ceil_div(n, sweep.block)
    sweep.scratch_bytes = round_up(BLOCK_ROWS * PITCH * sizeof(real) + pairs.scratch_bytes, 64)
    sweep.scratch = <char*>allocate(arena, team.n_threads, sweep.scratch_bytes)
    if arena.failed:
        return
    if picks:
        run_tasks(team, pick_task, &sweep, sweep.n_blocks)
        return
    for i in range(n * k):
        sweep.lists.distances[i], sweep.lists.indices[i] = INFINITY, INT32_MAX
    for i in range(round_up(n, LANES)):
        sweep.lists.limits[i] = INFINITY
    if not is_mutual:
        run_tasks(team, band_task, &sweep, sweep.n_blocks)
        return
    for i in range(sweep.n_blocks):
        sweep.round = i
        run_tasks(team, match_task, &sweep, sweep.n_blocks)
        if team.signals.stopped:
            break
