# The nearest cluster, by centres.
#
# A centre is one of its cluster's rows plus an offset, so that the gap between two keeps its digits
# however far out they lie. That exact gap decides. Rounded copies of the centres, in a k-d tree or
# in plain panels, only screen out those that cannot be nearer than the best so far.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from clusterx._kernels.kdtree.layout cimport KdTree, panel_of, read_point
from clusterx._kernels.kdtree.walk cimport (
    Walk, Weighted, admit, gaps_to_points, least_lane_of, next_leaf, start_walk,
)
from clusterx._kernels.merging.clusters cimport WARD, Clusters, note_nearest
from clusterx._kernels.runtime cimport Worker, should_stop
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, TILE_ROWS, FullStrip, OneRow, SquaredGap, Strip, TwoRows, accumulate,
    height_of,
)
from clusterx._kernels.vector cimport (
    WIDE_LANES, ceil_div, real, vec, wide, wide_fmadd, wide_load_first, wide_splat, wide_sum,
)


cdef enum:
    TILE_QUERIES = 4 * TILE_ROWS  # per task
    TREE_QUERIES = 64
    MARGIN = 1000  # the screen's limits are wider by one part in this many

ctypedef struct Best:
    double distance
    int32_t slot

ctypedef struct Centers:
    Clusters clusters
    Py_ssize_t width
    double* exact  # by slot: the row, then the offset
    double* origin  # a copy is (centre - origin) x shrink
    double shrink
    bint has_boxes
    KdTree tree  # whose order holds slots
    real* tags  # 1 / weight for Ward, and otherwise 1
    int32_t* places  # by slot
    const int32_t* wanted
    Py_ssize_t n_wanted
    Py_ssize_t n_parts  # a scan of the panels is cut into this many tasks
    Best* found  # by wanted cluster and part
    real* points  # scratch by thread, for the copies of the wanted centres
    uint64_t* keys  # scratch for building the tree
    int32_t* changed  # leaves whose boxes must be fitted again
    Py_ssize_t n_changed
    char* is_changed  # by entry

ctypedef struct Query:
    Weighted filter
    Best best
    int32_t slot
    real tag
    real slack  # for the rounding of the copies
    const real* point


cdef inline double exact_distance(const Centers* centers, int32_t a, int32_t b) noexcept nogil:
    cdef Py_ssize_t width = centers.width, column = 0
    cdef const double* x = centers.exact + 2 * width * a
    cdef const double* y = centers.exact + 2 * width * b
    cdef wide squares = wide_splat(0), gap
    cdef double light, heavy
    cdef int n
    while column < width:
        n = <int>min(width - column, <int>WIDE_LANES)
        gap = (wide_load_first(x + column, n) - wide_load_first(y + column, n)) + (
            wide_load_first(x + width + column, n) - wide_load_first(y + width + column, n)
        )
        squares = wide_fmadd(gap, gap, squares)
        column += WIDE_LANES
    if centers.clusters.method != WARD:
        return wide_sum(squares)
    light = min(centers.clusters.slots[a].weight, centers.clusters.slots[b].weight)
    heavy = max(centers.clusters.slots[a].weight, centers.clusters.slots[b].weight)
    return wide_sum(squares) * (2 * light * (heavy / (light + heavy)))


cdef inline void open_query(
    const Centers* centers, int32_t slot, real* point, Query* query
) noexcept nogil:
    """A copy's gap is off by under 2 eps |point|, and (g + e)^2 <= (1 + 1/m) g^2 + (1 + m) e^2."""
    cdef double epsilon = 2.0 ** -23 if sizeof(real) == 4 else 2.0 ** -51, square = 0
    cdef Py_ssize_t column
    read_point(&centers.tree, centers.places[slot], point)
    for column in range(centers.width):
        square += point[column] * point[column]
    query.filter = Weighted(centers.tags, INFINITY, 0)
    query.best, query.slot, query.point = Best(INFINITY, slot), slot, point
    query.tag = centers.tags[centers.places[slot]]
    query.slack = 5 * MARGIN * epsilon * epsilon * square + (1e-36 if sizeof(real) == 4 else 1e-305)


