# The first centres.
#
# k-means++ is the greedy form of Arthur and Vassilvitskii (2007): each centre is the best of
# 2 + ln k rows drawn in proportion to weight x squared distance. One pass per centre scores all
# its trials, and on the way applies the previous winner to each row's `closest`.

from libc.math cimport INFINITY, log
from libc.string cimport memcpy, memset

from clusterx._kernels.means.book cimport Book, code_centers, open_book
from clusterx._kernels.means.lloyd cimport copy_of_row, is_running
from clusterx._kernels.means.points cimport (
    Center, Row, Rows, note_length, row_at, squared_distance, weight_of,
)
from clusterx._kernels.means.scoring cimport score_closely
from clusterx._kernels.means.screen cimport Tile, take_from
from clusterx._kernels.means.state cimport FIRST, GIVEN, MAXMIN, NO_MEMORY, PLUS_PLUS, State
from clusterx._kernels.means.sums cimport set_center
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, release, run_at_homes, run_tasks, should_stop,
)
from clusterx._kernels.stream cimport next_uniform
from clusterx._kernels.tile cimport PANEL, PANEL_VECS
from clusterx._kernels.vector cimport (
    LANES, WIDE_LANES, ceil_div, fmadd, if_less, lane_numbers, load, real, round_up, splat, store,
    vec, vmin, wide_sum, widen_load,
)


cdef enum:
    BLOCK = 256  # rows that share a total; a draw picks a block and then a row
    BLOCKS_PER_TASK = 8
    MAX_TRIALS = 24

ctypedef struct Seeding:
    State* state
    Book book  # the last centre chosen, then the trials
    real* closest  # by row: the squared distance to the centres before the last
    double* totals  # of weight x closest, by place in the book and by block
    Py_ssize_t n_blocks
    Py_ssize_t n_tasks
    double* exact_closest  # for max-min


