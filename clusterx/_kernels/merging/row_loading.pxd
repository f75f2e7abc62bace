# A cluster's row of distances, when it is first wanted or wanted again.
#
# Its distance to a cluster that is held is in that cluster's row. The source is asked only for the
# other rows, so that with room to hold all clusters, it computes each pair about once.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.merging.clusters cimport WARD, is_alive, must_end, uses_squares
from clusterx._kernels.merging.row_reading cimport catch_up, gather_row, search
from clusterx._kernels.merging.row_state cimport (
    Loader, Plan, Rows, is_held, node_in, write_recipe,
)
from clusterx._kernels.merging.row_store cimport Held
from clusterx._kernels.merging.update cimport Step, fold_lines, replay
from clusterx._kernels.pairs cimport BLOCK_STEP, Span, fill_block
from clusterx._kernels.runtime cimport (
    MOST_HOMED_TASKS, Arena, Team, Worker, allocate, allocate_zeros, run_at_homes, run_work,
    should_stop,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, load, prefetch, round_up, splat, store, vec,
)


cdef enum:
    GROUP = 12  # rows from the source at a time, and the most clusters of a task
    COLUMNS = 512  # folded at a time
    STAGED_PITCH = COLUMNS + 8  # a power of two would map a column to one cache set
    HOLDERS_AHEAD = 12
    HOLDER_PARTS = 4