cdef inline void recheck(
    const Centers* centers, Query* query, Py_ssize_t leaf, const vec* gaps, uint64_t passed
) noexcept nogil:
    """A distance is 2 gap^2 / (the sum of the two tags)."""
    cdef double distance, slope
    cdef int32_t slot
    cdef int lane
    while passed:
        lane = least_lane_of(gaps, passed)
        passed ^= 1ULL << lane
        slot = centers.tree.order[leaf * PANEL + lane]
        if slot == query.slot:
            continue
        distance = exact_distance(centers, query.slot, slot)
        if distance < query.best.distance:
            query.best = Best(distance, slot)
            slope = distance * centers.shrink * centers.shrink * (0.5 + 1.0 / MARGIN)
            query.filter.slope = max(slope, 1e-36 if sizeof(real) == 4 else 1e-305)
            query.filter.base = query.filter.slope * query.tag + query.slack
            if distance == 0:
                query.filter.base = -INFINITY
            passed &= admit(&query.filter, leaf * PANEL, gaps)


cdef inline void screen(
    const Centers* centers, Query* query, Py_ssize_t leaf, const vec* gaps
) noexcept nogil:
    cdef uint64_t passed = admit(&query.filter, leaf * PANEL, gaps)
    cdef vec[PANEL_VECS] copy  # so that the gaps need not leave the registers otherwise
    cdef int v
    if passed:
        for v in range(PANEL_VECS):
            copy[v] = gaps[v]
        recheck(centers, query, leaf, copy, passed)


cdef inline void scan_leaf(const Centers* centers, Query* query, Py_ssize_t leaf) noexcept nogil:
    cdef vec[PANEL_VECS] gaps
    gaps_to_points(<SquaredGap*>NULL, &centers.tree, query.point, leaf, gaps)
    screen(centers, query, leaf, gaps)


cdef inline void tree_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Centers* centers = <Centers*>context
    cdef real* point = centers.points + worker.slot * TILE_QUERIES * centers.width
    cdef Py_ssize_t i, leaf
    cdef Query query
    cdef Walk walk
    for i in range(index * TREE_QUERIES, min((index + 1) * TREE_QUERIES, centers.n_wanted)):
        open_query(centers, centers.wanted[i], point, &query)
        leaf = centers.places[query.slot] // PANEL
        start_walk(&walk, &centers.tree, point, leaf)
        while leaf >= 0:
            scan_leaf(centers, &query, leaf)
            leaf = next_leaf(<SquaredGap*>NULL, &query.filter, &walk)
        centers.found[i] = query.best


cdef inline void scan_panels(
    const Centers* centers, Strip* strip, Query* queries, int n_queries, Py_ssize_t first,
    Py_ssize_t end,
) noexcept nogil:
    cdef vec[TILE_ROWS * PANEL_VECS] gaps
    cdef Py_ssize_t leaf
    cdef int row
    for row in range(height_of(strip)):
        strip.rows[row] = queries[min(row, n_queries - 1)].point
    for leaf in range(first, end):
        accumulate(<SquaredGap*>NULL, strip, panel_of(&centers.tree, leaf), 0, centers.width, gaps)
        for row in range(height_of(strip)):
            if row < n_queries:
                screen(centers, queries + row, leaf, gaps + row * PANEL_VECS)


cdef inline void panels_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Centers* centers = <Centers*>context
    cdef real* points = centers.points + worker.slot * TILE_QUERIES * centers.width
    cdef Py_ssize_t start = index // centers.n_parts * TILE_QUERIES, part = index % centers.n_parts
    cdef Py_ssize_t n_leaves = ceil_div(centers.tree.counts[0], PANEL)
    cdef Py_ssize_t first = part * n_leaves // centers.n_parts, stop
    cdef Py_ssize_t end = (part + 1) * n_leaves // centers.n_parts
    cdef int n_queries = <int>min(centers.n_wanted - start, <int>TILE_QUERIES), done, height, i
    cdef Query[TILE_QUERIES] queries
    cdef FullStrip full
    cdef TwoRows two
    cdef OneRow one
    for i in range(n_queries):
        open_query(centers, centers.wanted[start + i], points + i * centers.width, queries + i)
        # Were the rows sorted, every panel on the way here would improve on the one before.
        scan_leaf(centers, queries + i, centers.places[queries[i].slot] // PANEL)
    while first < end:
        stop = min(first + (128 << 10) // (PANEL * centers.width * sizeof(real)) + 1, end)
        done = 0
        while done < n_queries:
            height = min(n_queries - done, <int>TILE_ROWS)
            if height > 2:
                scan_panels(centers, &full, queries + done, height, first, stop)
            elif height == 2:
                scan_panels(centers, &two, queries + done, height, first, stop)
            else:
                scan_panels(centers, &one, queries + done, height, first, stop)
            done += height
        first = stop
        if first < end and should_stop(&worker.alone):
            return
    for i in range(n_queries):
        centers.found[(start + i) * centers.n_parts + part] = queries[i].best
