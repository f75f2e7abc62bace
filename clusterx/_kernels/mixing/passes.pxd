from libc.math cimport M_LN2
from libc.stdint cimport int32_t
from libc.string cimport memset

from clusterx._kernels.elementary cimport log2_of
from clusterx._kernels.mixing.block cimport (
    STRIDE_VECS, Block, cell_at, new_block, point_block, read_block,
)
from clusterx._kernels.mixing.densities cimport (
    Densities, new_densities, set_parameters, weigh_block,
)
from clusterx._kernels.mixing.model cimport (
    MOMENTS, START, TOTALS, Model, Parameters, Question, Rows, Statistics,
    copy_doubles, new_doubles,
)
from clusterx._kernels.mixing.moments cimport (
    MEANS, PRODUCTS, VARIANCES, Order, add_moments, count_sums, read_moments,
)
from clusterx._kernels.runtime cimport Arena, Team, Worker, allocate, run_at_homes, should_stop
from clusterx._kernels.vector cimport (
    LANES, ceil_div, fmadd, if_less, load, round_up, splat, store, vec, vmax, wide_sum,
)


cdef enum:
    MOST_STRIPES = 128
    LEAST_STRIPE_ROWS = 1024
    SHARED_CELLS = 1 << 15  # so many are worth two stripes, however few their rows
    MOST_KEPT_CELLS = 1 << 19
    HEADER = 8  # a stripe's sums start with those of a `Totals`
    UNUSED = -2  # the label of a row that a start leaves out; noise is -1

ctypedef struct Totals:
    double loglik
    double log_certainty  # of each row's likeliest component
    double noise

ctypedef struct Start:  # one of these, or none for a single component
    const int32_t* labels
    const double* posteriors
    const double* statistics

ctypedef struct Outputs:  # of a pass without moments; any may be NULL. Floats are as the rows.
    int32_t* labels
    void* uncertainties
    void* log_densities
    void* posteriors
    double log_unit  # added to log densities

ctypedef struct Pass:
    const Model* model
    const Rows* rows
    Team* team
    Densities densities
    const Start* start  # or NULL, for posteriors from the densities
    const double* centers  # or NULL, for no moments
    Order order
    Outputs outputs
    Block* blocks  # by thread
    Py_ssize_t n_stripes
    Py_ssize_t n_sums  # by stripe
    double* sums
    double* start_centers
    double* kept  # the cells of all blocks, or NULL
    bint has_kept  # after the first pass


cdef inline Order order_of(const Model* model) noexcept nogil:
    return PRODUCTS if model.is_full else VARIANCES


cdef inline void open_pass(
    Pass* sweep, const Model* model, const Rows* rows, bint has_moments, Team* team, Arena* arena
) noexcept nogil:
    """There are few enough stripes that their sums are small next to the rows."""
    cdef Py_ssize_t most_sums = max(
        count_sums(order_of(model), model.d), count_sums(MEANS, model.d)
    )
    cdef int slot
    most_sums = HEADER + has_moments * model.k * most_sums
    sweep.model, sweep.rows, sweep.team, sweep.n_stripes = model, rows, team, 1
    while (
        rows.ask == NULL and sweep.n_stripes < MOST_STRIPES
        and rows.n >= 2 * sweep.n_stripes * LEAST_STRIPE_ROWS
        and (sweep.n_stripes < 2 or 16 * sweep.n_stripes * most_sums < rows.n * model.d)
    ):
        sweep.n_stripes *= 2
    if rows.ask == NULL and rows.n > 64 and rows.n * model.d >= SHARED_CELLS:
        sweep.n_stripes = max(sweep.n_stripes, 2)
    sweep.kept, sweep.has_kept = NULL, False
    sweep.densities = new_densities(model, arena)
    sweep.outputs = Outputs(NULL, NULL, NULL, NULL, 0)
    sweep.sums = <double*>allocate(arena, sweep.n_stripes * most_sums, sizeof(double))
    sweep.start_centers = new_doubles(arena, model.k * model.d)
    sweep.blocks = <Block*>allocate(arena, team.n_threads, sizeof(Block))
    for slot in range(0 if arena.failed else team.n_threads):
        sweep.blocks[slot] = new_block(model, rows, arena)


