# The pairs within a radius, from one sweep that computes each distance once.
#
# They are kept while they take about the memory of the rows. Where there are more, the sweep gives
# up early, and the caller makes several sweeps that keep nothing. Their order follows the threads.

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.pairs cimport BLOCK_ROWS, BLOCK_STEP, Pairs, Span, fill_block, list_rows
from clusterx._kernels.reaching.tile_search cimport COLUMNS, PITCH, Band, Bands, lanes_within
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, run_tasks, should_stop
from clusterx._kernels.vector cimport LANES, ceil_div, lowest_bit, real, round_up


cdef extern from "primitives.h" nogil:
    int64_t fetch_add(int64_t* counter, int64_t n)

cdef enum:
    TASK_ROWS = 8 * BLOCK_ROWS  # which read the same columns while those are in cache
    LEAST_PER_ROW = 16
    MOST_PER_ROW = 1024
    STAGED = 1024

ctypedef struct NearPairs:
    const Bands* bands
    real radius
    bint are_rows  # the columns; only a < b is then listed
    Edge* edges
    int64_t n
    int64_t per_row  # that there is room for
    bint has_given_up


cdef inline void keep(
    NearPairs* near, const Edge* staged, Py_ssize_t n, Py_ssize_t end
) noexcept nogil:
    """`end` is the task's last row. The first rows have twice the mean number of later ones."""
    cdef Py_ssize_t n_rows = near.bands.n_rows, place = fetch_add(&near.n, n), i
    if place + n > near.per_row * min(n_rows, 3 * end + n_rows // 16):
        near.has_given_up = True
    else:
        for i in range(n):
            near.edges[place + i] = staged[i]


cdef inline void near_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef NearPairs* near = <NearPairs*>context
    cdef const Pairs* pairs = near.bands.pairs
    cdef real* lines = <real*>(near.bands.scratch + worker.slot * near.bands.scratch_bytes)
    cdef Py_ssize_t start = task * TASK_ROWS, end = min(start + TASK_ROWS, pairs.n_rows)
    cdef Py_ssize_t step = min(round_up(pairs.tile_columns, BLOCK_STEP), <int>COLUMNS)
    cdef Py_ssize_t n_staged = 0, start_vec, first, column, i, v
    cdef Edge[STAGED + COLUMNS] staged
    cdef unsigned lanes
    cdef Span rows
    cdef Band band
    band.columns = Span(0, start // BLOCK_STEP * BLOCK_STEP if near.are_rows else 0)
    while band.columns.end < pairs.n_columns and not near.has_given_up:
        band.columns = Span(band.columns.end, min(band.columns.end + step, pairs.n_columns))
        band.lines, rows = lines - band.columns.start, Span(0, start)
        while rows.end < (min(end, band.columns.end) if near.are_rows else end):
            if should_stop(&worker.alone):
                return
            rows = Span(rows.end, min(rows.end + BLOCK_ROWS, end))
            list_rows(rows, band.rows)
            if near.are_rows and rows.start // BLOCK_STEP * BLOCK_STEP > band.columns.start:
                band.columns.start = rows.start // BLOCK_STEP * BLOCK_STEP
                band.lines = lines - band.columns.start
            fill_block(
                pairs, band.rows, rows.end - rows.start, band.columns, lines, PITCH,
                lines + BLOCK_ROWS * PITCH
            )
            for i in range(rows.end - rows.start):
                start_vec = max(band.columns.start, near.are_rows * band.rows[i]) // LANES
                for v in range(start_vec, ceil_div(band.columns.end, LANES)):
                    first = v * LANES
                    lanes = lanes_within(&band, i, first, near.radius)
                    while lanes:
                        column, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
                        staged[n_staged] = Edge(
                            band.lines[i * PITCH + column], <int32_t>band.rows[i], <int32_t>column
                        )
                        n_staged += column > band.rows[i] or not near.are_rows
                if n_staged >= STAGED:
                    keep(near, staged, n_staged, end)
                    n_staged = 0
    keep(near, staged, n_staged, end)


cdef inline bint find_near_pairs(
    NearPairs* near, const Bands* bands, real radius, bint are_rows, Team* team, Arena* arena
) noexcept nogil:
    """Return whether all were kept."""
    cdef int64_t per_row = <int64_t>min(
        max(bands.pairs.pair_cost, <int>LEAST_PER_ROW), <int>MOST_PER_ROW
    )
    near[0] = NearPairs(
        bands, radius, are_rows, <Edge*>allocate(arena, per_row * bands.n_rows, sizeof(Edge)), 0,
        per_row, False
    )
    if arena.failed:
        return False
    run_tasks(team, near_task, near, ceil_div(bands.n_rows, TASK_ROWS))
    return not (near.has_given_up or team.signals.stopped)
