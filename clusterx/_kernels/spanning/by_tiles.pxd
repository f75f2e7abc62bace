# One sweep lists each row's neighbours, which settle most edges. Prim's method then takes in the
# remaining components whole, so that it too computes many rows at a time.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.neighbors cimport MOST_COLUMNS, PITCH, Neighbors, find_neighbors, new_lists
from clusterx._kernels.pairs cimport BLOCK_ROWS, Pairs, Span, fill_block
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, allocate_zeros, count_steps, release, run_work, should_stop,
)
from clusterx._kernels.sorting cimport Digit, sort_rows
from clusterx._kernels.spanning.forest cimport (
    UNKNOWN, Forest, add_edge, choose_exits, plant_forest, take_exits,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, if_less, least_lane, load, round_up, splat, store, vec, vmin,
)


cdef enum:
    N_LISTED = 8
    LEAST_GAIN = 64  # a round on the lists must join one in this many components

ctypedef struct Prim:
    Pairs* pairs
    const int32_t* members  # of the component that joins
    Py_ssize_t n_members
    int64_t* outside  # the source's columns: the rows that were outside the tree at the last count
    int32_t* places  # by row, among those
    double* keys  # by column: the distance from the tree, or -infinity inside it
    double* origins  # by column: the row of the tree at that distance
    double* least_keys  # by block of columns
    Py_ssize_t scratch_bytes
    char* scratch


cdef inline void read_lists(Forest* forest, const Neighbors* lists) noexcept nogil:
    cdef const int32_t* components = forest.components
    cdef Py_ssize_t row, place, end
    for row in range(forest.n):
        place, end = row * lists.k, (row + 1) * lists.k
        while place < end and components[lists.indices[place]] == components[row]:
            place += 1
        forest.nearest[row] = lists.indices[place] if place < end else <int32_t>UNKNOWN
        forest.lengths[row] = lists.distances[min(place, end - 1)]


cdef inline void join_by_lists(Forest* forest, const Neighbors* lists, Team* team) noexcept nogil:
    cdef Py_ssize_t n_before, row
    cdef Edge* exit
    while forest.n_components > 1 and not should_stop(team):
        read_lists(forest, lists)
        choose_exits(forest)
        for row in range(forest.n):
            exit = forest.exits + forest.components[row]
            if forest.lengths[row] < exit.length:  # a shorter exit may lie beyond this row's list
                exit.b = UNKNOWN
        n_before = forest.n_components
        take_exits(forest, team)
        if (n_before - forest.n_components) * LEAST_GAIN < n_before:
            return


cdef inline void relax_task(void* context, Py_ssize_t block, Worker* worker) noexcept nogil:
    cdef Prim* prim = <Prim*>context
    cdef double* lines = <double*>(prim.scratch + worker.slot * prim.scratch_bytes)
    cdef Span columns = Span(block * MOST_COLUMNS, 0)
    cdef double* keys = prim.keys + columns.start
    cdef double* origins = prim.origins + columns.start
    cdef int64_t[BLOCK_ROWS] rows
    cdef Py_ssize_t done = 0, n_rows, n_vecs, i, v
    cdef vec key, origin, distance, least = splat(INFINITY)
    columns.end = min(columns.start + MOST_COLUMNS, prim.pairs.n_columns)
    n_vecs = ceil_div(columns.end - columns.start, LANES)
    while done < prim.n_members and not (done and should_stop(&worker.alone)):
        n_rows = min(prim.n_members - done, <Py_ssize_t>BLOCK_ROWS)
        for i in range(n_rows):
            rows[i] = prim.members[done + i]
        fill_block(prim.pairs, rows, n_rows, columns, lines, PITCH, lines + BLOCK_ROWS * PITCH)
        for v in range(n_vecs):
            key, origin = load(keys + v * LANES), load(origins + v * LANES)
            for i in range(n_rows):
                distance = load(lines + i * PITCH + v * LANES)
                origin = if_less(distance, key, splat(rows[i]), origin)
                key = vmin(distance, key)
            store(keys + v * LANES, key)
            store(origins + v * LANES, origin)
        done += n_rows
    for v in range(n_vecs):
        key = load(keys + v * LANES)
        least = vmin(if_less(splat(-INFINITY), key, key, least), least)
    prim.least_keys[block] = least_lane(least)


cdef inline Edge shortest_exit(const Prim* prim, Py_ssize_t n_blocks) noexcept nogil:
    cdef Py_ssize_t best = 0, i
    for i in range(n_blocks):
        if prim.least_keys[i] < prim.least_keys[best]:
            best = i
    i = best * MOST_COLUMNS
    while prim.keys[i] != prim.least_keys[best]:
        i += 1
    return Edge(prim.keys[i], <int32_t>prim.origins[i], <int32_t>prim.outside[i])