cdef inline Py_ssize_t stripe_rows(const Pass* sweep) noexcept nogil:
    return round_up(ceil_div(sweep.rows.n, sweep.n_stripes), 8 if sweep.blocks.is_by_row else 64)


cdef inline Py_ssize_t stripe_cells(const Pass* sweep) noexcept nogil:
    cdef const Block* block = sweep.blocks
    return ceil_div(stripe_rows(sweep), block.capacity) * sweep.rows.width * block.pitch


cdef inline void keep_cells(Pass* sweep, Arena* arena) noexcept nogil:
    """For many passes: rows that stay in cache are read into blocks only once."""
    cdef const Rows* rows = sweep.rows
    if arena.failed or sweep.blocks.is_by_row:
        return
    if rows.ask == NULL and rows.n * rows.width <= MOST_KEPT_CELLS:
        sweep.kept = <double*>allocate(arena, sweep.n_stripes * stripe_cells(sweep), sizeof(double))


cdef inline void read_start(const Pass* sweep, const Block* block) noexcept nogil:
    cdef Py_ssize_t k = sweep.model.k, n_lines = k + sweep.model.has_noise, row, j
    cdef const Start* start = sweep.start
    cdef const double* given
    if start.labels == NULL and start.posteriors == NULL:
        for row in range(block.n_vecs):
            store(block.scores + row * LANES, splat(1))
        return
    memset(block.scores, 0, n_lines * block.pitch * sizeof(double))
    for row in range(block.n_rows):
        if start.posteriors != NULL:
            given = start.posteriors + (block.start + row) * n_lines
            for j in range(n_lines):
                block.scores[j * block.pitch + row] = given[j]
        else:
            j = start.labels[block.start + row]
            if j != UNUSED:
                block.scores[(j if j >= 0 else k) * block.pitch + row] = 1


cdef inline void write_float(void* out, bint is_float32, Py_ssize_t i, double value) noexcept nogil:
    if is_float32:
        (<float*>out)[i] = <float>value
    else:
        (<double*>out)[i] = value


cdef inline void write_outputs(const Pass* sweep, Block block) noexcept nogil:
    """`block.tops` holds log densities by now."""
    cdef Outputs out = sweep.outputs
    cdef Py_ssize_t k = sweep.model.k, n_lines = k + sweep.model.has_noise, row, place, j, v
    cdef bint is_float32 = sweep.rows.is_float32
    cdef double total
    cdef vec label, share
    for v in range(block.n_vecs if out.labels != NULL else 0):
        label = splat(-1)
        for j in range(k - 1, -1, -1):
            share = load(block.scores + j * block.pitch + v * LANES)
            label = if_less(share, splat(1), label, splat(j))
        store(block.spare + v * LANES, label)
    for row in range(block.n_rows):
        place, total = block.start + row, block.totals[row]
        if out.labels != NULL:
            out.labels[place] = <int32_t>block.spare[row]
        if out.uncertainties != NULL:
            write_float(out.uncertainties, is_float32, place, (total - 1) / total)
        if out.log_densities != NULL:
            write_float(
                out.log_densities, is_float32, place, block.tops[row] * M_LN2 + out.log_unit
            )
        total = 1 / total
        for j in range(n_lines if out.posteriors != NULL else 0):
            write_float(
                out.posteriors, is_float32, place * n_lines + j,
                block.scores[j * block.pitch + row] * total,
            )


