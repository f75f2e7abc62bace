# A whole leaf searches at once, so that vectors hold its rows and one walk serves them all.
#
# Counting ends as soon as every row of the leaf is core. Joining skips a box whose core rows are
# known to be one cluster, and already the leaf's. So neither grows with eps.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint64_t

from clusterx._kernels cimport metrics
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.heap cimport Entry, precedes
from clusterx._kernels.kdtree.across cimport Box, gaps_across, rows_near_box, walk_from
from clusterx._kernels.kdtree.layout cimport (
    KdTree, boxes_of, count_entries, fold_tags, panel_of, read_point,
)
from clusterx._kernels.kdtree.walk cimport (
    MOST_TREE_COLUMNS, Norm, Walk, Within, enter, gaps_to_points, next_entry, next_leaf,
)
from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.reaching.density cimport Density
from clusterx._kernels.reaching.index cimport Bounds, Index, bounds_of, distance_from, open_index
from clusterx._kernels.runtime cimport (
    Arena, Team, Worker, allocate, count_steps, release, run_tasks, should_stop,
)
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, AbsoluteGap, LargestGap, SquaredGap, lanes_under,
)
from clusterx._kernels.union_find cimport find_root, reset_sets, unite_among_threads
from clusterx._kernels.vector cimport (
    LANES, ceil_div, count_lanes, if_less, less_mask, lowest_bit, real, splat, vec, vmin,
)


cdef enum:
    TASK_LEAVES = 32
    NO_CORE = -1  # in place of a box's one cluster
    SEVERAL = -2

cdef enum Stage:
    COUNTING
    JOINING_INSIDE
    JOINING
    LABELLING

ctypedef struct Scan:
    Index index  # a tag is the last place of a core row inside, or -1
    const Density* density
    Bounds bounds
    real limits[PANEL]  # that of the bounds, for each row of a leaf
    Stage stage
    uint64_t* cores  # by leaf, a bit for each
    int32_t* parents  # by place
    int32_t* clusters  # by box: the place of a core row that all its others are joined to


cdef inline uint64_t rows_of(const KdTree* tree, Py_ssize_t leaf) noexcept nogil:
    return (1ULL << min(tree.counts[0] - leaf * PANEL, <int>PANEL)) - 1


cdef inline real exact_distance(
    const Scan* scan, Py_ssize_t place, Py_ssize_t other, real gap_sum
) noexcept nogil:
    cdef const Source* source = scan.index.source
    cdef const int32_t* order = scan.index.tree.order
    return distance_from(
        source, gap_sum, source.x + order[place] * source.metric.width, order[other]
    )


cdef inline uint64_t neighbors_in(
    Norm* norm, const Scan* scan, Py_ssize_t place, Py_ssize_t leaf, vec* gaps
) noexcept nogil:
    """The leaf's rows within eps of the row in a place."""
    cdef real[MOST_TREE_COLUMNS] point
    cdef uint64_t near, doubtful
    cdef int lane
    read_point(&scan.index.tree, place, point)
    gaps_to_points(norm, &scan.index.tree, point, leaf, gaps)
    near = lanes_under(<real*>gaps, scan.bounds.limit)
    doubtful = near & ~lanes_under(<real*>gaps, scan.bounds.sure)
    while doubtful:
        lane, doubtful = lowest_bit(doubtful), doubtful & (doubtful - 1)
        if exact_distance(scan, place, leaf * PANEL + lane, (<real*>gaps)[lane]) > scan.density.eps:
            near ^= 1ULL << lane
    return near


cdef inline double weight_of(const Scan* scan, Py_ssize_t leaf, uint64_t rows) noexcept nogil:
    cdef double total = 0
    if scan.density.weights == NULL:
        return count_lanes(rows)
    while rows:
        total += scan.density.weights[scan.index.tree.order[leaf * PANEL + lowest_bit(rows)]]
        rows &= rows - 1
    return total


