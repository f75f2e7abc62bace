# The space of rows on demand, for any source of distances.

from libc.stdint cimport int32_t

from clusterx._kernels.merging.clusters cimport (
    Clusters, Merge, is_reducible, must_end, note_nearest, open_slots,
)
from clusterx._kernels.merging.row_loading cimport (
    GROUP, advance_plan, choose_members, load_rows, open_loading,
)
from clusterx._kernels.merging.row_reading cimport least_column, number_columns, search_wanted
from clusterx._kernels.merging.row_state cimport Node, Rows, is_held, node_in
from clusterx._kernels.merging.row_store cimport (
    ROW_STEP, Buffer, add_spare, hold, let_go, make_room, mark_used, open_store, take_buffer,
)
from clusterx._kernels.merging.update cimport Step, step_of
from clusterx._kernels.neighbors cimport Neighbors, find_neighbors, new_lists
from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.vector cimport ceil_div, round_up


cdef enum:
    MOST_CHAINS = 96
    HINTING_PARTS = 96  # of a row; the least entry of each may be hinted at
    STALE_SHARE = 12  # the source's columns are chosen anew when one in this many is not needed


cdef inline void join_rows(void* space, const Merge* merge) noexcept nogil:
    cdef Rows* rows = <Rows*>space
    cdef Py_ssize_t time = rows.clusters.n_merged
    cdef int32_t kept = node_in(rows, merge.kept), dropped = node_in(rows, merge.dropped)
    cdef Step step = step_of(rows.clusters.method, merge)
    rows.nodes[rows.clusters.n + time] = Node(
        kept, dropped, rows.nodes[kept].size + rows.nodes[dropped].size, merge.kept
    )
    rows.store.held[rows.clusters.n + time].weight = step.weight
    step.kept, step.dropped = rows.column_of[step.kept], rows.column_of[step.dropped]
    rows.steps[time] = step
    rows.column_weights[step.kept] = step.weight
    rows.plan.n_stale += (kept < rows.clusters.n) + (dropped < rows.clusters.n)


cdef inline void need(Rows* rows, int32_t node) noexcept nogil:
    cdef Buffer buffer
    mark_used(&rows.store, node, rows.nodes[node].size)
    if is_held(rows, node):
        return
    buffer = take_buffer(&rows.store)
    if buffer.values != NULL:
        hold(&rows.store, node, buffer, rows.plan.time)
        rows.loads[rows.n_loads] = node
        rows.n_loads += 1
        rows.plan.n_stale += rows.nodes[node].size * (node >= rows.clusters.n)


cdef inline void need_rows(Rows* rows, const int32_t* wanted, Py_ssize_t n) noexcept nogil:
    """Lone rows that are hinted at ride along with a small load, which costs little more."""
    cdef Clusters* clusters = &rows.clusters
    cdef Py_ssize_t i
    cdef int32_t node
    rows.n_loads = 0
    for i in range(n):
        node = node_in(rows, wanted[i])
        if node < clusters.n + rows.plan.time:
            need(rows, node)
        else:
            need(rows, rows.nodes[node].kept)
            need(rows, rows.nodes[node].dropped)
    rows.n_asked = rows.n_loads
    for i in range(clusters.n_hints):
        if 0 < rows.n_loads < min(<int>GROUP, clusters.best_batch):
            if clusters.slots[clusters.hints[i]].born == 0:
                need(rows, clusters.hints[i])


cdef inline void hint_at_runners_up(Rows* rows, int32_t slot) noexcept nogil:
    """A cluster that has just found a lone row may well go on to the next nearest ones."""
    cdef Clusters* clusters = &rows.clusters
    cdef const double* values = rows.store.held[node_in(rows, slot)].buffer.values
    cdef Py_ssize_t step = round_up(ceil_div(rows.n_columns, HINTING_PARTS), ROW_STEP)
    cdef Py_ssize_t column, place, i
    cdef double[GROUP + 1] distances
    clusters.n_hints = 0
    for i in range(ceil_div(rows.n_columns, step)):
        column = least_column(values, i * step, min((i + 1) * step, rows.n_columns))
        if column < 0 or clusters.slots[rows.slot_of[column]].born:
            continue
        if not is_held(rows, rows.slot_of[column]):
            place = clusters.n_hints
            while place > 0 and values[column] < distances[place - 1]:
                distances[place] = distances[place - 1]
                clusters.hints[place] = clusters.hints[place - 1]
                place -= 1
            distances[place], clusters.hints[place] = values[column], rows.slot_of[column]
            clusters.n_hints = min(clusters.n_hints + 1, <int>GROUP)


