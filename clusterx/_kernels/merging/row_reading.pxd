# Using a row that is held.
#
# A merge writes no column. A row catches up when it is next read, by replaying the merges since,
# each of which is one update inside that row. Dead columns hold NaN until they are dropped.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport is_alive, is_current, note_nearest
from clusterx._kernels.merging.row_state cimport Node, Rows, is_held, node_in
from clusterx._kernels.merging.row_store cimport ROW_STEP, Held, shrink_buffers
from clusterx._kernels.merging.update cimport fold_lines, replay
from clusterx._kernels.runtime cimport MOST_HOMED_TASKS, Worker, run_at_homes, run_work
from clusterx._kernels.vector cimport (
    LANES, ceil_div, least_lane, load, lookup, prefetch_to_write, round_up, splat, store, vec, vmin,
)


cdef enum:
    SCAN_COLUMNS = 256
    COLUMNS_PER_STEP = 48  # with fewer, a row is fetched faster in order than step by step


cdef inline Py_ssize_t least_column(
    const double* values, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """The first of the least values between two multiples of ROW_STEP, or -1 if all are NaN."""
    cdef vec[4] least
    cdef double best = INFINITY, block_best
    cdef Py_ssize_t best_start = -1, stop, v
    cdef int part
    while start < end:
        stop = min(start + SCAN_COLUMNS, end)
        for part in range(4):
            least[part] = splat(INFINITY)
        for v in range((stop - start) // (4 * LANES)):
            for part in range(4):
                least[part] = vmin(load(values + start + (4 * v + part) * LANES), least[part])
        block_best = least_lane(vmin(vmin(least[0], least[1]), vmin(least[2], least[3])))
        best_start = start if block_best < best else best_start
        best, start = min(best, block_best), stop
    while best_start >= 0 and values[best_start] != best:
        best_start += 1
    return best_start


cdef inline double* catch_up(Rows* rows, int32_t node, Py_ssize_t time) noexcept nogil:
    cdef Held* held = rows.store.held + node
    cdef Py_ssize_t n_steps = time - held.seen, i
    cdef const volatile double* values = held.buffer.values
    cdef double _touched
    if n_steps * COLUMNS_PER_STEP > rows.n_columns:
        for i in range(rows.n_columns // 8):
            prefetch_to_write(held.buffer.values + 8 * i + 512)
            _touched = values[8 * i]
    replay(rows.clusters.method, rows.steps + held.seen, n_steps, held.buffer.values, held.weight)
    held.seen = <int32_t>time
    return held.buffer.values


cdef inline void search(Rows* rows, int32_t slot, int thread) noexcept nogil:
    """In the cluster's row, or in that of its kept part, which it then becomes."""
    cdef int32_t node = node_in(rows, slot)
    cdef const Node* parts = rows.nodes + node
    cdef Py_ssize_t now = rows.clusters.n_merged, column
    cdef double* values
    if is_held(rows, node):
        values = catch_up(rows, node, now)
        rows.store.held[node].buffer.home = thread
    else:
        values = catch_up(rows, parts.kept, now)
        rows.store.held[parts.kept].buffer.home = thread
        rows.store.held[parts.dropped].buffer.home = thread
        fold_lines(
            rows.clusters.method, rows.steps[node - rows.clusters.n], values,
            catch_up(rows, parts.dropped, now), rows.column_weights, rows.n_columns,
        )
    values[rows.column_of[slot]] = NAN
    column = max(least_column(values, 0, rows.n_columns), 0)
    note_nearest(&rows.clusters, slot, rows.slot_of[column], values[column])


cdef inline void search_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Rows* rows = <Rows*>context
    if not is_current(&rows.clusters, rows.wanted[index]):
        search(rows, rows.wanted[index], worker.slot)


cdef inline void search_wanted(Rows* rows, Py_ssize_t n) noexcept nogil:
    cdef int[MOST_HOMED_TASKS] homes
    cdef int32_t node
    cdef Py_ssize_t i
    for i in range(n):
        node = node_in(rows, rows.wanted[i])
        node = node if is_held(rows, node) else rows.nodes[node].kept
        homes[i] = rows.store.held[node].buffer.home
    run_at_homes(rows.clusters.team, search_task, rows, homes, n, 4.0 * n * rows.n_columns)


cdef inline void gather_row(
    const double* line, const int32_t* places, Py_ssize_t n, double* row
) noexcept nogil:
    """In whole vectors."""
    cdef Py_ssize_t v
    for v in range(ceil_div(n, LANES)):
        prefetch_to_write(row + v * LANES + 256)
        store(row + v * LANES, lookup(line, n, places + v * LANES))


cdef inline void renumber_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Rows* rows = <Rows*>context
    cdef double* values = catch_up(rows, rows.store.nodes[index], rows.clusters.n_merged)
    cdef Py_ssize_t n = rows.n_survivors, column
    gather_row(values, rows.survivors, n, values)
    for column in range(n, round_up(n, ROW_STEP)):
        values[column] = NAN


cdef inline void number_columns(Rows* rows) noexcept nogil:
    """Give the living clusters consecutive columns."""
    cdef Py_ssize_t n = 0, column
    cdef int32_t slot
    for column in range(rows.n_columns):
        slot = rows.slot_of[column]
        if slot < rows.clusters.n and is_alive(&rows.clusters, slot):
            rows.survivors[n], rows.slot_of[n] = <int32_t>column, slot
            rows.column_of[slot] = <int32_t>n
            rows.column_weights[n] = rows.clusters.slots[slot].weight
            n += 1
    rows.n_survivors = n
    for column in range(n, round_up(n, LANES)):
        rows.survivors[column] = 0
    run_work(
        rows.clusters.team, renumber_task, rows, rows.store.n_held, 8.0 * rows.store.n_held * n
    )
    rows.n_columns = round_up(n, ROW_STEP)
    for column in range(n, rows.n_columns):
        rows.slot_of[column], rows.column_weights[column] = <int32_t>rows.clusters.n, 1
    shrink_buffers(&rows.store, rows.n_columns)
