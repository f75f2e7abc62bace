# Borůvka's method on a k-d tree. Rows are known by their places in the tree until the end.
#
# A row searches only within its component's shortest known exit. If it finds nothing, it learns
# how far the other components are at least, which excuses it from later rounds.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.edges cimport Edge
from clusterx._kernels.kdtree.build cimport build_tree
from clusterx._kernels.kdtree.layout cimport (
    KdTree, allocate_tree, are_equal, count_entries, fold_tags, read_point,
)
from clusterx._kernels.kdtree.walk cimport (
    MOST_TREE_COLUMNS, Foreign, Norm, Walk, admit, gaps_to_points, least_lane_of, next_leaf,
    raise_gaps, start_walk,
)
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, release, run_tasks, should_stop,
)
from clusterx._kernels.spanning.forest cimport (
    UNKNOWN, Forest, choose_exits, plant_forest, take_exits,
)
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, AbsoluteGap, LargestGap, SquaredGap, largest_of, least_of,
)
from clusterx._kernels.vector cimport ceil_div, least_lane, real, splat, vec


cdef enum:
    TASK_PLACES = 2048
    REMEMBERED = 256  # components whose exits a task tracks
    MIXED = -1  # the tag of a box that holds several components

cdef enum Gap:
    SQUARED
    ABSOLUTE
    LARGEST

ctypedef struct Search:
    Forest forest
    KdTree tree
    Gap gap
    real* tags
    real* floors  # or NULL

ctypedef struct Shortest:
    double length
    int32_t component


cdef inline void tag_box(Search* search, int level, Py_ssize_t entry) noexcept nogil:
    cdef const real* inside = search.tags + search.tree.starts[level - 1] + entry * PANEL
    cdef real least = least_of(inside)
    search.tags[search.tree.starts[level] + entry] = least if least == largest_of(inside) else MIXED


cdef inline void renew_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """Tag the rows and leaves, and forget neighbours that are no longer foreign."""
    cdef Search* search = <Search*>context
    cdef const int32_t* components = search.forest.components
    cdef int32_t* nearest = search.forest.nearest
    cdef real* tags = search.tags
    cdef Py_ssize_t start = index * TASK_PLACES, end = min(start + TASK_PLACES, search.forest.n), i
    for i in range(start, end):
        tags[i] = components[i]
        nearest[i] |= -<int32_t>(components[max(nearest[i], 0)] == components[i])
    if search.tree.top > 0:
        for i in range(start // PANEL, ceil_div(end, PANEL)):
            tag_box(search, 1, i)


cdef inline void find_foreign(
    Norm* norm, Search* search, size_t place, real limit
) noexcept nogil:
    cdef Foreign foreign = Foreign(search.tags, search.tags[place], limit, splat(INFINITY), NULL, 0)
    cdef Py_ssize_t leaf = place // PANEL
    cdef int32_t nearest = UNKNOWN
    cdef real[MOST_TREE_COLUMNS] point
    cdef vec[PANEL_VECS] gaps
    cdef uint64_t passed
    cdef Walk walk
    cdef int lane
    if search.floors != NULL:
        foreign.floors, foreign.own_floor = search.floors, search.floors[place]
    read_point(&search.tree, place, point)
    start_walk(&walk, &search.tree, point, leaf)
    while leaf >= 0:
        gaps_to_points(norm, &search.tree, point, leaf, gaps)
        raise_gaps(&foreign, leaf * PANEL, gaps)
        passed = admit(&foreign, leaf * PANEL, gaps)
        if passed:
            lane = least_lane_of(gaps, passed)
            foreign.limit, nearest = (<real*>gaps)[lane], <int32_t>(leaf * PANEL + lane)
        leaf = next_leaf(norm, &foreign, &walk)
    search.forest.nearest[place] = nearest
    search.forest.lengths[place] = least_lane(foreign.beyond) if nearest < 0 else foreign.limit


cdef inline bint follows_twin(const Search* search, Py_ssize_t place) noexcept nogil:
    """Whether what is known of the row before holds for this one."""
    return (
        are_equal(&search.tree, place, place - 1)
        and search.forest.components[place] == search.forest.components[place - 1]
        and (search.floors == NULL or search.floors[place] == search.floors[place - 1])
    )


cdef inline void search_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef const Forest* forest = &search.forest
    cdef Py_ssize_t start = index * TASK_PLACES, place
    cdef Shortest[REMEMBERED] remembered
    cdef Shortest* shortest
    cdef int32_t component
    for place in range(REMEMBERED):
        remembered[place].component = UNKNOWN
    for place in range(start, min(start + TASK_PLACES, forest.n)):
        component = forest.components[place]
        shortest = remembered + (component & (REMEMBERED - 1))
        if shortest.component != component:
            shortest[0] = Shortest(forest.exits[component].length, component)
        if forest.lengths[place] < shortest.length:
            if place > start and follows_twin(search, place):
                forest.nearest[place] = forest.nearest[place - 1]
                forest.lengths[place] = forest.lengths[place - 1]
            elif search.gap == SQUARED:
                find_foreign(<SquaredGap*>NULL, search, place, shortest.length)
            elif search.gap == ABSOLUTE:
                find_foreign(<AbsoluteGap*>NULL, search, place, shortest.length)
            else:
                find_foreign(<LargestGap*>NULL, search, place, shortest.length)
            shortest.length = min(shortest.length, forest.lengths[place])
        if place & 255 == 255 and should_stop(&worker.alone):
            return


cdef inline void grow(Search* search, Team* team) noexcept nogil:
    cdef Forest* forest = &search.forest
    cdef Py_ssize_t n_tasks = ceil_div(forest.n, TASK_PLACES), i
    cdef int level
    for i in range(count_entries(&search.tree)):
        search.tags[i] = NAN
    while forest.n_components > 1 and not should_stop(team):
        run_tasks(team, renew_task, search, n_tasks)
        for level in range(2, search.tree.top + 1):
            for i in range(search.tree.counts[level]):
                tag_box(search, level, i)
        choose_exits(forest)
        run_tasks(team, search_task, search, n_tasks)
        choose_exits(forest)
        if not should_stop(team):
            take_exits(forest, team)


cdef inline bint span_by_tree(
    const real* points, Py_ssize_t n, Py_ssize_t width, Gap gap, const real* floors, Team* team,
    Edge* edges,
) noexcept nogil:
    """Lengths are sums of gaps, and at least both ends' `floors`. False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Search search
    cdef Py_ssize_t i
    search.gap = gap
    plant_forest(&search.forest, n, edges, &arena)
    allocate_tree(&search.tree, n, width, &arena)
    search.tags = <real*>allocate(&arena, count_entries(&search.tree), sizeof(real))
    search.floors = NULL
    if floors != NULL:
        search.floors = <real*>allocate(&arena, count_entries(&search.tree), sizeof(real))
    if not arena.failed:
        build_tree(&search.tree, points, <uint64_t*>search.forest.exits, team)
    if not arena.failed and not should_stop(team):
        if floors != NULL:
            for i in range(n):
                search.floors[i] = search.forest.lengths[i] = floors[search.tree.order[i]]
            fold_tags(&search.tree, search.floors, False)
        grow(&search, team)
        for i in range(n - search.forest.n_components):
            edges[i].a, edges[i].b = search.tree.order[edges[i].a], search.tree.order[edges[i].b]
    release(&arena)
    return not arena.failed
