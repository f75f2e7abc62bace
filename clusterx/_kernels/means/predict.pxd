# Each row's nearest among given centres, and its distance.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from clusterx._kernels.means.book cimport Book, code_centers, note_longest, open_book
from clusterx._kernels.means.few_centers cimport label_by_few, suits_few_centers
from clusterx._kernels.means.nearest cimport find_nearest
from clusterx._kernels.means.points cimport (
    Center, Row, Rows, fetch_after, note_length, row_at, squared_distance,
)
from clusterx._kernels.means.screen cimport (
    Screen, Tile, foresee, open_screen, open_tiles, take_from,
)
from clusterx._kernels.runtime cimport (
    Arena, Task, Team, Worker, allocate, allocate_zeros, release, run_tasks, run_work,
)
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


cdef inline void enter_centers(
    Prediction* job, Py_ssize_t k, Team* team, Arena* arena
) noexcept nogil:
    cdef Screen* screen = job.screen
    open_screen(screen, k, arena)
    open_book(&job.book, &screen.coding, &screen.rows, k, arena)
    job.all_centers = <int32_t*>allocate(arena, k, sizeof(int32_t))
    job.tiles = open_tiles(screen, team.n_threads, k, arena)
    if not arena.failed:
        run_work(team, enter_task, job, ceil_div(k, PANEL), 2.0 * k * screen.rows.width)
        note_longest(&job.book, &screen.coding)


cdef inline void label_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Prediction* job = <Prediction*>context
    cdef Tile* tile = job.tiles + worker.slot
    cdef Py_ssize_t first = task * job.task_panels, panel
    for panel in range(first, min(first + job.task_panels, ceil_div(job.screen.rows.n, PANEL))):
        foresee(tile, NULL, (panel + 1) * PANEL, job.screen.rows.n - (panel + 1) * PANEL)
        take_from(tile, panel * PANEL)
        find_nearest(tile, &job.book, job.all_centers, job.book.n)
        memcpy(job.labels + panel * PANEL, tile.nearest, tile.n * sizeof(int32_t))


cdef inline Center* copy_centers(
    const Rows* rows, const double* values, Py_ssize_t k, Arena* arena
) noexcept nogil:
    """In the form that distances are measured to."""
    cdef Center* centers = <Center*>allocate(arena, k, sizeof(Center))
    cdef double* room = <double*>allocate_zeros(arena, k * rows.padded, sizeof(double))
    cdef Py_ssize_t j
    for j in range(0 if arena.failed else k):
        centers[j].values, centers[j].factor = room + j * rows.padded, 1
        memcpy(centers[j].values, values + j * rows.width, rows.width * sizeof(double))
        note_length(centers + j, rows)
    return centers


cdef inline void few_centers_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Prediction* job = <Prediction*>context
    cdef Py_ssize_t first = task * job.task_panels * PANEL
    label_by_few(
        &job.screen.rows, first, min(first + job.task_panels * PANEL, job.screen.rows.n),
        job.book.centers, job.book.n, job.labels,
    )


cdef inline bint predict_nearest(
    Screen* screen, const double* centers, Py_ssize_t k, Team* team, int32_t* labels
) noexcept nogil:
    """`screen` needs only its rows; `centers` are in scaled units. False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Prediction job
    cdef Task task = label_task
    job.screen, job.centers, job.labels = screen, centers, labels
    job.task_panels = min(
        (1 << 17) // ((k + 16) * (screen.rows.width + 4)) + 1,
        screen.rows.n // (4 * PANEL * team.n_threads) + 1,
    )
    if suits_few_centers(&screen.rows, k):
        job.book.centers, job.book.n = copy_centers(&screen.rows, centers, k, &arena), k
        task = few_centers_task
    else:
        enter_centers(&job, k, team, &arena)
    if not arena.failed:
        run_tasks(team, task, &job, ceil_div(screen.rows.n, job.task_panels * PANEL))
    release(&arena)
    return not arena.failed


ctypedef struct Measuring:
    const Rows* rows
    const Center* centers
    const int32_t* labels
    double* squares
    double* scratch
    Py_ssize_t task_rows


cdef inline void squares_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Measuring job = (<Measuring*>context)[0]
    cdef Py_ssize_t i
    cdef Row row
    for i in range(task * job.task_rows, min((task + 1) * job.task_rows, job.rows.n)):
        row = row_at(job.rows, i, job.scratch + worker.slot * job.rows.padded)
        fetch_after(job.rows, &row)
        job.squares[i] = squared_distance(&row, job.centers + job.labels[i])


cdef inline bint measure_rows(
    const Rows* rows, const double* values, Py_ssize_t k, const int32_t* labels, Team* team,
    double* squares,
) noexcept nogil:
    """Each row's squared distance to its label's centre. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Measuring job = Measuring(
        rows, copy_centers(rows, values, k, &arena), labels, squares,
        <double*>allocate(&arena, team.n_threads * rows.padded, sizeof(double)),
        (1 << 16) // rows.padded + 64,
    )
    if not arena.failed:
        run_tasks(team, squares_task, &job, ceil_div(rows.n, job.task_rows))
    release(&arena)
    return not arena.failed
