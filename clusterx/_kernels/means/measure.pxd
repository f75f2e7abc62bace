# Passes that total something per cluster, over fixed parts of the rows and in a fixed order.

from libc.stdint cimport int32_t
from libc.string cimport memset

from clusterx._kernels.means.points cimport (
    Center, General, Narrow, Row, Rows, Shape, are_narrow, fetch_after, row_at, rows_as,
    squared_distance, weight_of,
)
from clusterx._kernels.means.remote cimport total_remotely
from clusterx._kernels.means.scoring cimport score_closely
from clusterx._kernels.means.screen cimport Tile, take_from
from clusterx._kernels.means.state cimport SPACERS, Cluster, Spread, State
from clusterx._kernels.runtime cimport Task, Worker, run_tasks, should_stop
from clusterx._kernels.stream cimport uniform_at
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport ceil_div


cdef inline Spread* spreads_of(const State* state, Py_ssize_t part) noexcept nogil:
    return state.spreads + part * (state.capacity + SPACERS)


cdef inline void sum_errors(
    Shape* shape, const State* state, Py_ssize_t part, Worker* worker
) noexcept nogil:
    cdef Rows rows = rows_as(shape, state.rows)
    cdef const int32_t* labels = state.labels
    cdef const Center* centers = state.book.centers
    cdef Spread* spreads = spreads_of(state, part)
    cdef double* scratch = state.scratches[worker.slot].tile.scratch
    cdef Py_ssize_t index
    cdef Spread* spread
    cdef double square
    cdef int32_t label
    cdef Row row
    for index in range(part * state.part_rows, min((part + 1) * state.part_rows, rows.n)):
        row, label = row_at(&rows, index, scratch), labels[index]
        fetch_after(&rows, &row)
        square = squared_distance(&row, centers + label)
        spread = spreads + label
        spread.total += square * weight_of(&rows, index)
        if square > spread.farthest:
            if state.jitter:
                square *= uniform_at(state.jitter, index)
            if square > spread.farthest:
                spread.farthest, spread.farthest_row = square, index
        if index & 4095 == 4095 and should_stop(&worker.alone):
            return


cdef inline void error_task(void* context, Py_ssize_t part, Worker* worker) noexcept nogil:
    if are_narrow((<State*>context).rows):
        sum_errors(<Narrow*>NULL, <State*>context, part, worker)
    else:
        sum_errors(<General*>NULL, <State*>context, part, worker)


cdef inline void utility_task(void* context, Py_ssize_t part, Worker* worker) noexcept nogil:
    cdef State* state = <State*>context
    cdef Tile* tile = &state.scratches[worker.slot].tile
    cdef Spread* spreads = spreads_of(state, part)
    cdef Py_ssize_t start = part * state.part_rows, i
    cdef int lane
    for i in range(ceil_div(min(state.part_rows, state.rows.n - start), PANEL)):
        take_from(tile, start + i * PANEL)
        score_closely(tile, &state.book, state.all_centers)
        for lane in range(tile.n):
            spreads[tile.nearest[lane]].total += (
                (tile.second[lane] - tile.first[lane])
                * weight_of(state.rows, tile.indices[lane])
            )
        if i & 15 == 15 and should_stop(&worker.alone):
            return


cdef inline double total_by_cluster(State* state, Task task) noexcept nogil:
    cdef Py_ssize_t j, part
    cdef const Spread* spread
    cdef Cluster* cluster
    cdef double total = 0
    if state.problem.ask != NULL:
        return total_remotely(state, task == utility_task)
    memset(state.spreads, 0, state.n_parts * (state.capacity + SPACERS) * sizeof(Spread))
    run_tasks(state.team, task, state, state.n_parts)
    for j in range(state.book.n):
        cluster = state.clusters + j
        cluster.error = cluster.farthest = 0
        for part in range(state.n_parts):
            spread = spreads_of(state, part) + j
            cluster.error += spread.total
            if spread.farthest > cluster.farthest:
                cluster.farthest, cluster.farthest_row = spread.farthest, spread.farthest_row
        total += cluster.error
    return total


cdef inline double measure(State* state) noexcept nogil:
    """The inertia, with each cluster's error and farthest row."""
    if not state.is_measured:
        state.inertia = total_by_cluster(state, error_task)
        state.is_measured = True
    return state.inertia


cdef inline void measure_utility(State* state) noexcept nogil:
    """Set each cluster's `error` to what the inertia would rise by without its centre."""
    total_by_cluster(state, utility_task)
    state.is_measured = False
