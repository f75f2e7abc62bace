# Bands of rows against all columns, for the tasks of searches within a radius.

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.pairs cimport BLOCK_ROWS, BLOCK_STEP, Pairs, Span, fill_block
from clusterx._kernels.reaching.lists cimport Lists, add_to_list, close_list, is_hopeless
from clusterx._kernels.runtime cimport (
    Arena, Task, Team, Worker, allocate, count_steps, run_tasks, should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, first_lanes, less_mask, load, lowest_bit, real, round_up, splat,
)


cdef enum:
    COLUMNS = 512
    PITCH = COLUMNS + 16

ctypedef struct Bands:
    Pairs* pairs
    const int64_t* rows  # or NULL for all
    Py_ssize_t n_rows
    void* context  # the search's own
    Py_ssize_t scratch_bytes
    char* scratch

ctypedef struct Band:
    int64_t rows[BLOCK_ROWS]
    Py_ssize_t n_rows
    Span columns
    real* lines  # indexed by PITCH x row + column


cdef inline Bands new_bands(Pairs* pairs, void* context, Team* team, Arena* arena) noexcept nogil:
    cdef Py_ssize_t n_bytes = round_up(BLOCK_ROWS * PITCH * sizeof(real) + pairs.scratch_bytes, 64)
    return Bands(
        pairs, NULL, pairs.n_rows, context, n_bytes, <char*>allocate(arena, team.n_threads, n_bytes)
    )


cdef inline void run_bands(Bands* bands, Task task, Team* team) noexcept nogil:
    run_tasks(team, task, bands, ceil_div(bands.n_rows, BLOCK_ROWS))


cdef inline void open_band(
    const Bands* bands, Py_ssize_t index, Py_ssize_t first_column, Band* band
) noexcept nogil:
    cdef Py_ssize_t first = index * BLOCK_ROWS, i
    band.n_rows = min(bands.n_rows - first, <int>BLOCK_ROWS)
    band.columns = Span(0, first_column // BLOCK_STEP * BLOCK_STEP)
    for i in range(band.n_rows):
        band.rows[i] = first + i if bands.rows == NULL else bands.rows[first + i]


cdef inline bint next_tile(const Bands* bands, Band* band, Worker* worker) noexcept nogil:
    cdef real* lines = <real*>(bands.scratch + worker.slot * bands.scratch_bytes)
    if band.columns.end >= bands.pairs.n_columns or should_stop(&worker.alone):
        return False
    band.columns = Span(band.columns.end, min(band.columns.end + COLUMNS, bands.pairs.n_columns))
    fill_block(
        bands.pairs, band.rows, band.n_rows, band.columns, lines, PITCH, lines + BLOCK_ROWS * PITCH
    )
    band.lines = lines - band.columns.start
    return True


cdef inline unsigned lanes_within(
    const Band* band, Py_ssize_t row, Py_ssize_t column, real radius
) noexcept nogil:
    cdef unsigned beyond = less_mask(splat(radius), load(band.lines + row * PITCH + column))
    return ~beyond & first_lanes(band.columns.end - column)


cdef inline void lists_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef const Lists* lists = <Lists*>bands.context
    cdef Py_ssize_t[BLOCK_ROWS] n_found
    cdef Py_ssize_t first, column, i, v
    cdef unsigned lanes
    cdef Band band
    open_band(bands, index, 0, &band)
    for i in range(BLOCK_ROWS):
        n_found[i] = 0
    while not is_hopeless(lists, worker.slot) and next_tile(bands, &band, worker):
        for i in range(band.n_rows):
            for v in range(ceil_div(band.columns.end - band.columns.start, LANES)):
                first = band.columns.start + v * LANES
                lanes = lanes_within(&band, i, first, lists.radius)
                while lanes:
                    column, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
                    if lists.are_rows and column == band.rows[i]:
                        continue
                    if lists.indices != NULL:
                        add_to_list(
                            lists, band.rows[i], n_found[i], band.lines[i * PITCH + column],
                            <int32_t>column,
                        )
                    n_found[i] += 1
    for i in range(band.n_rows):
        close_list(lists, band.rows[i], n_found[i], worker.slot)
    count_steps(&worker.alone, band.n_rows * (lists.indices != NULL))