cdef inline bint count_across(
    Norm* norm, const Scan* scan, Py_ssize_t leaf, Py_ssize_t other, double* counts
) noexcept nogil:
    """Add a full leaf's rows to those of all lanes at once, unless one is in doubt."""
    cdef const KdTree* tree = &scan.index.tree
    cdef vec limit = splat(scan.bounds.limit), sure = splat(scan.bounds.sure), least = limit
    cdef vec[PANEL_VECS] found
    cdef vec[LANES] gaps
    cdef int v, part, i
    for v in range(PANEL_VECS):
        found[v] = splat(0)
        for part in range(PANEL_VECS):
            gaps_across(
                norm, panel_of(tree, leaf) + v * LANES, panel_of(tree, other) + part * LANES,
                tree.width, gaps,
            )
            for i in range(LANES):
                found[v] = found[v] + if_less(gaps[i], sure, splat(1), splat(0))
                least = vmin(if_less(gaps[i], sure, limit, gaps[i]), least)
    if less_mask(least, limit):
        return False
    for i in range(PANEL):
        counts[i] += (<real*>found)[i]
    return True


cdef inline void count_leaf(Norm* norm, Scan* scan, Py_ssize_t leaf) noexcept nogil:
    cdef Within within = Within(scan.index.tags, -INFINITY, scan.bounds.limit)
    cdef uint64_t lacking = rows_of(&scan.index.tree, leaf), rows = lacking
    cdef Py_ssize_t other = leaf, n_full = scan.index.tree.counts[0] // PANEL
    cdef double[PANEL] counts
    cdef vec[PANEL_VECS] gaps
    cdef Walk walk
    cdef Box box
    cdef int lane
    for lane in range(PANEL):
        counts[lane] = 0
    while True:
        if (
            3 * count_lanes(rows) > PANEL and other < n_full and scan.density.weights == NULL
            and count_across(norm, scan, leaf, other, counts)
        ):
            rows = 0
            for lane in range(PANEL):
                lacking &= ~(<uint64_t>(counts[lane] >= scan.density.least) << lane)
        while rows:
            lane, rows = lowest_bit(rows), rows & (rows - 1)
            counts[lane] += weight_of(
                scan, other, neighbors_in(norm, scan, leaf * PANEL + lane, other, gaps)
            )
            lacking ^= <uint64_t>(counts[lane] >= scan.density.least) << lane
        if lacking and other == leaf:
            walk_from(&scan.index.tree, leaf, lacking, &box, &walk)
        other = next_leaf(norm, &within, &walk) if lacking else -1
        if other < 0:
            break
        rows = lacking & rows_near_box(norm, &scan.index.tree, leaf, 1, other, scan.limits)
    scan.cores[leaf] = rows_of(&scan.index.tree, leaf) & ~lacking


cdef inline void join_inside(Norm* norm, Scan* scan, Py_ssize_t leaf) noexcept nogil:
    """Flood each part of the leaf from its first core row."""
    cdef uint64_t left = scan.cores[leaf], front, found
    cdef int32_t first = <int32_t>(leaf * PANEL), root, cluster = NO_CORE
    cdef vec[PANEL_VECS] gaps
    cdef int lane
    for lane in range(PANEL):
        scan.index.tags[first + lane] = first + lane if left >> lane & 1 else -1
    while left:
        root, front = first + lowest_bit(left), left & ~(left - 1)
        left ^= front
        while front and left:
            lane, front = lowest_bit(front), front & (front - 1)
            found = left & neighbors_in(norm, scan, first + lane, leaf, gaps)
            left, front = left ^ found, front | found
            while found:
                scan.parents[first + lowest_bit(found)], found = root, found & (found - 1)
        cluster = root if cluster == NO_CORE else <int32_t>SEVERAL
    scan.clusters[leaf] = cluster


cdef inline void join_leaves(
    Norm* norm, Scan* scan, Py_ssize_t leaf, Py_ssize_t other
) noexcept nogil:
    cdef uint64_t rows = rows_near_box(norm, &scan.index.tree, leaf, 1, other, scan.limits), found
    cdef int32_t cluster = scan.clusters[other], place
    cdef vec[PANEL_VECS] gaps
    rows &= scan.cores[leaf]
    while rows:
        place, rows = <int32_t>(leaf * PANEL + lowest_bit(rows)), rows & (rows - 1)
        found = scan.cores[other] & neighbors_in(norm, scan, place, other, gaps)
        while found:
            unite_among_threads(scan.parents, place, <int32_t>(other * PANEL + lowest_bit(found)))
            if cluster >= 0 and scan.clusters[leaf] >= 0:
                return
            found = 0 if cluster >= 0 else found & (found - 1)


