# A search starts in its point's own leaf and climbs, so that its limit is tight from the start.
# The caller scans each leaf that `next_leaf` gives it, and tightens the filter as it goes.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from clusterx._kernels.kdtree.layout cimport MAX_LEVELS, KdTree, boxes_of, panel_of
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, AbsoluteGap, LargestGap, OneRow, SquaredGap, accumulate, combine,
    lanes_under,
)
from clusterx._kernels.vector cimport (
    LANES, fmadd, if_less, less_mask, load, lowest_bit, real, splat, vabs, vec, vmax, vmin,
)


ctypedef fused Norm:
    SquaredGap
    AbsoluteGap
    LargestGap

cdef enum:
    MOST_TREE_COLUMNS = 32

# Filters, with a tag for each entry of the tree.
ctypedef struct Foreign:  # gaps under `limit`, to tags other than `own`
    const real* tags
    real own
    real limit
    vec beyond  # the least gaps to other tags that were over the limit
    const real* floors  # or NULL; a gap is at least the entry's floor, and the point's own
    real own_floor
ctypedef struct Ranked:  # gaps under `limit`, but from `tie` on only to tags under `last`
    const real* tags
    real tie
    real limit
    real last
ctypedef struct Within:  # gaps under `limit`, to tags from `first` on
    const real* tags
    real first
    real limit
ctypedef struct Weighted:  # gaps under base + slope x tag; a box has the largest tag inside it
    const real* tags
    real base
    real slope

ctypedef fused Filter:
    Foreign
    Ranked
    Within
    Weighted

ctypedef struct Group:  # of siblings
    vec gaps[PANEL_VECS]
    uint64_t waiting
    Py_ssize_t number

ctypedef struct Walk:
    const KdTree* tree
    const real* point
    const real* point_highs  # if the point is a box, and `point` its low ends
    int level
    int climbed  # the highest level opened
    size_t ancestor  # the group that holds the point, at that level
    Group groups[MAX_LEVELS]


cdef inline uint64_t admit(Filter* filter, Py_ssize_t first_entry, const vec* gaps) noexcept nogil:
    """The entries of a group that pass."""
    cdef vec tags, gap, infinity = splat(INFINITY)
    cdef uint64_t passed = 0
    cdef int v
    if Filter is Ranked:  # the tags are seldom needed, and seldom in cache
        passed = lanes_under(<const real*>gaps, filter.limit)
        if passed == lanes_under(<const real*>gaps, filter.tie):
            return passed
        passed = 0
    for v in range(PANEL_VECS):
        tags = load(filter.tags + first_entry + v * LANES)
        if Filter is Foreign:
            gap = if_less(splat(0), vabs(tags - splat(filter.own)), gaps[v], infinity)
            filter.beyond = vmin(if_less(gap, splat(filter.limit), infinity, gap), filter.beyond)
            passed |= <uint64_t>less_mask(gap, splat(filter.limit)) << (v * LANES)
        elif Filter is Ranked:
            gap = if_less(tags, splat(filter.last), splat(filter.limit), splat(filter.tie))
            passed |= <uint64_t>less_mask(gaps[v], gap) << (v * LANES)
        elif Filter is Within:
            gap = if_less(tags, splat(filter.first), splat(0), splat(filter.limit))
            passed |= <uint64_t>less_mask(gaps[v], gap) << (v * LANES)
        else:
            tags = fmadd(tags, splat(filter.slope), splat(filter.base))
            passed |= <uint64_t>less_mask(gaps[v], tags) << (v * LANES)
    return passed


cdef inline void raise_gaps(Filter* filter, Py_ssize_t first_entry, vec* gaps) noexcept nogil:
    cdef vec floors
    cdef int v
    if Filter is Foreign:
        if filter.floors != NULL:
            for v in range(PANEL_VECS):
                floors = load(filter.floors + first_entry + v * LANES)
                gaps[v] = vmax(vmax(floors, splat(filter.own_floor)), gaps[v])


cdef inline void gaps_to_points(
    Norm* norm, const KdTree* tree, const real* point, Py_ssize_t leaf, vec* gaps
) noexcept nogil:
    cdef OneRow strip
    cdef int v
    strip.rows[0] = point
    accumulate(norm, &strip, panel_of(tree, leaf), 0, tree.width, gaps)
    if Norm is LargestGap:  # which has skipped the NaN of an empty place
        for v in range(PANEL_VECS):
            gaps[v] = fmadd(load(panel_of(tree, leaf) + v * LANES), splat(0), gaps[v])


