# The space of centres and weights, for Ward, centroid and median linkage of dense rows.

from libc.math cimport NAN, ldexp
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from clusterx._kernels.kdtree.build cimport build_tree
from clusterx._kernels.kdtree.layout cimport (
    KdTree, allocate_tree, cells_of, count_entries, erase_point, fit_box, pack_leaf, shape_tree,
)
from clusterx._kernels.merging.center_search cimport (
    TILE_QUERIES, TREE_QUERIES, Best, Centers, panels_task, tree_task,
)
from clusterx._kernels.merging.clusters cimport (
    WARD, Clusters, Merge, dropped_share, is_alive, must_end, note_nearest, open_slots,
)
from clusterx._kernels.runtime cimport Arena, allocate, allocate_zeros, release, run_work
from clusterx._kernels.tile cimport PANEL, largest_of
from clusterx._kernels.vector cimport ceil_div, real


cdef enum:
    TREE_BATCH = 8192
    PANELS_BATCH = 16 * TILE_QUERIES
    MOST_PARTS = 16
    PART_CELLS = 1 << 17  # of copies, that are worth a task of their own
    COPY_EXPONENT = -422  # float32 copies of values up to 2^470 have squares in range


cdef inline real copy_of(const Centers* centers, int32_t slot, Py_ssize_t column) noexcept nogil:
    cdef const double* cells = centers.exact + 2 * centers.width * slot + column
    return <real>((cells[0] - centers.origin[column] + cells[centers.width]) * centers.shrink)


cdef inline real tag_of(const Centers* centers, double weight) noexcept nogil:
    return <real>(1 / weight) if centers.clusters.method == WARD else 1


cdef inline void place_center(
    Centers* centers, int32_t slot, Py_ssize_t place, double weight
) noexcept nogil:
    cdef real* cells = cells_of(&centers.tree, place)
    cdef Py_ssize_t column
    for column in range(centers.width):
        cells[column * PANEL] = copy_of(centers, slot, column)
    centers.tree.order[place], centers.places[slot] = slot, <int32_t>place
    centers.tags[place] = tag_of(centers, weight)


cdef inline bint fit_tag(Centers* centers, int level, Py_ssize_t entry) noexcept nogil:
    cdef real* tag = centers.tags + centers.tree.starts[level] + entry
    cdef real before = tag[0]
    tag[0] = max(largest_of(centers.tags + centers.tree.starts[level - 1] + entry * PANEL), 0)
    return tag[0] != before


cdef inline void note_change(Centers* centers, int level, Py_ssize_t entry) noexcept nogil:
    cdef char* is_changed
    if centers.has_boxes and level <= centers.tree.top:
        is_changed = centers.is_changed + centers.tree.starts[level] - centers.tree.starts[1]
        if not is_changed[entry]:
            is_changed[entry], centers.changed[centers.n_changed] = True, <int32_t>entry
            centers.n_changed += 1


