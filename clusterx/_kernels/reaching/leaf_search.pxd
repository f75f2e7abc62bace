# The few nearest of all rows in a leaf at once, for float64.
#
# As in sifting.pxd, a key is a sum of gaps whose last bits have given way to a point's place, and
# sinks through a row's least keys without a branch. Rows in which two nearly tie are left undone.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from clusterx._kernels cimport metrics
from clusterx._kernels.kdtree.across cimport Box, gaps_across, rows_near_box, walk_from
from clusterx._kernels.kdtree.layout cimport KdTree, cells_of, panel_of
from clusterx._kernels.kdtree.walk cimport Norm, Walk, Within, enter, next_entry
from clusterx._kernels.neighbors cimport Neighbors
from clusterx._kernels.reaching.index cimport Index
from clusterx._kernels.tile cimport PANEL, PANEL_VECS, combine, largest_of
from clusterx._kernels.vector cimport (
    LANES, as_bits, as_vec, ceil_div, first_lane, first_lanes, fmadd, if_less, less_mask,
    order_max, order_min, real, splat, splat_bits, vec, with_lane, word,
)


cdef enum:
    STAGE = 4  # keys that stay in registers while others sink through them
    MOST_KEYS = 32
    MOST_COLUMNS = 4  # with more, the rows of a leaf share too few of their neighbours

ctypedef struct Keys:
    vec least[PANEL_VECS][MOST_KEYS]  # rising
    vec limits[PANEL_VECS]  # from which on a gap is clearly beyond the k-th
    Py_ssize_t k
    word place_bits
    real margin  # a factor that is more than those bits can hide


cdef inline bint suits_leaves(const Index* index, Py_ssize_t k) noexcept nogil:
    cdef bint is_plain = index.source.metric.redo == metrics.NEVER
    return sizeof(real) == 8 and is_plain and 0 < k < MOST_KEYS and index.tree.width <= MOST_COLUMNS


cdef inline vec clearly_above(const Keys* keys, vec key) noexcept nogil:
    """Also above subnormal keys, which some libraries make the whole process read as 0."""
    return fmadd(key, splat(keys.margin), splat(<real>1e-300))


cdef inline void sink_all(vec* least, Py_ssize_t n_stages, vec* keys, int n) noexcept nogil:
    cdef vec[STAGE] kept
    cdef Py_ssize_t stage
    cdef vec key, lower
    cdef int i, j
    for stage in range(n_stages):
        for j in range(STAGE):
            kept[j] = least[stage * STAGE + j]
        for i in range(n):
            key = keys[i]
            for j in range(STAGE):
                lower, key = order_min(kept[j], key), order_max(kept[j], key)
                kept[j] = lower
            keys[i] = key
        for j in range(STAGE):
            least[stage * STAGE + j] = kept[j]


cdef inline void meet_leaf(
    Norm* norm, const KdTree* tree, Py_ssize_t leaf, int v, Py_ssize_t other, Keys* keys
) noexcept nogil:
    """For one vector of the leaf's rows."""
    cdef Py_ssize_t first = other * PANEL, n_others = tree.counts[0] - first
    cdef vec limit = keys.limits[v], key
    cdef vec[PANEL + 1] passed
    cdef vec[LANES] gaps
    cdef int n_passed = 0, part, i
    for part in range(PANEL_VECS):
        gaps_across(
            norm, panel_of(tree, leaf) + v * LANES, panel_of(tree, other) + part * LANES,
            tree.width, gaps,
        )
        for i in range(LANES):
            key = as_vec(
                as_bits(gaps[i]) & splat_bits(~keys.place_bits)
                | splat_bits(first + part * LANES + i)
            )
            passed[n_passed] = with_lane(key, i, INFINITY) if other == leaf and part == v else key
            n_passed += (less_mask(key, limit) != 0) & (part * LANES + i < n_others)
    if n_passed:
        sink_all(keys.least[v], ceil_div(keys.k + 1, STAGE), passed, n_passed)
        keys.limits[v] = if_less(  # a row with a twin gives up, or it would visit every copy
            clearly_above(keys, splat(0)), keys.least[v][0],
            clearly_above(keys, keys.least[v][keys.k - 1]), splat(0),
        )