cdef inline double sum_of_lanes(vec values) noexcept nogil:
    cdef real[LANES] lanes
    cdef double total = 0
    cdef int i
    store(lanes, values)
    for i in range(LANES // WIDE_LANES):
        total += wide_sum(widen_load(<float*>lanes + i * WIDE_LANES))
    return total


cdef inline vec lane_weights(const Tile* tile, int v) noexcept nogil:
    cdef const double* weights = tile.screen.rows.weights
    cdef real[LANES] lanes
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = 1 if weights == NULL else <real>weights[tile.indices[v * LANES + lane]]
    return if_less(lane_numbers(), splat(tile.n - v * LANES), load(lanes), splat(0))


cdef inline void score_block(Seeding* seeding, Tile* tile, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t first = block * BLOCK, end = min(first + BLOCK, tile.screen.rows.n), place
    cdef vec[MAX_TRIALS + 1] totals
    cdef vec closest, weights
    cdef int v
    for place in range(seeding.book.n):
        totals[place] = splat(0)
    while first < end:
        take_from(tile, first)
        score_closely(tile, &seeding.book, seeding.state.all_centers)
        for v in range(PANEL_VECS):
            weights = lane_weights(tile, v)
            closest = vmin(load(seeding.closest + first + v * LANES), load(tile.scores + v * LANES))
            store(seeding.closest + first + v * LANES, closest)
            for place in range(seeding.book.n):
                totals[place] = fmadd(
                    vmin(load(tile.scores + place * PANEL + v * LANES), closest), weights,
                    totals[place],
                )
        first += PANEL
    for place in range(seeding.book.n):
        seeding.totals[place * seeding.n_blocks + block] = sum_of_lanes(totals[place])


cdef inline void score_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>context
    cdef Py_ssize_t n_blocks = seeding.n_blocks, n_tasks = seeding.n_tasks, block
    for block in range(index * n_blocks // n_tasks, (index + 1) * n_blocks // n_tasks):
        score_block(seeding, &seeding.state.scratches[worker.slot].tile, block)
    should_stop(&worker.alone)


cdef inline void score_rows(Seeding* seeding) noexcept nogil:
    cdef Team* team = seeding.state.team
    seeding.n_tasks = min(
        round_up(ceil_div(seeding.n_blocks, BLOCKS_PER_TASK), team.n_threads), seeding.n_blocks
    )
    run_at_homes(team, score_task, seeding, NULL, seeding.n_tasks, INFINITY)


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i]
    return total


cdef inline Py_ssize_t draw_block(const Seeding* seeding, double* target) noexcept nogil:
    """The block in which the running total passes `target`, which is left as the remainder."""
    cdef Py_ssize_t block = 0
    while block < seeding.n_blocks - 1 and target[0] >= seeding.totals[block]:
        target[0] -= seeding.totals[block]
        block += 1
    return block


cdef inline Py_ssize_t draw_row(
    const Seeding* seeding, Py_ssize_t block, double target
) noexcept nogil:
    """If every row is on a centre already, any will do: repair then finds the rows too few."""
    cdef const Rows* rows = seeding.state.rows
    cdef Py_ssize_t index, chosen = block * BLOCK
    cdef double share
    for index in range(block * BLOCK, min((block + 1) * BLOCK, rows.n)):
        share = seeding.closest[index] * weight_of(rows, index)
        if share > 0:
            chosen = index
            target -= share
            if target < 0:
                break
    return chosen


cdef inline void total_block(Seeding* seeding, Py_ssize_t block) noexcept nogil:
    cdef const Rows* rows = seeding.state.rows
    cdef Py_ssize_t index
    cdef double total = 0
    for index in range(block * BLOCK, min((block + 1) * BLOCK, rows.n)):
        total += seeding.closest[index] * weight_of(rows, index)
    seeding.totals[block] = total


cdef inline void draw_by_weight(Seeding* seeding, Py_ssize_t n_centers) noexcept nogil:
    """Without replacement."""
    cdef State* state = seeding.state
    cdef Py_ssize_t index, block, j
    cdef double target
    for index in range(state.rows.n):
        seeding.closest[index] = 1
    for block in range(seeding.n_blocks):
        if state.rows.weights == NULL:
            seeding.totals[block] = min(state.rows.n - block * BLOCK, <Py_ssize_t>BLOCK)
        else:
            total_block(seeding, block)
    for j in range(n_centers):
        target = next_uniform(&state.stream) * sum_of(seeding.totals, seeding.n_blocks)
        block = draw_block(seeding, &target)
        index = draw_row(seeding, block, target)
        set_center(state, j, copy_of_row(state, index))
        if j + 1 < n_centers and not should_stop(state.team):
            seeding.closest[index] = 0
            total_block(seeding, block)


cdef inline void enter(Seeding* seeding, Py_ssize_t place, const double* values) noexcept nogil:
    cdef Center* center = seeding.book.centers + place
    memcpy(center.values, values, seeding.state.rows.padded * sizeof(double))
    note_length(center, seeding.state.rows)


cdef inline void code_book(Seeding* seeding, Py_ssize_t n) noexcept nogil:
    cdef const State* state = seeding.state
    cdef Py_ssize_t i
    seeding.book.n = n
    for i in range(ceil_div(n, PANEL)):
        code_centers(&seeding.book, &state.problem.screen.coding, state.rows, i * PANEL, NULL, NULL)


cdef inline void seed_plus_plus(Seeding* seeding, Py_ssize_t n_trials) noexcept nogil:
    cdef State* state = seeding.state
    cdef Py_ssize_t n_blocks = seeding.n_blocks, j, trial, best, block, fresh_block, index
    cdef double least, total, target
    draw_by_weight(seeding, 1)
    for index in range(ceil_div(state.rows.n, PANEL) * PANEL):
        seeding.closest[index] = INFINITY
    enter(seeding, 0, state.book.centers[0].values)
    code_book(seeding, 1)
    score_rows(seeding)
    least = sum_of(seeding.totals, n_blocks)
    for j in range(1, state.problem.k):
        if should_stop(state.team):
            return
        fresh_block = -1
        for trial in range(1, n_trials + 1):
            target = next_uniform(&state.stream) * least
            block = draw_block(seeding, &target)
            if j > 1 and block != fresh_block:  # it has yet to meet the last centre
                score_block(seeding, &state.scratches.tile, block)
                fresh_block = block
            enter(seeding, trial, copy_of_row(state, draw_row(seeding, block, target)))
        code_book(seeding, n_trials + 1)
        score_rows(seeding)
        best, least = 1, INFINITY
        for trial in range(1, n_trials + 1):
            total = sum_of(seeding.totals + trial * n_blocks, n_blocks)
            if total < least * (1 - 1e-6):  # rounding must not choose between equals
                best, least = trial, total
        set_center(state, j, seeding.book.centers[best].values)
        memcpy(seeding.totals, seeding.totals + best * n_blocks, n_blocks * sizeof(double))
        enter(seeding, 0, seeding.book.centers[best].values)
        code_book(seeding, 1)
    state.inertia = 1.25 * least  # the scores are good to a few per cent


cdef inline void farthest_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """Meet the last centre, and put the task's largest distance in `totals`."""
    cdef Seeding* seeding = <Seeding*>context
    cdef Rows rows = seeding.state.rows[0]
    cdef double* scratch = seeding.state.scratches[worker.slot].tile.scratch
    cdef double* closest = seeding.exact_closest
    cdef Py_ssize_t first = task * BLOCKS_PER_TASK * BLOCK, index
    cdef double largest = 0
    cdef Row row
    for index in range(first, min(first + BLOCKS_PER_TASK * BLOCK, rows.n)):
        row = row_at(&rows, index, scratch)
        closest[index] = min(closest[index], squared_distance(&row, seeding.book.centers))
        largest = max(largest, closest[index])
    seeding.totals[task] = largest


cdef inline void seed_maxmin(Seeding* seeding, bint is_first_start) noexcept nogil:
    """Each centre is the row farthest from those before it. Restarts begin at a random row."""
    cdef State* state = seeding.state
    cdef Py_ssize_t n_tasks = ceil_div(seeding.n_blocks, BLOCKS_PER_TASK), j, task, best, index
    if is_first_start:
        set_center(state, 0, copy_of_row(state, 0))
    else:
        draw_by_weight(seeding, 1)
    for index in range(state.rows.n):
        seeding.exact_closest[index] = INFINITY
    for j in range(1, state.problem.k):
        enter(seeding, 0, state.book.centers[j - 1].values)
        run_tasks(state.team, farthest_task, seeding, n_tasks)
        if should_stop(state.team):
            return
        best = 0
        for task in range(n_tasks):
            if seeding.totals[task] > seeding.totals[best]:
                best = task
        index = best * BLOCKS_PER_TASK * BLOCK
        while seeding.exact_closest[index] < seeding.totals[best]:
            index += 1
        set_center(state, j, copy_of_row(state, index))


cdef inline void seed_by_drawing(State* state, bint is_first_start) noexcept nogil:
    cdef Py_ssize_t n_trials = 2 + <Py_ssize_t>log(state.problem.k), n = state.rows.n
    cdef Arena arena = Arena(NULL, False)
    cdef Seeding seeding
    seeding.state = state
    seeding.closest = state.leads  # not in use until the first search
    seeding.n_blocks = ceil_div(n, BLOCK)
    seeding.totals = <double*>allocate(&arena, (n_trials + 1) * seeding.n_blocks, sizeof(double))
    open_book(&seeding.book, &state.problem.screen.coding, state.rows, n_trials + 1, &arena)
    if state.problem.start == MAXMIN:
        seeding.exact_closest = <double*>allocate(&arena, n, sizeof(double))
    if arena.failed:
        state.status = NO_MEMORY
    elif state.problem.start == MAXMIN:
        seed_maxmin(&seeding, is_first_start)
    elif state.problem.start == PLUS_PLUS and state.problem.k > 1:
        seed_plus_plus(&seeding, n_trials)
    else:
        draw_by_weight(&seeding, state.problem.k)
    release(&arena)


cdef inline bint seed(State* state, bint is_first_start) noexcept nogil:
    cdef Py_ssize_t width = state.rows.width, j
    cdef double* values = state.scratches.center
    if state.problem.start == GIVEN:
        for j in range(state.problem.k):
            memset(values, 0, state.rows.padded * sizeof(double))
            memcpy(values, state.problem.given + j * width, width * sizeof(double))
            set_center(state, j, values)
    elif state.problem.start == FIRST:
        for j in range(state.problem.k):
            set_center(state, j, copy_of_row(state, j))
    else:
        seed_by_drawing(state, is_first_start)
    return is_running(state)