cdef inline void fit_changed(Centers* centers) noexcept nogil:
    cdef const KdTree* tree = &centers.tree
    cdef Py_ssize_t n_changed, entry, i
    cdef int level = 1
    while centers.n_changed > 0:
        n_changed, centers.n_changed = centers.n_changed, 0
        for i in range(n_changed):
            entry = centers.changed[i]
            centers.is_changed[tree.starts[level] - tree.starts[1] + entry] = False
            if fit_box(&centers.tree, level, entry) | fit_tag(centers, level, entry):
                note_change(centers, level + 1, entry // PANEL)
        level += 1


cdef inline void tag_places(Centers* centers) noexcept nogil:
    cdef const KdTree* tree = &centers.tree
    cdef Py_ssize_t i
    cdef int level
    for i in range(count_entries(tree)):
        centers.tags[i] = NAN
    for i in range(tree.counts[0]):
        centers.places[tree.order[i]] = <int32_t>i
        centers.tags[i] = tag_of(centers, centers.clusters.slots[tree.order[i]].weight)
    for level in range(1, tree.top + 1):
        for i in range(tree.counts[level]):
            fit_tag(centers, level, i)


cdef inline void rebuild(Centers* centers) noexcept nogil:
    cdef KdTree* tree = &centers.tree
    cdef Py_ssize_t n = 0, width = centers.width, place, column
    cdef Py_ssize_t n_alive = centers.clusters.n - centers.clusters.n_merged
    cdef Arena arena = Arena(NULL, False)
    cdef real* points = <real*>allocate(&arena, n_alive * width, sizeof(real))
    cdef int32_t* slots = <int32_t*>allocate(&arena, n_alive, sizeof(int32_t))
    centers.clusters.arena.failed |= arena.failed
    for place in range(0 if arena.failed else tree.counts[0]):
        if centers.tags[place] == centers.tags[place]:
            slots[n] = tree.order[place]
            for column in range(width):
                points[n * width + column] = cells_of(tree, place)[column * PANEL]
            n += 1
    if not arena.failed:
        memset(centers.is_changed, 0, count_entries(tree) - tree.starts[1])
        centers.n_changed = 0
        shape_tree(tree, n)
        build_tree(tree, points, centers.keys, centers.clusters.team)
    if not must_end(&centers.clusters):
        for place in range(n):
            tree.order[place] = slots[tree.order[place]]
        tag_places(centers)
    release(&arena)


cdef inline void join_centers(void* space, const Merge* merge) noexcept nogil:
    cdef Centers* centers = <Centers*>space
    cdef KdTree* tree = &centers.tree
    cdef Py_ssize_t width = centers.width, hole = centers.places[merge.dropped], column
    cdef double* x = centers.exact + 2 * width * merge.kept
    cdef const double* y = centers.exact + 2 * width * merge.dropped
    cdef double share = dropped_share(centers.clusters.method, merge)
    cdef int32_t last
    for column in range(width):
        x[width + column] += share * (
            (y[column] - x[column]) + (y[width + column] - x[width + column])
        )
    if not centers.has_boxes:  # the last centre fills the hole
        tree.counts[0] -= 1
        last = tree.order[tree.counts[0]]
        place_center(centers, last, hole, centers.clusters.slots[last].weight)
        hole = tree.counts[0]
    erase_point(tree, hole)
    centers.tags[hole] = NAN
    place_center(
        centers, merge.kept, centers.places[merge.kept], merge.kept_weight + merge.dropped_weight
    )
    note_change(centers, 1, hole // PANEL)
    note_change(centers, 1, centers.places[merge.kept] // PANEL)


cdef inline void find_in_centers(void* space, const int32_t* wanted, Py_ssize_t n) noexcept nogil:
    cdef Centers* centers = <Centers*>space
    cdef Clusters* clusters = &centers.clusters
    cdef Py_ssize_t n_alive = clusters.n - clusters.n_merged, i, part
    cdef Py_ssize_t n_groups = ceil_div(n, TILE_QUERIES), n_cells = n_alive * centers.width
    cdef Best best
    centers.wanted, centers.n_wanted, centers.n_parts = wanted, n, 1
    if centers.has_boxes:
        if 2 * n_alive < centers.tree.counts[0] and centers.tree.top > 0:
            rebuild(centers)
            if must_end(clusters):
                return
        fit_changed(centers)
        run_work(clusters.team, tree_task, centers, ceil_div(n, TREE_QUERIES), 1e3 * n)
    elif n > 0:
        centers.n_parts = max(min(n_cells // PART_CELLS, MOST_PARTS // n_groups), 1)
        run_work(clusters.team, panels_task, centers, n_groups * centers.n_parts, n * n_cells)
    for i in range(0 if clusters.team.signals.stopped else n):
        best = centers.found[i * centers.n_parts]
        for part in range(1, centers.n_parts):
            if centers.found[i * centers.n_parts + part].distance < best.distance:
                best = centers.found[i * centers.n_parts + part]
        note_nearest(clusters, wanted[i], best.slot, best.distance)


cdef inline double middle_of(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline void choose_origin(Centers* centers, const double* rows) noexcept nogil:
    """Near the bulk of the rows, where copies keep the most digits: a median of nine."""
    cdef Py_ssize_t step = centers.clusters.n // 9 * centers.width, column
    cdef const double* cells
    cdef double[3] middles
    cdef int i
    for column in range(centers.width):
        for i in range(3):
            cells = rows + i * step + column
            middles[i] = middle_of(cells[0], cells[3 * step], cells[6 * step])
        centers.origin[column] = middle_of(middles[0], middles[1], middles[2])


cdef inline void open_centers(
    Centers* centers, const double* rows, const double* weights, int32_t* slot_rows
) noexcept nogil:
    """Slots are numbered in the tree's first order, for the caches' sake. `slot_rows` gets it."""
    cdef Clusters* clusters = &centers.clusters
    cdef Arena* arena = &clusters.arena
    cdef KdTree* tree = &centers.tree
    cdef Py_ssize_t n = clusters.n, width = centers.width, i, column
    cdef real* points
    clusters.find, clusters.join = find_in_centers, join_centers
    clusters.best_batch = min(TREE_BATCH if centers.has_boxes else PANELS_BATCH, n)
    centers.shrink = ldexp(1, COPY_EXPONENT if sizeof(real) == 4 else 0)
    allocate_tree(tree, n, width, arena)
    centers.exact = <double*>allocate(arena, 2 * n * width, sizeof(double))
    centers.origin = <double*>allocate(arena, width, sizeof(double))
    centers.tags = <real*>allocate(arena, count_entries(tree), sizeof(real))
    centers.places = <int32_t*>allocate(arena, n, sizeof(int32_t))
    centers.found = <Best*>allocate(arena, clusters.best_batch * MOST_PARTS, sizeof(Best))
    centers.points = <real*>allocate(
        arena, clusters.team.n_threads * TILE_QUERIES * width, sizeof(real)
    )
    centers.keys = <uint64_t*>allocate(arena, n, sizeof(uint64_t))
    centers.changed = <int32_t*>allocate(arena, ceil_div(n, PANEL), sizeof(int32_t))
    centers.is_changed = <char*>allocate_zeros(arena, count_entries(tree) - tree.starts[1], 1)
    centers.n_changed = 0
    if arena.failed:
        return
    choose_origin(centers, rows)
    points = <real*>centers.exact  # not yet in use
    for i in range(n):
        tree.order[i] = <int32_t>i
        for column in range(width):
            points[i * width + column] = <real>(
                (rows[i * width + column] - centers.origin[column]) * centers.shrink
            )
    if centers.has_boxes:
        build_tree(tree, points, centers.keys, clusters.team)
    else:
        for i in range(ceil_div(n, PANEL)):
            pack_leaf(tree, points, i)
    open_slots(clusters, weights, tree.order)
    if must_end(clusters):
        return
    for i in range(n):
        slot_rows[i], tree.order[i] = tree.order[i], <int32_t>i
        for column in range(width):
            centers.exact[2 * i * width + column] = rows[slot_rows[i] * width + column]
            centers.exact[(2 * i + 1) * width + column] = 0
    tag_places(centers)
