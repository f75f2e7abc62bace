# Each row's nearest among given centres.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.means.book cimport Book, code_centers, note_longest, open_book
from clusterx._kernels.means.nearest cimport find_nearest
from clusterx._kernels.means.points cimport note_length
from clusterx._kernels.means.screen cimport (
    Screen, Tile, foresee, open_screen, open_tiles, take_from,
)
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, release, run_tasks
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport ceil_div


ctypedef struct Prediction:
    Screen* screen
    Book book
    Tile* tiles  # per thread
    const double* centers
    int32_t* all_centers
    int32_t* labels
    Py_ssize_t task_panels


cdef inline void enter_task(void* context, Py_ssize_t panel, Worker* worker) noexcept nogil:
    cdef Prediction* job = <Prediction*>context
    cdef Tile* tile = job.tiles + worker.slot
    cdef Py_ssize_t width = job.screen.rows.width, j
    for j in range(panel * PANEL, min((panel + 1) * PANEL, job.book.n)):
        job.all_centers[j] = <int32_t>j
        memcpy(job.book.centers[j].values, job.centers + j * width, width * sizeof(double))
        note_length(job.book.centers + j, &job.screen.rows)
    code_centers(
        &job.book, &job.screen.coding, &job.screen.rows, panel * PANEL, tile.own_floats,
        tile.own_integers,
    )


cdef inline void label_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Prediction* job = <Prediction*>context
    cdef Tile* tile = job.tiles + worker.slot
    cdef Py_ssize_t first = task * job.task_panels, panel
    for panel in range(first, min(first + job.task_panels, ceil_div(job.screen.rows.n, PANEL))):
        foresee(tile, NULL, (panel + 1) * PANEL, job.screen.rows.n - (panel + 1) * PANEL)
        take_from(tile, panel * PANEL)
        find_nearest(tile, &job.book, job.all_centers, job.book.n)
        memcpy(job.labels + panel * PANEL, tile.nearest, tile.n * sizeof(int32_t))


cdef inline bint predict_nearest(
    Screen* screen, const double* centers, Py_ssize_t k, Team* team, int32_t* labels
) noexcept nogil:
    """`screen` needs only its rows; `centers` are in scaled units. False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Prediction job
    open_screen(screen, k, &arena)
    open_book(&job.book, &screen.coding, &screen.rows, k, &arena)
    job.screen, job.centers, job.labels = screen, centers, labels
    job.task_panels = (1 << 17) // ((k + 16) * (screen.rows.width + 4)) + 1
    job.all_centers = <int32_t*>allocate(&arena, k, sizeof(int32_t))
    job.tiles = open_tiles(screen, team.n_threads, k, &arena)
    if not arena.failed:
        run_tasks(team, enter_task, &job, ceil_div(k, PANEL))
        note_longest(&job.book, &screen.coding)
        run_tasks(team, label_task, &job, ceil_div(screen.rows.n, job.task_panels * PANEL))
    release(&arena)
    return not arena.failed
