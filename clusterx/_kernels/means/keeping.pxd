# Rows coded once for the many passes of a fit, instead of tile by tile in each.

from clusterx._kernels.means.coding cimport (
    FLOATS, SHORTS, coded_width, pack_floats, write_integers,
)
from clusterx._kernels.means.screen cimport Screen, Tile, open_tiles, take_from
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, run_tasks
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport ceil_div, real, round_up


cdef enum:
    TASK_ROWS = 32 * PANEL
    MAX_FLOAT_BYTES = 64 << 20  # beyond the caches, reading the rows themselves is as fast

ctypedef struct Keeping:
    Screen* screen
    Tile* tiles


cdef inline void keep_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Screen* screen = (<Keeping*>context).screen
    cdef Tile* tile = (<Keeping*>context).tiles + worker.slot
    cdef Py_ssize_t first = task * TASK_ROWS, end = min(first + TASK_ROWS, screen.rows.n)
    cdef real* floats
    while first < end:
        take_from(tile, first)
        floats = tile.own_floats if tile.floats == NULL else <real*>tile.floats
        pack_floats(&screen.coding, &screen.rows, tile.indices, floats, tile.scratch)
        write_integers(&screen.coding, floats, False, tile.own_integers, screen.kept, first, tile.n)
        first += PANEL


cdef inline void keep_rows(
    Screen* screen, bint uses_floats, Team* team, Arena* arena
) noexcept nogil:
    """As integers wherever the screen has them, and as floats if asked."""
    cdef Py_ssize_t n = screen.rows.n
    cdef Py_ssize_t n_floats = round_up(n, PANEL) * coded_width(&screen.coding, FLOATS)
    cdef bint has_integers = screen.coding.n_codes > SHORTS
    cdef bint keeps_floats = uses_floats and 4 * n_floats <= MAX_FLOAT_BYTES
    cdef Keeping job = Keeping(screen, NULL)
    cdef int code
    if screen.rows.offsets != NULL or not (keeps_floats or has_integers):
        return
    if keeps_floats:
        screen.kept[FLOATS] = <real*>allocate(arena, n_floats, sizeof(real))
    for code in range(SHORTS, screen.coding.n_codes):
        screen.kept[code] = <real*>allocate(arena, n, coded_width(&screen.coding, code) * 4)
    job.tiles = open_tiles(screen, team.n_threads, 0, arena)
    if not arena.failed:
        run_tasks(team, keep_task, &job, ceil_div(n, TASK_ROWS))