cdef inline void hand_over(Rows* rows, int32_t node) noexcept nogil:
    """A new cluster takes its kept part's buffer, where the search has made its row."""
    cdef const Node* parts = rows.nodes + node
    add_spare(&rows.store, let_go(&rows.store, parts.dropped))
    hold(&rows.store, node, let_go(&rows.store, parts.kept), rows.clusters.n_merged)
    mark_used(&rows.store, node, parts.size)


cdef inline void prepare_round(Rows* rows) noexcept nogil:
    cdef Clusters* clusters = &rows.clusters
    cdef Py_ssize_t n_alive = clusters.n - clusters.n_merged
    cdef bint has_changed = rows.plan.n_stale * STALE_SHARE > rows.plan.n_members
    if round_up(n_alive, ROW_STEP) <= 0.69 * rows.n_columns:
        number_columns(rows)  # every other time, this splits the buffers
        has_changed = True
    has_changed |= make_room(
        &rows.store, min(2 * clusters.best_batch, n_alive - rows.store.n_held), clusters.team
    )
    if has_changed:
        choose_members(rows)
    advance_plan(rows)


cdef inline void find_in_rows(void* space, const int32_t* wanted, Py_ssize_t n) noexcept nogil:
    cdef Rows* rows = <Rows*>space
    cdef Clusters* clusters = &rows.clusters
    cdef int32_t largest
    cdef Py_ssize_t i
    if n == 0:
        return
    rows.wanted, largest = wanted, wanted[0]
    need_rows(rows, wanted, n)
    load_rows(rows)
    if not must_end(clusters):
        search_wanted(rows, n)
    if must_end(clusters):
        return
    for i in range(n):
        if not is_held(rows, node_in(rows, wanted[i])):
            hand_over(rows, node_in(rows, wanted[i]))
        if clusters.slots[wanted[i]].size > clusters.slots[largest].size:
            largest = wanted[i]
    if n < 2 * GROUP and is_reducible(clusters.method) and clusters.slots[largest].size > 1:
        if not is_held(rows, node_in(rows, clusters.slots[largest].nearest)):
            hint_at_runners_up(rows, largest)
    prepare_round(rows)


cdef inline void note_first_neighbors(Rows* rows) noexcept nogil:
    """One sweep over half the pairs spares loading every row before the first merge."""
    cdef Clusters* clusters = &rows.clusters
    cdef Neighbors lists = new_lists(clusters.n, 1, &clusters.arena)
    cdef Py_ssize_t row
    cdef double distance
    find_neighbors(rows.pairs, lists, True, False, clusters.team, &clusters.arena)
    if not must_end(clusters):
        for row in range(clusters.n):
            distance = lists.distances[row] * rows.unit
            note_nearest(clusters, <int32_t>row, lists.indices[row], distance * distance)


cdef inline void open_rows(Rows* rows, const double* weights, Py_ssize_t most_held) noexcept nogil:
    """`most_held` counts rows of full length, and is at least 8."""
    cdef Clusters* clusters = &rows.clusters
    cdef Arena* arena = &clusters.arena
    cdef Py_ssize_t n = clusters.n, padded = round_up(n, ROW_STEP), i
    clusters.find, clusters.join = find_in_rows, join_rows
    clusters.best_batch = max(min(most_held // 8, <int>MOST_CHAINS), 2)
    open_slots(clusters, weights, NULL)
    open_store(&rows.store, n, most_held, arena)
    open_loading(rows, arena)
    rows.steps = <Step*>allocate(arena, n, sizeof(Step))
    rows.nodes = <Node*>allocate(arena, 2 * n, sizeof(Node))
    rows.column_of = <int32_t*>allocate(arena, n, sizeof(int32_t))
    rows.slot_of = <int32_t*>allocate(arena, padded, sizeof(int32_t))
    rows.survivors = <int32_t*>allocate(arena, padded, sizeof(int32_t))
    rows.column_weights = <double*>allocate(arena, padded, sizeof(double))
    rows.loads = <int32_t*>allocate(arena, 2 * clusters.best_batch, sizeof(int32_t))
    if arena.failed:
        return
    for i in range(n):
        rows.nodes[i], rows.slot_of[i] = Node(0, 0, 1, <int32_t>i), <int32_t>i
        rows.store.held[i].weight = clusters.slots[i].weight
    if not is_reducible(clusters.method):
        note_first_neighbors(rows)
    rows.n_columns, rows.row_weights = n, weights
    number_columns(rows)
    choose_members(rows)
