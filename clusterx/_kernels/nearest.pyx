"""Neighbour searches: the Python entry points. The design is in reaching/__init__.pxd.

A tree is for a source of dense rows that suits one. With `are_rows`, the columns are the rows,
and a row is not its own neighbour.
"""

from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.edges cimport Edge
from clusterx._kernels.entries cimport offered
from clusterx._kernels.neighbors cimport Neighbors, find_neighbors
from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs, Span, fill_block, pairs_of
from clusterx._kernels.picking cimport FEW_NEIGHBORS
from clusterx._kernels.reaching.index cimport Index
from clusterx._kernels.reaching.lists cimport Lists, add_to_list, close_list, open_sorting
from clusterx._kernels.reaching.near_pairs cimport NearPairs, find_near_pairs
from clusterx._kernels.reaching.pooled_tiles cimport find_by_pools, suits_pools
from clusterx._kernels.reaching.tile_search cimport Bands, lists_task, new_bands, run_bands
from clusterx._kernels.reaching.tree_search cimport Search, open_tagged, search_tree
from clusterx._kernels.runtime cimport (
    Arena, Monitor, Team, Worker, allocate, allocate_zeros, count_steps, release, run_tasks,
)
from clusterx._kernels.sifting cimport MOST_SIFTED, sift_neighbors
from clusterx._kernels.vector cimport ceil_div, real


cdef enum:
    TASK_EDGES = 1024


cdef int finish(Arena* arena, Monitor monitor) except -1:
    release(arena)
    monitor.raise_if_stopped()
    if arena.failed:
        raise MemoryError
    return 0


cdef class Tree:
    """Over a source's columns. It serves any later source of the same columns."""

    cdef Index index
    cdef Arena arena

    def __init__(self, source, Monitor monitor):
        cdef const Pairs* pairs = pairs_of(source)
        with nogil:
            open_tagged(&self.index, <Source*>pairs, &monitor.team, &self.arena)
        monitor.raise_if_stopped()
        if self.arena.failed:
            raise MemoryError

    def __dealloc__(self):
        release(&self.arena)


cdef bint find_by_tiles(
    const Pairs* pairs, Py_ssize_t k, bint are_rows, int32_t* indices, void* distances, Team* team
) noexcept nogil:
    cdef Neighbors lists = Neighbors(k, <real*>distances, indices, NULL)
    cdef Arena arena = Arena(NULL, False)
    if suits_pools(pairs, k, are_rows, team):
        find_by_pools(pairs, lists, are_rows, team, &arena)
    else:
        find_neighbors(pairs, lists, are_rows, True, team, &arena)
    release(&arena)
    return not arena.failed


cdef bint find_among_few(
    const Pairs* pairs, Py_ssize_t k, bint are_rows, int32_t* indices, void* distances, Team* team
) noexcept nogil:
    """The same for a dense source whose rows are safe to square, unless it watches them."""
    cdef const Source* source = <const Source*>pairs
    cdef Arena arena = Arena(NULL, False)
    if not are_rows or pairs.n_rows > MOST_SIFTED or k > FEW_NEIGHBORS or source.metric.watches:
        return find_by_tiles(pairs, k, are_rows, indices, distances, team)
    sift_neighbors(source[0], Neighbors(k, <real*>distances, indices, NULL), &arena)
    release(&arena)
    return not arena.failed


FIND_NEAREST = offered(<void*>find_among_few)


def nearest_columns(source, Tree tree, bint are_rows, indices, distances, Monitor monitor):
    cdef const Pairs* pairs = pairs_of(source)
    cdef Arena arena = Arena(NULL, False)
    cdef bint by_tree = tree is not None
    cdef Neighbors lists = Neighbors(
        indices.shape[1], <real*>address_of(distances), <int32_t*>address_of(indices), NULL
    )
    cdef Search search
    search.nearest, search.are_rows, search.lists = lists, are_rows, NULL
    if by_tree:
        search.index = tree.index
        search.index.source = <Source*>pairs
    with nogil:
        if by_tree:
            search_tree(&search, &monitor.team, &arena)
        else:
            arena.failed = not find_by_tiles(
                pairs, lists.k, are_rows, lists.indices, lists.distances, &monitor.team
            )
    finish(&arena, monitor)


cdef void sort_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef Py_ssize_t end = min((task + 1) * BLOCK_ROWS, bands.n_rows), row
    for row in range(task * BLOCK_ROWS, end):
        close_list(<Lists*>bands.context, row, 0, worker.slot)
    count_steps(&worker.alone, end - task * BLOCK_ROWS)


cdef void list_pairs(const NearPairs* near, const Lists* lists, int64_t* counts) noexcept nogil:
    """Count them by row, and if the lists have room, write them."""
    cdef Py_ssize_t i, _
    cdef Edge edge
    for i in range(near.n):
        edge = near.edges[i]
        for _ in range(1 + near.are_rows):
            if lists.indices != NULL:
                add_to_list(lists, edge.a, counts[edge.a], <real>edge.length, edge.b)
            counts[edge.a] += 1
            edge.a, edge.b = edge.b, edge.a