cdef inline void open_group(
    Norm* norm, Filter* filter, Walk* walk, int level, Py_ssize_t number
) noexcept nogil:
    """Rounding is monotonic, so no point's gap comes out below that of its box."""
    cdef const real* lows = boxes_of(walk.tree, level, number)
    cdef Group* group = walk.groups + level
    cdef vec[PANEL_VECS] gaps
    cdef vec x, nearest
    cdef Py_ssize_t column
    cdef int v
    for v in range(PANEL_VECS):
        gaps[v] = splat(0)
    for column in range(walk.tree.width):
        x = splat(walk.point[column])
        for v in range(PANEL_VECS):
            if Filter is Within:  # the end of the box that is nearest, or any place where they meet
                x = vmax(splat(walk.point[column]), vmin(
                    splat(walk.point_highs[column]), load(lows + v * LANES)
                ))
            nearest = vmax(load(lows + v * LANES), vmin(load(lows + PANEL + v * LANES), x))
            gaps[v] = combine(norm, gaps[v], x, nearest, column)
        lows += 2 * PANEL
    raise_gaps(filter, walk.tree.starts[level] + number * PANEL, gaps)
    for v in range(PANEL_VECS):
        group.gaps[v] = gaps[v]
    group.waiting, group.number = ~0ULL, number


cdef inline int least_lane_of(const vec* gaps, uint64_t lanes) noexcept nogil:
    cdef int best = lowest_bit(lanes), lane
    lanes &= lanes - 1
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        best = lane if (<const real*>gaps)[lane] < (<const real*>gaps)[best] else best
    return best


cdef inline void start_walk(
    Walk* walk, const KdTree* tree, const real* point, Py_ssize_t home_leaf
) noexcept nogil:
    """The walk leaves out the home leaf."""
    walk.tree, walk.point, walk.point_highs = tree, point, point
    walk.level, walk.climbed, walk.ancestor = 1, 0, home_leaf


cdef inline Py_ssize_t leaf_near(const KdTree* tree, const real* point) noexcept nogil:
    """A home for a point that is not in the tree."""
    cdef Within everything = Within(NULL, 0, 0)
    cdef Py_ssize_t entry = 0, n_entries
    cdef Walk walk
    cdef int level
    start_walk(&walk, tree, point, 0)
    for level in range(tree.top, 0, -1):
        open_group(<AbsoluteGap*>NULL, &everything, &walk, level, entry)
        n_entries = min(tree.counts[level] - entry * PANEL, <int>PANEL)
        entry = entry * PANEL + least_lane_of(walk.groups[level].gaps, (1ULL << n_entries) - 1)
    return entry


cdef inline Py_ssize_t next_entry(Norm* norm, Filter* filter, Walk* walk) noexcept nogil:
    """An entry of `walk.level` that passes, or -1 at the end. It is skipped unless entered."""
    cdef int level = walk.level, lane
    cdef Group* group
    while level <= walk.tree.top:
        group = walk.groups + level
        if level > walk.climbed:
            open_group(norm, filter, walk, level, walk.ancestor // PANEL)
            group.waiting ^= 1ULL << (walk.ancestor % PANEL)
            walk.climbed, walk.ancestor = level, walk.ancestor // PANEL
        if group.waiting:
            group.waiting &= admit(
                filter, walk.tree.starts[level] + group.number * PANEL, group.gaps
            )
        if not group.waiting:
            level += 1
            continue
        lane = least_lane_of(group.gaps, group.waiting)
        group.waiting ^= 1ULL << lane
        walk.level = level
        return group.number * PANEL + lane
    return -1


cdef inline void enter(Norm* norm, Filter* filter, Walk* walk, Py_ssize_t entry) noexcept nogil:
    walk.level -= 1
    open_group(norm, filter, walk, walk.level, entry)


cdef inline Py_ssize_t next_leaf(Norm* norm, Filter* filter, Walk* walk) noexcept nogil:
    """Or -1 at the end."""
    cdef Py_ssize_t entry
    while True:
        entry = next_entry(norm, filter, walk)
        if entry < 0 or walk.level == 1:
            return entry
        enter(norm, filter, walk, entry)