cdef inline void open_loading(Rows* rows, Arena* arena) noexcept nogil:
    cdef Py_ssize_t n = rows.clusters.n, depth = min(<int>GROUP, n), i
    cdef Loader* loader
    for i in range(31):  # the larger part is folded first, so the stack is shallow
        depth += n >> i > 0
    rows.line_pitch = round_up(n + n // 2, 64) + 24
    rows.plan.members = <int64_t*>allocate(arena, n, sizeof(int64_t))
    rows.plan.weights = <double*>allocate_zeros(arena, n + LANES, sizeof(double))
    rows.plan.steps = <Step*>allocate(arena, n, sizeof(Step))
    rows.plan.holders = <const double**>allocate(arena, n // 2, sizeof(double*))
    rows.plan.places = <int32_t*>allocate(arena, n + 64, sizeof(int32_t))
    rows.loaders = <Loader*>allocate(arena, rows.clusters.team.n_threads, sizeof(Loader))
    for i in range(0 if arena.failed else rows.clusters.team.n_threads):
        loader = rows.loaders + i
        loader.recipe = <int32_t*>allocate(arena, 2 * n, sizeof(int32_t))
        loader.staged = <double*>allocate(arena, GROUP * STAGED_PITCH, sizeof(double))
        loader.lines = <double*>allocate(arena, depth * rows.line_pitch + 8, sizeof(double)) + 8
        loader.source_scratch = allocate(arena, rows.pairs.scratch_bytes, 1)


cdef inline void list_members(Rows* rows, int32_t top) noexcept nogil:
    cdef Plan* plan = &rows.plan
    cdef int32_t* recipe = rows.loaders[0].recipe
    cdef int32_t node
    cdef Step* step
    cdef Py_ssize_t i
    plan.places[rows.column_of[rows.nodes[top].slot]] = <int32_t>plan.n_members
    for i in range(write_recipe(rows, top, recipe)):
        node = recipe[i]
        if node < rows.clusters.n:
            plan.members[plan.n_members] = node
            if rows.row_weights != NULL:
                plan.weights[plan.n_members] = rows.row_weights[node]
            plan.n_members += 1
        else:
            step = plan.steps + plan.n_steps
            step[0] = rows.steps[node - rows.clusters.n]
            step.kept = <int32_t>(plan.n_members - rows.nodes[node].size)
            step.dropped = step.kept + rows.nodes[rows.nodes[node].kept].size
            plan.n_steps += 1


cdef inline void choose_members(Rows* rows) noexcept nogil:
    """Call this when columns were renumbered or a cluster's row was evicted."""
    cdef Plan* plan = &rows.plan
    cdef Py_ssize_t n = rows.clusters.n, column
    cdef int32_t slot
    plan.n_members = plan.n_steps = plan.n_stale = 0
    for column in range(rows.n_columns):
        slot, plan.places[column] = rows.slot_of[column], -1
        if slot < n and rows.clusters.slots[slot].born == 0:
            list_members(rows, slot)
    for column in range(rows.n_columns):
        slot = rows.slot_of[column]
        if slot < n and rows.clusters.slots[slot].born > 0 and is_alive(&rows.clusters, slot):
            if not is_held(rows, node_in(rows, slot)):
                list_members(rows, node_in(rows, slot))
    rows.pairs.pick(rows.pairs, plan.members, plan.n_members, rows.clusters.team)
    plan.time = rows.clusters.n_merged


cdef inline void advance_plan(Rows* rows) noexcept nogil:
    """Call this when every cluster made since the plan's time has been searched."""
    cdef Py_ssize_t i
    for i in range(rows.plan.time, rows.clusters.n_merged):
        rows.plan.places[rows.steps[i].dropped] = -1
    rows.plan.time = rows.clusters.n_merged


cdef inline Py_ssize_t first_holder(const Plan* plan) noexcept nogil:
    """Its place. The members' are written in whole vectors, maybe by another thread."""
    return round_up(plan.n_members, LANES)


cdef inline void choose_holders(Rows* rows) noexcept nogil:
    """Among the rows that were held before those of this load, which come last."""
    cdef Plan* plan = &rows.plan
    cdef Py_ssize_t n = rows.clusters.n, n_holders = 0, i
    cdef int32_t node
    for i in range(rows.store.n_held - rows.n_loads):
        node = rows.store.nodes[i]
        if node >= n:
            plan.holders[n_holders] = rows.store.held[node].buffer.values
            plan.places[rows.column_of[rows.nodes[node].slot]] = <int32_t>(
                first_holder(plan) + n_holders
            )
            n_holders += 1
    plan.n_holders = n_holders


cdef inline void stage(
    const Rows* rows, Loader* loader, Py_ssize_t place, Py_ssize_t length, Span columns
) noexcept nogil:
    cdef int64_t[GROUP] members
    cdef Py_ssize_t n = 0
    while place < length and n < GROUP:
        members[n] = loader.recipe[place]
        n += loader.recipe[place] < rows.clusters.n
        place += 1
    fill_block(rows.pairs, members, n, columns, loader.staged, STAGED_PITCH, loader.source_scratch)


cdef inline void start_line(
    const Rows* rows, Py_ssize_t row, Span columns, const double* staged, double* line
) noexcept nogil:
    """From the source's distances to the method's."""
    cdef bint squares = uses_squares(rows.clusters.method)
    cdef vec unit = splat(rows.unit), distance, own, other
    cdef Py_ssize_t n_vecs = ceil_div(columns.end - columns.start, LANES), v
    for v in range(n_vecs):
        distance = load(staged + v * LANES) * unit
        store(line + v * LANES, distance * distance if squares else distance)
    if rows.clusters.method == WARD and rows.row_weights != NULL:
        own = splat(rows.row_weights[row])
        for v in range(n_vecs):
            other = load(rows.plan.weights + columns.start + v * LANES)
            distance = load(line + v * LANES)
            store(line + v * LANES, distance * ((other + other) * (own / (own + other))))


cdef inline void fold_members(
    const Rows* rows, Loader* loader, Py_ssize_t length, Span columns, Worker* worker
) noexcept nogil:
    """Follow the recipe, which leaves a line for each cluster at the bottom of the stack."""
    cdef Py_ssize_t n = rows.clusters.n, pitch = rows.line_pitch, n_members = 0, place
    cdef const double* weights = NULL
    cdef double* top = loader.lines + columns.start
    cdef int32_t node
    if rows.row_weights != NULL:
        weights = rows.plan.weights + columns.start
    for place in range(length):
        node = loader.recipe[place]
        if node >= n:
            top -= pitch
            fold_lines(
                rows.clusters.method, rows.steps[node - n], top - pitch, top, weights,
                columns.end - columns.start,
            )
            continue
        if n_members % GROUP == 0:
            if should_stop(&worker.alone):
                return
            stage(rows, loader, place, length, columns)
        start_line(rows, node, columns, loader.staged + n_members % GROUP * STAGED_PITCH, top)
        top += pitch
        n_members += 1


cdef inline void ask_holders(
    const Rows* rows, const int32_t* loads, int n_loads, Span asked, double* lines
) noexcept nogil:
    cdef Py_ssize_t last = asked.end - 1, pitch = rows.line_pitch, holder
    cdef const double** holders = rows.plan.holders
    cdef const double* values
    cdef const double* ahead
    cdef int32_t[GROUP] columns
    cdef int i
    for i in range(n_loads):
        columns[i] = rows.column_of[rows.nodes[loads[i]].slot]
    lines += first_holder(&rows.plan)
    for holder in range(asked.start, asked.end):
        values, ahead = holders[holder], holders[min(holder + HOLDERS_AHEAD, last)]
        for i in range(n_loads):
            prefetch(ahead + columns[i])
            lines[i * pitch + holder] = values[columns[i]]


cdef inline void finish_row(Rows* rows, Py_ssize_t index, double* line, int thread) noexcept nogil:
    cdef int32_t node = rows.loads[index]
    cdef Held* held = rows.store.held + node
    cdef int32_t slot = rows.nodes[node].slot
    replay(rows.clusters.method, rows.plan.steps, rows.plan.n_steps, line, held.weight)
    (line - 1)[0] = NAN
    gather_row(line, rows.plan.places, rows.n_columns, held.buffer.values)
    held.buffer.home = thread
    if index < rows.n_asked and is_alive(&rows.clusters, slot) and node_in(rows, slot) == node:
        search(rows, slot, thread)  # while the row is in cache


cdef inline void fold_span(
    const Rows* rows, const int32_t* loads, int n_loads, Span span, double* lines, Worker* worker
) noexcept nogil:
    cdef Loader loader = rows.loaders[worker.slot]
    cdef Span columns = Span(span.start, span.start)
    cdef Py_ssize_t length = 0, end = min(span.end, rows.plan.n_members)
    cdef int i
    loader.lines = lines
    for i in range(n_loads):
        length += write_recipe(rows, loads[i], loader.recipe + length)
    while columns.end < end:
        columns = Span(columns.end, min(columns.end + COLUMNS, end))
        fold_members(rows, &loader, length, columns, worker)


cdef inline void load_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Rows* rows = <Rows*>context
    cdef double* lines = rows.loaders[worker.slot].lines
    cdef Py_ssize_t first = index * rows.n_loads // rows.n_tasks
    cdef int n_loads = <int>((index + 1) * rows.n_loads // rows.n_tasks - first), i
    fold_span(rows, rows.loads + first, n_loads, Span(0, rows.plan.n_members), lines, worker)
    ask_holders(rows, rows.loads + first, n_loads, Span(0, rows.plan.n_holders), lines)
    for i in range(n_loads):
        finish_row(rows, first + i, lines + i * rows.line_pitch, worker.slot)


cdef inline void span_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The holders come last, for whichever threads had the cheaper columns."""
    cdef Rows* rows = <Rows*>context
    cdef Py_ssize_t part = index - ceil_div(rows.plan.n_members, rows.share)
    cdef Py_ssize_t n = rows.plan.n_holders
    cdef Span span = Span(index * rows.share, (index + 1) * rows.share)
    if part < 0:
        fold_span(rows, rows.loads, <int>rows.n_loads, span, rows.loaders[0].lines, worker)
    else:
        span = Span(part * n // HOLDER_PARTS, (part + 1) * n // HOLDER_PARTS)
        ask_holders(rows, rows.loads, <int>rows.n_loads, span, rows.loaders[0].lines)


cdef inline void finish_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Rows* rows = <Rows*>context
    cdef double* line = rows.loaders[0].lines + index * rows.line_pitch
    finish_row(rows, index, line, worker.slot)


cdef inline void holder_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """A holder must have seen the birth of each cluster that asks it."""
    cdef Rows* rows = <Rows*>context
    cdef int32_t node = rows.store.nodes[index]
    if node >= rows.clusters.n and rows.store.held[node].seen <= rows.youngest - rows.clusters.n:
        catch_up(rows, node, rows.plan.time)


cdef inline void load_by_columns(Rows* rows, double work) noexcept nogil:
    """For a load too small to give each thread some rows."""
    cdef Team* team = rows.clusters.team
    rows.share = round_up(rows.plan.n_members // team.n_threads + 1, BLOCK_STEP)
    run_work(team, span_task, rows, ceil_div(rows.plan.n_members, rows.share) + HOLDER_PARTS, work)
    run_work(team, finish_task, rows, rows.n_loads, 8.0 * rows.n_loads * rows.n_columns)


cdef inline void load_by_rows(Rows* rows, double work) noexcept nogil:
    """The buffers are still empty, so they are dealt to the threads that have them in cache."""
    cdef Py_ssize_t n_threads = rows.clusters.team.n_threads, n_tasks, i, j
    cdef int[MOST_HOMED_TASKS] homes
    cdef Held* this
    cdef Held* before
    n_tasks = rows.n_tasks = min(round_up(ceil_div(rows.n_loads, GROUP), n_threads), rows.n_loads)
    for i in range(n_tasks):
        homes[i] = <int>(i * n_threads // n_tasks)
    for i in range(rows.n_loads):
        for j in range(i, 0, -1):
            this, before = rows.store.held + rows.loads[j], rows.store.held + rows.loads[j - 1]
            if before.buffer.home <= this.buffer.home:
                break
            this.buffer, before.buffer = before.buffer, this.buffer
    run_at_homes(rows.clusters.team, load_task, rows, homes, n_tasks, work)


cdef inline void load_rows(Rows* rows) noexcept nogil:
    """Fill the buffers of `rows.loads`, as of the plan's time."""
    cdef Py_ssize_t n_held = rows.store.n_held, i
    cdef double work = 0
    rows.youngest = 0
    for i in range(rows.n_loads):
        work += rows.nodes[rows.loads[i]].size * rows.n_columns * (rows.pairs.pair_cost + 8)
        rows.youngest = max(rows.youngest, rows.loads[i])
    if rows.youngest >= rows.clusters.n:
        run_work(rows.clusters.team, holder_task, rows, n_held, 100.0 * n_held)
    if rows.n_loads == 0 or must_end(&rows.clusters):
        return
    choose_holders(rows)
    if rows.n_loads <= GROUP:
        load_by_columns(rows, work)
    else:
        load_by_rows(rows, work)