cdef inline void add_totals(Block block, Totals* totals) noexcept nogil:
    """This leaves weights over totals in `block.weights`, and log densities in `block.tops`."""
    cdef vec loglik = splat(0), doubt = splat(0), weight, total, log_total, log_density
    cdef Py_ssize_t v
    for v in range(block.n_vecs):
        weight, total = load(block.weights + v * LANES), load(block.totals + v * LANES)
        log_total = log2_of(total)
        log_density = load(block.tops + v * LANES) + log_total
        loglik, doubt = fmadd(weight, log_density, loglik), fmadd(weight, log_total, doubt)
        store(block.tops + v * LANES, log_density)
        store(block.weights + v * LANES, weight / total)
    totals.loglik += wide_sum(loglik) * M_LN2
    totals.log_certainty -= wide_sum(doubt) * M_LN2


cdef inline void add_equal_totals(Block block, Totals* totals) noexcept nogil:
    """For weights of 0 and 1, and without log densities. A stride's product takes one logarithm."""
    cdef vec tops = splat(0), doubt = splat(0), product, weight, total
    cdef Py_ssize_t stride, v
    for stride in range(block.n_vecs // STRIDE_VECS):
        product = splat(1)
        for v in range(stride * STRIDE_VECS, (stride + 1) * STRIDE_VECS):
            weight, total = load(block.weights + v * LANES), load(block.totals + v * LANES)
            product = product * vmax(weight * total, splat(1))
            tops = fmadd(weight, load(block.tops + v * LANES), tops)
            store(block.weights + v * LANES, weight / total)
        doubt = doubt + log2_of(product)
    totals.loglik += wide_sum(tops + doubt) * M_LN2
    totals.log_certainty -= wide_sum(doubt) * M_LN2


cdef inline void add_block(const Pass* sweep, const Block* block, double* sums) noexcept nogil:
    cdef const Model* model = sweep.model
    cdef const double* noise = block.scores + model.k * block.pitch
    cdef const double* proportions = NULL
    cdef vec total = splat(0)
    cdef Py_ssize_t v
    cdef bint are_whole = False
    if sweep.start == NULL:
        proportions = sweep.densities.parameters.proportions
    else:
        are_whole = sweep.start.posteriors == NULL and sweep.rows.weights == NULL
    add_moments(sweep.order, block, model, sweep.centers, proportions, are_whole, sums + HEADER)
    for v in range(block.n_vecs if model.has_noise else 0):
        total = fmadd(load(noise + v * LANES), load(block.weights + v * LANES), total)
    (<Totals*>sums).noise += wide_sum(total)


cdef inline void stripe_task(void* context, Py_ssize_t stripe, Worker* worker) noexcept nogil:
    cdef const Pass* sweep = <Pass*>context
    cdef const Model* model = sweep.model
    cdef const Outputs* out = &sweep.outputs
    cdef Block block = sweep.blocks[worker.slot]
    cdef Py_ssize_t step = stripe_rows(sweep), work = 0
    cdef Py_ssize_t row = stripe * step, end = min(row + step, sweep.rows.n)
    cdef double* sums = sweep.sums + stripe * sweep.n_sums
    memset(sums, 0, sweep.n_sums * sizeof(double))
    if sweep.kept != NULL:
        block.cells = sweep.kept + stripe * stripe_cells(sweep)
    while row < end:
        if sweep.has_kept:
            point_block(&block, sweep.rows, row, end)
            block.next_rows, block.n_bytes = <const char*>block.cells, 0  # nothing to fetch
        else:
            read_block(&block, sweep.rows, model.d, row, end)
        if sweep.start != NULL:
            read_start(sweep, &block)
        else:
            weigh_block(&sweep.densities, &block)
            if sweep.rows.weights == NULL and out.log_densities == NULL:
                add_equal_totals(block, <Totals*>sums)
            else:
                add_totals(block, <Totals*>sums)
        if sweep.centers != NULL:
            add_block(sweep, &block, sums)
        elif out.labels != NULL or out.log_densities != NULL or out.posteriors != NULL:
            write_outputs(sweep, block)
        row += block.n_rows
        block.cells += 0 if sweep.kept == NULL else sweep.rows.width * block.pitch
        work += model.k * (model.size + 30)
        if work > 1 << 16:
            work = 0
            if should_stop(&worker.alone):
                return


cdef inline Totals ask_elsewhere(Pass* sweep, Question question, Statistics* found) noexcept nogil:
    cdef const double* answer = sweep.rows.ask(sweep, question)
    if answer == NULL:
        return Totals(0, 0, 0)
    if found != NULL:
        copy_doubles(found.counts, answer + 2, found.n_values)
    return Totals(answer[0], answer[1], 0)


cdef inline Totals run_pass(Pass* sweep, Statistics* statistics) noexcept nogil:
    """`statistics` is NULL if the pass has no centres."""
    cdef const Model* model = sweep.model
    cdef Py_ssize_t n_sums = count_sums(sweep.order, model.d), d = model.d, stripe, i
    cdef double* sums = sweep.sums
    cdef const double* more
    if sweep.rows.ask != NULL:
        return ask_elsewhere(sweep, TOTALS if statistics == NULL else MOMENTS, statistics)
    sweep.n_sums = HEADER + (0 if statistics == NULL else model.k * n_sums)
    run_at_homes(
        sweep.team, stripe_task, sweep, NULL, sweep.n_stripes,
        0.25 * sweep.rows.n * model.k * (model.size + 30),
    )
    sweep.has_kept = sweep.kept != NULL
    for stripe in range(1, sweep.n_stripes):
        more = sums + stripe * sweep.n_sums
        for i in range(sweep.n_sums):
            sums[i] += more[i]
    for i in range(0 if statistics == NULL else model.k):
        more = sums + HEADER + i * n_sums
        statistics.counts[i], statistics.counts[model.k] = more[0], (<Totals*>sums).noise
        read_moments(
            sweep.order, more, d, sweep.centers + i * d, statistics.means + i * d,
            statistics.scatters + i * model.size,
        )
    return (<Totals*>sums)[0]


cdef inline void center_on_members(const Pass* sweep, const int32_t* labels) noexcept nogil:
    """About any one of n rows, sums lose no more digits than n has."""
    cdef const Rows* rows = sweep.rows
    cdef Py_ssize_t d = sweep.model.d, n_left = sweep.model.k, row = 0, axis
    cdef int32_t* is_found = sweep.blocks[0].crowded
    memset(is_found, 0, n_left * sizeof(int32_t))
    while n_left > 0 and row < rows.n:
        if labels[row] >= 0 and not is_found[labels[row]]:
            is_found[labels[row]], n_left = True, n_left - 1
            for axis in range(d):
                sweep.start_centers[labels[row] * d + axis] = cell_at(rows, row, axis)
        row += 1


cdef inline void sum_start(Pass* sweep, Start start, Statistics* statistics) noexcept nogil:
    """Where rows count unequally, a first pass finds the means to sum about."""
    cdef Py_ssize_t n_cells = sweep.model.k * sweep.model.d
    if start.statistics != NULL:
        copy_doubles(statistics.counts, start.statistics, statistics.n_values)
        return
    if sweep.rows.ask != NULL:
        ask_elsewhere(sweep, START, statistics)
        return
    memset(sweep.start_centers, 0, n_cells * sizeof(double))
    sweep.start, sweep.order, sweep.centers = &start, MEANS, sweep.start_centers
    if start.posteriors != NULL or sweep.rows.weights != NULL:
        run_pass(sweep, statistics)
        copy_doubles(sweep.start_centers, statistics.means, n_cells)
    elif start.labels != NULL:
        center_on_members(sweep, start.labels)
    sweep.order = order_of(sweep.model)
    run_pass(sweep, statistics)


cdef inline void prepare_expectation(Pass* sweep, Parameters parameters) noexcept nogil:
    set_parameters(&sweep.densities, parameters)
    sweep.start, sweep.order, sweep.centers = NULL, order_of(sweep.model), NULL