cdef inline void find_keys(
    Norm* norm, const Index* index, Py_ssize_t leaf, Keys* keys
) noexcept nogil:
    cdef const KdTree* tree = &index.tree
    cdef Within within = Within(index.tags, -INFINITY, INFINITY)
    cdef uint64_t rows = (1ULL << PANEL) - 1
    cdef Py_ssize_t entry = leaf
    cdef Walk walk
    cdef Box box
    cdef int v
    walk_from(tree, leaf, rows, &box, &walk)
    while True:
        if rows and walk.level > 1:
            enter(norm, &within, &walk, entry)
        elif rows:
            for v in range(PANEL_VECS):
                if rows >> (v * LANES) & first_lanes(LANES):
                    meet_leaf(norm, tree, leaf, v, entry, keys)
            within.limit = largest_of(<real*>keys.limits)
        entry = next_entry(norm, &within, &walk) if within.limit > 0 else -1
        if entry < 0:
            return
        rows = rows_near_box(norm, tree, leaf, walk.level, entry, <real*>keys.limits)


cdef inline uint64_t clear_rows(const Keys* keys) noexcept nogil:
    cdef uint64_t rows = 0
    cdef unsigned are_clear
    cdef Py_ssize_t i
    cdef int v
    for v in range(PANEL_VECS):
        are_clear = less_mask(clearly_above(keys, splat(0)), keys.least[v][0])
        for i in range(keys.k):
            are_clear &= less_mask(clearly_above(keys, keys.least[v][i]), keys.least[v][i + 1])
        rows |= <uint64_t>are_clear << (v * LANES)
    return rows


cdef inline void write_lists(
    Norm* norm, const Index* index, Py_ssize_t leaf, uint64_t rows, Keys* keys, Neighbors lists
) noexcept nogil:
    """The keys give way to their distances, with all digits."""
    cdef const KdTree* tree = &index.tree
    cdef Py_ssize_t k = lists.k, first, place, column, i
    cdef const real* own
    cdef const real* other
    cdef real* lane_keys
    cdef vec gap
    cdef int lane
    for lane in range(PANEL):
        lane_keys = <real*>keys.least[lane // LANES] + lane % LANES
        own, first = panel_of(tree, leaf) + lane, tree.order[leaf * PANEL + lane] * k
        for i in range(k if rows >> lane & 1 else 0):
            place = (<word*>lane_keys)[i * LANES] & keys.place_bits
            other, gap = cells_of(tree, place), splat(0)
            for column in range(tree.width):
                gap = combine(
                    norm, gap, splat(own[column * PANEL]), splat(other[column * PANEL]), column
                )
            lists.indices[first + i], lane_keys[i * LANES] = tree.order[place], first_lane(gap)
    for lane in range(PANEL_VECS):
        metrics.finish_sums(&index.source.metric, keys.least[lane], <int>k)
    for lane in range(PANEL):
        lane_keys = <real*>keys.least[lane // LANES] + lane % LANES
        first = tree.order[leaf * PANEL + lane] * k
        for i in range(k if rows >> lane & 1 else 0):
            lists.distances[first + i] = lane_keys[i * LANES]


cdef inline uint64_t search_leaf(
    Norm* norm, const Index* index, Py_ssize_t leaf, Neighbors lists
) noexcept nogil:
    """For a full leaf. Return the rows whose lists it has written."""
    cdef Keys keys
    cdef uint64_t rows
    cdef Py_ssize_t i
    cdef int v
    keys.k, keys.place_bits = lists.k, 255
    while keys.place_bits < <word>index.tree.counts[0]:
        keys.place_bits = 2 * keys.place_bits + 1
    keys.margin = <real>(1 + 1e-15 * keys.place_bits)
    for v in range(PANEL_VECS):
        keys.limits[v] = splat(INFINITY)
        for i in range(ceil_div(lists.k + 1, STAGE) * STAGE):
            keys.least[v][i] = splat(INFINITY)
    find_keys(norm, index, leaf, &keys)
    rows = clear_rows(&keys)
    write_lists(norm, index, leaf, rows, &keys, lists)
    return rows