cdef inline bint are_joined(
    Scan* scan, uint64_t rows, Py_ssize_t leaf, int32_t cluster
) noexcept nogil:
    """Whether these core rows of a leaf are all in a box's one cluster."""
    if cluster < 0:
        return False
    cluster = find_root(scan.parents, cluster)
    if scan.clusters[leaf] >= 0:
        return find_root(scan.parents, scan.clusters[leaf]) == cluster
    while rows and find_root(scan.parents, <int32_t>(leaf * PANEL + lowest_bit(rows))) == cluster:
        rows &= rows - 1
    return rows == 0


cdef inline void join_leaf(Norm* norm, Scan* scan, Py_ssize_t leaf) noexcept nogil:
    """To the later leaves."""
    cdef const KdTree* tree = &scan.index.tree
    cdef Within within = Within(scan.index.tags, (leaf + 1) * PANEL, scan.bounds.limit)
    cdef Py_ssize_t entry = 0
    cdef int32_t cluster
    cdef Walk walk
    cdef Box box
    walk_from(tree, leaf, scan.cores[leaf], &box, &walk)
    while scan.cores[leaf]:
        entry = next_entry(norm, &within, &walk)
        if entry < 0:
            return
        cluster = scan.clusters[tree.starts[walk.level] - tree.starts[1] + entry]
        if are_joined(scan, scan.cores[leaf], leaf, cluster):
            continue
        if walk.level > 1:
            enter(norm, &within, &walk, entry)
        else:
            join_leaves(norm, scan, leaf, entry)


cdef inline void label_leaf(Norm* norm, Scan* scan, Py_ssize_t leaf) noexcept nogil:
    """A row that is not core goes with its nearest core row."""
    cdef const KdTree* tree = &scan.index.tree
    cdef Within within = Within(scan.index.tags, 0, scan.bounds.limit)
    cdef uint64_t others = rows_of(tree, leaf) & ~scan.cores[leaf], rows = others, found
    cdef Py_ssize_t other = leaf, first = leaf * PANEL, place
    cdef Entry[PANEL] nearest
    cdef real[PANEL] limits  # on the sums of gaps that can still matter
    cdef int32_t[PANEL] hosts
    cdef vec[PANEL_VECS] gaps
    cdef Entry entry
    cdef Walk walk
    cdef Box box
    cdef int lane
    for lane in range(PANEL):
        nearest[lane], limits[lane] = Entry(INFINITY, INT32_MAX), scan.bounds.limit
        hosts[lane] = <int32_t>(first + lane) if scan.cores[leaf] >> lane & 1 else -1
    if others:
        walk_from(tree, leaf, others, &box, &walk)
    while others and other >= 0:
        if other != leaf:
            rows = others & rows_near_box(norm, tree, leaf, 1, other, limits)
        while rows and scan.cores[other]:
            lane, rows = lowest_bit(rows), rows & (rows - 1)
            found = scan.cores[other] & neighbors_in(norm, scan, first + lane, other, gaps)
            found &= lanes_under(<real*>gaps, limits[lane])
            while found:
                place, found = other * PANEL + lowest_bit(found), found & (found - 1)
                entry = Entry(
                    exact_distance(scan, first + lane, place, (<real*>gaps)[place - other * PANEL]),
                    tree.order[place],
                )
                if precedes(entry, nearest[lane]):
                    nearest[lane], hosts[lane] = entry, <int32_t>place
                    limits[lane] = bounds_of(&scan.index.source.metric, <real>entry.key).limit
        other = next_leaf(norm, &within, &walk)
    for lane in range(min(tree.counts[0] - first, <int>PANEL)):
        place = tree.order[first + lane]
        scan.density.is_core[place] = hosts[lane] == first + lane
        scan.density.labels[place] = -1 if hosts[lane] < 0 else find_root(scan.parents, hosts[lane])


cdef inline void scan_leaf(Norm* norm, Scan* scan, Py_ssize_t leaf) noexcept nogil:
    if scan.stage == COUNTING:
        count_leaf(norm, scan, leaf)
    elif scan.stage == JOINING_INSIDE:
        join_inside(norm, scan, leaf)
    elif scan.stage == JOINING:
        join_leaf(norm, scan, leaf)
    else:
        label_leaf(norm, scan, leaf)