def list_within(
    source, bint by_tree, bint are_rows, real radius, double most, offsets, make_room,
    Monitor monitor,
):
    """Count into `offsets`, or stop beyond `most`. `make_room()` then sums those up, and returns
    the arrays of indices and distances to fill.
    """
    cdef Pairs* pairs = pairs_of(source)
    cdef Arena arena = Arena(NULL, False)
    cdef Lists lists = Lists(
        radius, are_rows, <int64_t*>address_of(offsets), NULL, NULL, most,
        <double*>allocate_zeros(&arena, 8 * monitor.team.n_threads, sizeof(double)), NULL,
    )
    cdef Bands bands = new_bands(pairs, &lists, &monitor.team, &arena)
    cdef int64_t* counts = <int64_t*>allocate_zeros(&arena, 0 if by_tree else pairs.n_rows, 8)
    cdef bint is_ready = not arena.failed, has_pairs = False
    cdef NearPairs near
    cdef Search search
    search.are_rows, search.nearest, search.lists = are_rows, Neighbors(0, NULL, NULL, NULL), &lists
    try:
        with nogil:
            if by_tree:
                is_ready = open_tagged(&search.index, <Source*>pairs, &monitor.team, &arena)
            elif is_ready:
                has_pairs = find_near_pairs(&near, &bands, radius, are_rows, &monitor.team, &arena)
                is_ready = not (arena.failed or monitor.signals.stopped)
        for is_counted in (False, True):
            if is_counted and is_ready:
                indices, distances = make_room()
                lists.indices = <int32_t*>address_of(indices)
                lists.distances = <real*>address_of(distances)
                open_sorting(&lists, pairs.n_rows, monitor.team.n_threads, &arena)
                if arena.failed:
                    break
            with nogil:
                if is_ready and by_tree:
                    search_tree(&search, &monitor.team, &arena)
                elif has_pairs and lists.indices == NULL:
                    list_pairs(&near, &lists, lists.offsets + 1)
                elif has_pairs:
                    list_pairs(&near, &lists, counts)
                    run_bands(&bands, sort_task, &monitor.team)
                elif is_ready:
                    run_bands(&bands, lists_task, &monitor.team)
            is_ready &= not monitor.signals.stopped
    finally:
        release(&arena)
    finish(&arena, monitor)


cdef void edges_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Bands* bands = <Bands*>context
    cdef real* line = <real*>(bands.scratch + worker.slot * bands.scratch_bytes)
    cdef Py_ssize_t step = bands.pairs.column_step, i
    cdef Span columns
    cdef int64_t row
    cdef Edge* edge
    for i in range(task * TASK_EDGES, min((task + 1) * TASK_EDGES, bands.n_rows)):
        edge = <Edge*>bands.context + i
        row, columns = edge.a, Span(edge.b // step * step, edge.b + 1)
        fill_block(bands.pairs, &row, 1, columns, line, 0, line + 64)
        edge.length = line[edge.b - columns.start]


def measure_edges(source, edges, Monitor monitor):
    """Set each one's length to the distance between its ends."""
    cdef Arena arena = Arena(NULL, False)
    cdef Bands bands = new_bands(pairs_of(source), <void*>address_of(edges), &monitor.team, &arena)
    bands.n_rows = len(edges)
    with nogil:
        run_tasks(
            &monitor.team, edges_task, &bands,
            0 if arena.failed else ceil_div(bands.n_rows, TASK_EDGES)
        )
    finish(&arena, monitor)


ctypedef struct Listed:
    const Source* source
    Py_ssize_t k
    const int64_t* columns
    real* distances
    Py_ssize_t scratch_bytes
    char* scratch


cdef void listed_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Listed job = (<Listed*>context)[0]
    cdef Source own = job.source[0]
    cdef int64_t row
    own.panels, own.pairs.n_columns = NULL, job.k
    for row in range(task * BLOCK_ROWS, min((task + 1) * BLOCK_ROWS, own.pairs.n_rows)):
        own.picked = job.columns + row * job.k
        fill_block(
            &own.pairs, &row, 1, Span(0, job.k), job.distances + row * job.k, 0,
            job.scratch + worker.slot * job.scratch_bytes,
        )


def measure_lists(source, columns, distances, Monitor monitor):
    """From each row of a dense source to its own list of columns."""
    cdef const Source* dense = <Source*>pairs_of(source)
    cdef Py_ssize_t n_bytes = dense.pairs.tile_columns * dense.metric.width * sizeof(real)
    cdef Arena arena = Arena(NULL, False)
    cdef Listed job = Listed(
        dense, columns.shape[1], <const int64_t*>address_of(columns), <real*>address_of(distances),
        n_bytes, <char*>allocate(&arena, monitor.team.n_threads, n_bytes),
    )
    cdef Py_ssize_t n_tasks = 0 if arena.failed else ceil_div(dense.pairs.n_rows, BLOCK_ROWS)
    with nogil:
        run_tasks(&monitor.team, listed_task, &job, n_tasks)
    finish(&arena, monitor)