cdef inline void drop_inside(Prim* prim, Team* team) noexcept nogil:
    cdef Py_ssize_t n = 0, i
    for i in range(prim.pairs.n_columns):
        if prim.keys[i] > -INFINITY:
            prim.keys[n], prim.origins[n] = prim.keys[i], prim.origins[i]
            prim.outside[n], prim.places[prim.outside[i]] = prim.outside[i], <int32_t>n
            n += 1
    for i in range(n, round_up(n, LANES)):
        prim.keys[i] = -INFINITY
    prim.pairs.pick(prim.pairs, prim.outside, n, team)


cdef inline void join_by_prim(
    Forest* forest, Pairs* pairs, bint skips_twins, Team* team, Arena* arena
) noexcept nogil:
    """`skips_twins` is for lone rows, in a metric where rows at 0 have the same distances."""
    cdef Py_ssize_t n = forest.n, padded = round_up(n, LANES), n_outside = n, i
    cdef Py_ssize_t n_blocks = ceil_div(n, MOST_COLUMNS)
    cdef int32_t* by_component = forest.nearest
    cdef int32_t* starts = <int32_t*>allocate(arena, forest.n_components + 1, sizeof(int32_t))
    cdef int32_t component = 0
    cdef Edge edge
    cdef Prim prim
    prim.pairs, prim.places = pairs, forest.numbers
    prim.outside = <int64_t*>allocate(arena, n, sizeof(int64_t))
    prim.keys = <double*>allocate(arena, padded, sizeof(double))
    prim.origins = <double*>allocate_zeros(arena, padded, sizeof(double))
    prim.least_keys = <double*>allocate(arena, n_blocks, sizeof(double))
    prim.scratch_bytes = round_up(BLOCK_ROWS * PITCH * sizeof(double) + pairs.scratch_bytes, 64)
    prim.scratch = <char*>allocate(arena, team.n_threads, prim.scratch_bytes)
    if arena.failed:
        return
    for i in range(padded):
        prim.keys[i] = INFINITY if i < n else -INFINITY
    for i in range(n):
        prim.outside[i], prim.places[i] = i, <int32_t>i
    starts[0] = 0
    sort_rows(
        prim.places, n, forest.components, Digit(0, -1, <int32_t>forest.n_components - 1),
        starts + 1, by_component,
    )
    while forest.n_components > 1:
        prim.members = by_component + starts[component]
        prim.n_members = starts[component + 1] - starts[component]
        for i in range(prim.n_members):
            prim.keys[prim.places[prim.members[i]]] = -INFINITY
        n_outside -= prim.n_members
        if n_outside < 0.9 * pairs.n_columns:
            drop_inside(&prim, team)
        n_blocks = ceil_div(pairs.n_columns, MOST_COLUMNS)
        run_work(
            team, relax_task, &prim, n_blocks,
            0.2 * prim.n_members * n_outside * (pairs.pair_cost + 8)
        )
        if should_stop(team):
            return
        edge = shortest_exit(&prim, n_blocks)
        if skips_twins and edge.length == 0:
            for i in range(prim.places[edge.b] + 1, pairs.n_columns):
                if prim.keys[i] == 0:  # the last of them is left to renew the least keys
                    add_edge(forest, edge)
                    prim.keys[prim.places[edge.b]], n_outside = -INFINITY, n_outside - 1
                    edge = Edge(0, <int32_t>prim.origins[i], <int32_t>prim.outside[i])
        add_edge(forest, edge)
        count_steps(team, 1)
        component = forest.components[edge.b]


cdef inline bint span_by_tiles(Pairs* pairs, Team* team, Edge* edges) noexcept nogil:
    """For finite float64 distances among two rows or more. Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Py_ssize_t n = pairs.n_rows
    cdef Neighbors lists = new_lists(n, min(n - 1, <int>N_LISTED), &arena)
    cdef Forest forest
    find_neighbors(pairs, lists, True, False, team, &arena)
    plant_forest(&forest, n, edges, &arena)
    if not arena.failed:
        join_by_lists(&forest, &lists, team)
        join_by_prim(&forest, pairs, False, team, &arena)
    release(&arena)
    return not arena.failed


cdef inline bint order_by_prim(
    Pairs* pairs, bint skips_twins, Team* team, Edge* edges
) noexcept nogil:
    """From row 0, each edge takes in the first of the nearest rows. Distances may be infinite."""
    cdef Arena arena = Arena(NULL, False)
    cdef Forest forest
    plant_forest(&forest, pairs.n_rows, edges, &arena)
    if not arena.failed:
        join_by_prim(&forest, pairs, skips_twins, team, &arena)
    release(&arena)
    return not arena.failed