cdef inline void leaves_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef Scan* scan = <Scan*>context
    cdef Py_ssize_t n = scan.index.tree.counts[0], first = task * TASK_LEAVES, leaf
    for leaf in range(first, min(first + TASK_LEAVES, ceil_div(n, PANEL))):
        if scan.index.source.metric.sum == metrics.SQUARES:
            scan_leaf(<SquaredGap*>NULL, scan, leaf)
        elif scan.index.source.metric.sum == metrics.GAPS:
            scan_leaf(<AbsoluteGap*>NULL, scan, leaf)
        else:
            scan_leaf(<LargestGap*>NULL, scan, leaf)
        if leaf & 3 == 3 and should_stop(&worker.alone):
            return
    if scan.stage == JOINING:
        count_steps(&worker.alone, min(n - first * PANEL, TASK_LEAVES * PANEL))


cdef inline bint is_clique(const Scan* scan, int level, size_t entry) noexcept nogil:
    """Whether the box's far corners are within eps."""
    cdef const real* box = boxes_of(&scan.index.tree, level, entry // PANEL) + entry % PANEL
    cdef double total = 0, side
    cdef Py_ssize_t column
    for column in range(scan.index.tree.width):
        side = box[(2 * column + 1) * PANEL] - box[2 * column * PANEL]
        if scan.index.source.metric.sum == metrics.LARGEST_GAP:
            total = max(total, side)
        else:
            total += side * side if scan.index.source.metric.sum == metrics.SQUARES else side
    return total * (1 + 1e-12) <= scan.bounds.sure


cdef inline void join_cliques(Scan* scan) noexcept nogil:
    cdef const KdTree* tree = &scan.index.tree
    cdef const int32_t* inside
    cdef Py_ssize_t entry, i
    cdef int32_t cluster
    cdef int level
    for level in range(2, tree.top + 1):
        for entry in range(tree.counts[level]):
            inside = scan.clusters + tree.starts[level - 1] - tree.starts[1] + entry * PANEL
            cluster = NO_CORE if is_clique(scan, level, entry) else <int32_t>SEVERAL
            for i in range(min(tree.counts[level - 1] - entry * PANEL, <int>PANEL)):
                if cluster >= 0 and inside[i] >= 0:
                    unite_among_threads(scan.parents, cluster, inside[i])
                elif cluster == NO_CORE:
                    cluster = inside[i]
            scan.clusters[tree.starts[level] - tree.starts[1] + entry] = cluster


cdef inline bint run_stage(Scan* scan, Stage stage, Team* team) noexcept nogil:
    scan.stage = stage
    run_tasks(team, leaves_task, scan, ceil_div(scan.index.tree.counts[0], TASK_LEAVES * PANEL))
    return not should_stop(team)


cdef inline bint dbscan_by_tree(const Source* source, Density density, Team* team) noexcept nogil:
    """Return False if memory ran out."""
    cdef Py_ssize_t n = source.pairs.n_rows, n_leaves = ceil_div(n, PANEL), i
    cdef Arena arena = Arena(NULL, False)
    cdef Scan scan
    scan.density, scan.bounds = &density, bounds_of(&source.metric, density.eps)
    for i in range(PANEL):
        scan.limits[i] = scan.bounds.limit
    scan.cores = <uint64_t*>allocate(&arena, n_leaves, sizeof(uint64_t))
    scan.parents = <int32_t*>allocate(&arena, n, sizeof(int32_t))
    scan.clusters = <int32_t*>allocate(&arena, 2 * n_leaves + 32 * PANEL, sizeof(int32_t))
    if open_index(&scan.index, source, team, &arena):
        reset_sets(scan.parents, n)
        for i in range(scan.index.tree.starts[1], count_entries(&scan.index.tree)):
            scan.index.tags[i] = 0
        if run_stage(&scan, COUNTING, team) and run_stage(&scan, JOINING_INSIDE, team):
            fold_tags(&scan.index.tree, scan.index.tags, True)
            join_cliques(&scan)
            if run_stage(&scan, JOINING, team) and run_stage(&scan, LABELLING, team):
                number_by_first_row(density.labels, n, scan.parents, n)
    release(&arena)
    return not arena.failed
