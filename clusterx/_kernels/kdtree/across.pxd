# For a search by a whole leaf, whose rows lie across the lanes and share one walk.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from clusterx._kernels.kdtree.layout cimport KdTree, boxes_of, panel_of
from clusterx._kernels.kdtree.walk cimport MOST_TREE_COLUMNS, Norm, Walk, start_walk
from clusterx._kernels.tile cimport PANEL, PANEL_VECS, combine
from clusterx._kernels.vector cimport (
    LANES, less_mask, load, lowest_bit, real, splat, vec, vmax, vmin,
)


ctypedef struct Box:
    real lows[MOST_TREE_COLUMNS]
    real highs[MOST_TREE_COLUMNS]


cdef inline void walk_from(
    const KdTree* tree, Py_ssize_t leaf, uint64_t rows, Box* box, Walk* walk
) noexcept nogil:
    """From the box around some rows of a leaf."""
    cdef const real* cells
    cdef Py_ssize_t column
    for column in range(tree.width):
        box.lows[column], box.highs[column] = INFINITY, -INFINITY
    while rows:
        cells, rows = panel_of(tree, leaf) + lowest_bit(rows), rows & (rows - 1)
        for column in range(tree.width):
            box.lows[column] = min(box.lows[column], cells[column * PANEL])
            box.highs[column] = max(box.highs[column], cells[column * PANEL])
    start_walk(walk, tree, box.lows, leaf)
    walk.point_highs = box.highs


cdef inline uint64_t rows_near_box(
    Norm* norm, const KdTree* tree, Py_ssize_t leaf, int level, size_t entry, const real* limits
) noexcept nogil:
    """Those of a leaf whose gaps to an entry's box are under their limits."""
    cdef const real* cells = panel_of(tree, leaf)
    cdef const real* box = boxes_of(tree, level, entry // PANEL) + entry % PANEL
    cdef vec[PANEL_VECS] gaps
    cdef Py_ssize_t column
    cdef uint64_t near = 0
    cdef vec x
    cdef int v
    for v in range(PANEL_VECS):
        gaps[v] = splat(0)
    for column in range(tree.width):
        for v in range(PANEL_VECS):
            x = load(cells + column * PANEL + v * LANES)
            gaps[v] = combine(
                norm, gaps[v], x, vmax(splat(box[0]), vmin(splat(box[PANEL]), x)), column
            )
        box += 2 * PANEL
    for v in range(PANEL_VECS):
        near |= <uint64_t>less_mask(gaps[v], load(limits + v * LANES)) << (v * LANES)
    return near


cdef inline void gaps_across(
    Norm* norm, const real* cells, const real* others, Py_ssize_t width, vec* gaps
) noexcept nogil:
    """From a vector of rows to each of LANES others. Both point into panels."""
    cdef Py_ssize_t column
    cdef int i
    for i in range(LANES):
        gaps[i] = splat(0)
    for column in range(width):
        for i in range(LANES):
            gaps[i] = combine(
                norm, gaps[i], load(cells + column * PANEL), splat(others[column * PANEL + i]),
                column,
            )
