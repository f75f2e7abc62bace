"""The consumer that writes tiles out, as a matrix or in condensed form."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.entries cimport offered
from clusterx._kernels.pairs cimport (
    BAND_ROWS, STORE_COST, Pairs, Span, list_rows, pairs_of, row_offset,
)
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, Worker, allocate, count_steps, release, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport ceil_div, round_up


cdef enum:
    STAGED_COLUMNS = 256
    TASKS_PER_THREAD = 4
    STAIR_ROWS = 18

cdef double TILE_COST = 1e8  # multiply-adds between two looks at the stop flag

store_cost = STORE_COST

ctypedef struct Output:
    const Pairs* pairs
    char* values
    Py_ssize_t itemsize
    Py_ssize_t n_rows
    bint is_condensed
    bint is_upper  # only what lies above the diagonal is computed
    Py_ssize_t band_rows
    Py_ssize_t n_parts  # a band is cut into this many tasks by column
    Py_ssize_t part_columns
    Py_ssize_t scratch_bytes  # per thread: the source's, then room to stage a tile
    char* scratch


cdef inline char* place_of(const Output* out, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t n = out.pairs.n_columns
    cdef Py_ssize_t offset = row_offset(n, row) if out.is_condensed else row * n
    return out.values + (offset + column) * out.itemsize


cdef void store_staged(
    const Output* out, Span rows, const int64_t* listed, Span columns, char* scratch
) noexcept nogil:
    """For tiles that cross the diagonal of a condensed matrix, or are stored in less precision."""
    cdef const Pairs* pairs = out.pairs
    cdef Py_ssize_t line_bytes = (columns.end - columns.start) * pairs.itemsize, row, start, i
    cdef void* lines[BAND_ROWS]
    cdef char* line
    cdef char* target
    for i in range(rows.end - rows.start):
        lines[i] = scratch + pairs.scratch_bytes + i * line_bytes
    pairs.fill(pairs, listed, rows.end - rows.start, columns, lines, scratch)
    for row in range(rows.start, rows.end):
        start = max(columns.start, row + 1) if out.is_condensed else columns.start
        if start >= columns.end:
            break
        line = <char*>lines[row - rows.start] + (start - columns.start) * pairs.itemsize
        target = place_of(out, row, start)
        if out.itemsize == pairs.itemsize:
            memcpy(target, line, (columns.end - start) * out.itemsize)
        else:
            for i in range(columns.end - start):
                (<float*>target)[i] = <float>(<double*>line)[i]


cdef void store_by_row(
    const Output* out, Span rows, const int64_t* listed, Span columns, char* scratch
) noexcept nogil:
    """For a tree, which does most of a row's work at each call, and can start anywhere."""
    cdef Py_ssize_t row
    cdef void* line
    for row in range(rows.start, min(rows.end, columns.end - 1)):
        columns.start = max(columns.start, row + 1)
        line = place_of(out, row, columns.start)
        out.pairs.fill(out.pairs, listed + row - rows.start, 1, columns, &line, scratch)


cdef void store_tile(
    const Output* out, Span rows, const int64_t* listed, Span columns, char* scratch
) noexcept nogil:
    cdef const Pairs* pairs = out.pairs
    cdef void* lines[BAND_ROWS]
    cdef Py_ssize_t row
    if out.itemsize != pairs.itemsize or (out.is_condensed and columns.start < rows.end):
        store_staged(out, rows, listed, columns, scratch)
        return
    for row in range(rows.start, rows.end):
        lines[row - rows.start] = place_of(out, row, columns.start)
    pairs.fill(pairs, listed, rows.end - rows.start, columns, lines, scratch)


