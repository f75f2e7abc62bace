# Sculley's updates for sparse rows, whose centres are far longer than a whole batch.
#
# The centres stay in place, by column, so that a cell meets all of them at once. Drawing a centre
# shrinks only its factor, and adds to the cells that its rows have.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from clusterx._kernels.fetching cimport fetch_ahead
from clusterx._kernels.means.minibatch cimport Means, batch_of
from clusterx._kernels.means.points cimport (
    Center, Row, Rows, Sum, add_to, add_wide, row_at, strided_distance, value_at, weight_of,
)
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, allocate_zeros, release, run_work, should_stop,
)
from clusterx._kernels.vector cimport (
    WIDE_LANES, ceil_div, round_up, wide, wide_fmadd, wide_load, wide_load_first, wide_splat,
    wide_store,
)


cdef enum:
    STRIPES = 8
    TASK_ROWS = 32
    PRODUCT_VECS = 4

ctypedef struct Following:
    Rows rows  # of the batch
    Py_ssize_t k
    Py_ssize_t pitch  # between the threads' products
    double* cells  # by column and centre
    Center* centers  # each starts in the first column
    double* factors  # with room to repeat them along a line
    double* sums  # by stripe: a line of high parts, and one of low parts
    double* products  # by thread and centre
    int32_t* labels
    double* squares  # by row, to its centre
    bint stores  # in a pass
    bint sums_squares


cdef inline void pass_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    """By lines of WIDE_LANES columns, which are k whole vectors. The last may be short."""
    cdef Following job = (<Following*>context)[0]
    cdef Py_ssize_t line = job.k * WIDE_LANES, n_cells = job.k * job.rows.width, place, i
    cdef Py_ssize_t step = round_up(ceil_div(n_cells, STRIPES), line), first = stripe * step
    cdef double* highs = job.sums + 2 * stripe * line
    cdef double* cells
    cdef wide values
    memset(highs, 0, 2 * line * sizeof(double))
    while first < min((stripe + 1) * step, n_cells):
        place, cells = 0, job.cells + first
        while place < line and first + place + WIDE_LANES <= n_cells:
            values = wide_load(cells + place) * wide_load(job.factors + place)
            fetch_ahead(cells + place, 1)
            if job.stores:
                wide_store(cells + place, values)
            if job.sums_squares:
                add_wide(highs + place, highs + line + place, values * values)
            place += WIDE_LANES
        for i in range(place, min(line, n_cells - first)):
            cells[i] *= job.factors[i]
        if place < min(line, n_cells - first):
            values = wide_load_first(cells + place, <int>(n_cells - first - place))
            add_wide(highs + place, highs + line + place, values * values)
        first += line


cdef inline void run_pass(
    Following* job, bint stores, bint sums_squares, Team* team
) noexcept nogil:
    """Move the factors into the cells, or sum each centre's squares, or both."""
    cdef Py_ssize_t k = job.k, line = k * WIDE_LANES, stripe, i
    job.stores, job.sums_squares = stores, sums_squares
    for i in range(k, line):
        job.factors[i] = job.factors[i - k]
    run_work(team, pass_task, job, STRIPES, <double>k * job.rows.width)
    for i in range(k):
        job.centers[i], job.factors[i] = Center(job.cells + i, 1, Sum(0, 0), -1), 1
    for stripe in range(STRIPES if sums_squares and not team.signals.stopped else 0):
        for i in range(line):
            add_to(&job.centers[i % k].square, job.sums[2 * stripe * line + i])
            job.centers[i % k].square.low += job.sums[(2 * stripe + 1) * line + i]


cdef inline void multiply(const Following* job, Row row, double* products) noexcept nogil:
    cdef Py_ssize_t k = job.k, first = 0, cell
    cdef wide[PRODUCT_VECS] sums
    cdef int[PRODUCT_VECS] n_lanes
    cdef const double* cells
    cdef int v
    while first < k:
        for v in range(PRODUCT_VECS):
            sums[v] = wide_splat(0)
            n_lanes[v] = <int>min(max(k - first - v * WIDE_LANES, 0), <int>WIDE_LANES)
        for cell in range(row.n_values):
            cells = job.cells + row.indices[cell] * k + first
            for v in range(PRODUCT_VECS):
                sums[v] = wide_fmadd(
                    wide_splat(value_at(&row, cell)),
                    wide_load_first(cells + v * WIDE_LANES * (n_lanes[v] > 0), n_lanes[v]), sums[v],
                )
        for v in range(PRODUCT_VECS):
            wide_store(products + first + v * WIDE_LANES, sums[v])
        first += PRODUCT_VECS * WIDE_LANES