cdef void store_stairs(
    const Output* out, Span rows, const int64_t* listed, Span columns, char* scratch
) noexcept nogil:
    """For a tile that crosses the diagonal, below which nothing is wanted."""
    cdef Py_ssize_t step = out.pairs.column_step, end = min(rows.end, columns.end)
    cdef Span stair = Span(rows.start, rows.start)
    while stair.end < end:
        stair = Span(stair.end, min(max(stair.end + STAIR_ROWS, columns.start), end))
        columns.start = max(columns.start, stair.start // step * step)
        store_tile(out, stair, listed + stair.start - rows.start, columns, scratch)


cdef void store_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Output* out = <Output*>context
    cdef const Pairs* pairs = out.pairs
    cdef char* scratch = out.scratch + worker.slot * out.scratch_bytes
    cdef Py_ssize_t first_row = index // out.n_parts * out.band_rows
    cdef Span rows = Span(first_row, min(first_row + out.band_rows, out.n_rows))
    cdef Py_ssize_t start = index % out.n_parts * out.part_columns
    cdef Py_ssize_t end = min(start + out.part_columns, pairs.n_columns)
    cdef Span columns
    cdef bint crosses
    cdef int64_t[BAND_ROWS] listed
    list_rows(rows, listed)
    if out.is_upper:
        start = max(start, rows.start // pairs.column_step * pairs.column_step)
    while start < end:
        columns = Span(start, min(start + pairs.tile_columns, end))
        if out.is_condensed and pairs.pick == NULL and out.itemsize == pairs.itemsize:
            store_by_row(out, rows, listed, columns, scratch)
        else:
            crosses = out.is_upper and start < rows.end
            if out.itemsize != pairs.itemsize or (out.is_condensed and crosses):
                columns.end = min(columns.end, start + STAGED_COLUMNS)
            if crosses:
                store_stairs(out, rows, listed, columns, scratch)
            else:
                store_tile(out, rows, listed, columns, scratch)
        start = columns.end
        if start < end and should_stop(&worker.alone):
            return
    if index % out.n_parts == 0:
        count_steps(&worker.alone, rows.end - rows.start)


def pair_cost(source):
    return pairs_of(source).pair_cost


def itemsize(source):
    return pairs_of(source).itemsize


def keep_first_columns(source, Py_ssize_t n, Monitor monitor):
    cdef Pairs* pairs = pairs_of(source)
    with nogil:
        pairs.pick(pairs, NULL, n, &monitor.team)
    monitor.raise_if_stopped()


cdef bint store_all(
    const Pairs* pairs, void* values, Py_ssize_t n_values, Py_ssize_t itemsize, bint is_condensed,
    bint is_upper, Team* team,
) noexcept nogil:
    """Write as many rows as fit; for `is_upper`, at least their part from the diagonal on."""
    cdef Py_ssize_t n_threads = team.n_threads, n_bands, n_staged
    cdef Py_ssize_t wanted_tasks = 1 if n_threads == 1 else TASKS_PER_THREAD * n_threads
    cdef Arena arena = Arena(NULL, False)
    cdef Output out
    out.pairs = pairs
    out.n_rows = pairs.n_rows if is_condensed else n_values // pairs.n_columns
    out.values = <char*>values
    out.itemsize = itemsize
    out.is_condensed, out.is_upper = is_condensed, is_upper
    out.band_rows = min(
        round_up(<Py_ssize_t>(TILE_COST / (pairs.pair_cost * pairs.tile_columns)) + 1, 6),
        <Py_ssize_t>BAND_ROWS, out.n_rows,
    )
    n_bands = ceil_div(out.n_rows, out.band_rows)
    out.part_columns = round_up(
        ceil_div(pairs.n_columns, ceil_div(wanted_tasks, n_bands)), pairs.column_step
    )
    out.n_parts = ceil_div(pairs.n_columns, out.part_columns)
    n_staged = out.band_rows * min(pairs.n_columns, <Py_ssize_t>STAGED_COLUMNS)
    out.scratch_bytes = round_up(pairs.scratch_bytes + n_staged * pairs.itemsize, 64)
    out.scratch = <char*>allocate(&arena, n_threads, out.scratch_bytes)
    if not arena.failed:
        run_tasks(team, store_task, &out, n_bands * out.n_parts)
    release(&arena)
    return not arena.failed


STORE_PAIRS = offered(<void*>store_all)


def store_pairs(source, out, bint is_condensed, bint is_upper, Monitor monitor):
    """`out` is contiguous and writable."""
    cdef const Pairs* pairs = pairs_of(source)
    cdef void* values = <void*>address_of(out)
    cdef Py_ssize_t n_values = out.size, size = out.itemsize
    cdef bint has_memory
    if n_values == 0:
        return
    with nogil:
        has_memory = store_all(pairs, values, n_values, size, is_condensed, is_upper, &monitor.team)
    monitor.raise_if_stopped()
    if not has_memory:
        raise MemoryError