cdef inline void label_row(const Following* job, Py_ssize_t i, double* bounds) noexcept nogil:
    """The products rule out most centres, and the deciding formula takes the rest."""
    cdef Row row = row_at(&job.rows, i, NULL)
    cdef double own = 0, limit = INFINITY, least = INFINITY, length, score, doubt, square
    cdef Py_ssize_t cell, j
    cdef int32_t nearest = 0
    for cell in range(row.n_values):
        own += value_at(&row, cell) * value_at(&row, cell)
    multiply(job, row, bounds)
    for j in range(job.k):
        length = job.centers[j].square.high * job.factors[j] * job.factors[j]
        score = length - 2 * bounds[j] * job.factors[j]
        doubt = (1e-12 + 1e-15 * row.n_values) * (own + length)
        bounds[j], limit = score - doubt, min(limit, score + doubt)
    for j in range(job.k):
        if bounds[j] <= limit:
            square = strided_distance(&row, job.centers + j, job.k)
            nearest, least = <int32_t>j if square < least else nearest, min(least, square)
    job.labels[i], job.squares[i] = nearest, least


cdef inline void label_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Following job = (<Following*>context)[0]
    cdef Py_ssize_t i
    for i in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, job.rows.n)):
        label_row(&job, i, job.products + worker.slot * job.pitch)


cdef inline void add_row(Center* center, Py_ssize_t k, Row row, double share) noexcept nogil:
    cdef Sum gained = Sum(0, 0), lost = Sum(0, 0)
    cdef Py_ssize_t cell
    cdef double* place
    for cell in range(row.n_values):
        place = center.values + row.indices[cell] * k
        add_to(&lost, place[0] * place[0])
        place[0] += share * value_at(&row, cell)
        add_to(&gained, place[0] * place[0])
    add_to(&center.square, gained.high)
    add_to(&center.square, -lost.high)
    center.square.low += gained.low - lost.low


cdef inline void draw_centers(Following* job, Means* means, Team* team) noexcept nogil:
    cdef double* gains = job.products
    cdef double least = 1
    cdef Py_ssize_t i, j
    memset(gains, 0, job.k * sizeof(double))
    means.inertia = 0
    for i in range(job.rows.n):
        gains[job.labels[i]] += weight_of(&job.rows, i)
        means.inertia += weight_of(&job.rows, i) * job.squares[i]
    for j in range(job.k):
        if gains[j] > 0:
            job.factors[j] *= means.counts[j] / (means.counts[j] + gains[j])
            job.centers[j].factor, least = job.factors[j], min(least, job.factors[j])
            means.counts[j] += gains[j]
    if least < 1e-6:
        run_pass(job, True, True, team)
    for i in range(0 if team.signals.stopped else job.rows.n):
        j = job.labels[i]
        add_row(
            job.centers + j, job.k, row_at(&job.rows, i, NULL),
            weight_of(&job.rows, i) / means.counts[j] / job.factors[j],
        )


cdef inline bint follow_sparse_batches(
    Rows rows, Py_ssize_t size, Means* means, Team* team
) noexcept nogil:
    """As `follow_batches`, but the centres are by column."""
    cdef Py_ssize_t k = means.k, pitch = round_up(k, 8 * PRODUCT_VECS) + 8, done = 0, j
    cdef Py_ssize_t n = min(size, rows.n)
    cdef Arena arena = Arena(NULL, False)
    cdef Following job = Following(
        rows, k, pitch, means.centers, <Center*>allocate_zeros(&arena, k, sizeof(Center)),
        <double*>allocate(&arena, k, sizeof(wide)),
        <double*>allocate(&arena, 2 * STRIPES * k, sizeof(wide)),
        <double*>allocate(&arena, team.n_threads * pitch, sizeof(double)),
        <int32_t*>allocate(&arena, n, sizeof(int32_t)),
        <double*>allocate(&arena, n, sizeof(double)), False, False,
    )
    if not arena.failed:
        for j in range(k):
            job.factors[j] = 1
        run_pass(&job, False, True, team)
        while done < rows.n and not should_stop(team):
            job.rows, done = batch_of(rows, done, size), done + size
            run_work(team, label_task, &job, ceil_div(job.rows.n, TASK_ROWS), 500.0 * job.rows.n)
            if not team.signals.stopped:
                draw_centers(&job, means, team)
        run_pass(&job, True, False, team)
    release(&arena)
    return not arena.failed
