from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t

from clusterx._kernels.runtime cimport Arena, allocate
from clusterx._kernels.tile cimport PANEL, largest_of, least_of, pack_panel
from clusterx._kernels.vector cimport ceil_div, real, round_up


cdef enum:
    MAX_LEVELS = 32

ctypedef struct KdTree:
    Py_ssize_t width
    int top  # the level that is one group
    Py_ssize_t counts[MAX_LEVELS]  # of entries, by level
    Py_ssize_t starts[MAX_LEVELS + 1]  # of each level among all entries, in whole groups
    int32_t* order  # the point in each place
    real* panels  # NaN where there is no point
    real* boxes  # by group and column: the low ends, then the high ends


cdef inline void shape_tree(KdTree* tree, Py_ssize_t n) noexcept nogil:
    tree.top, tree.counts[0], tree.starts[0] = 0, n, 0
    tree.starts[1] = round_up(n, PANEL)
    while n > PANEL:
        n = ceil_div(n, PANEL)
        tree.top += 1
        tree.counts[tree.top] = n
        tree.starts[tree.top + 1] = tree.starts[tree.top] + round_up(n, PANEL)


cdef inline Py_ssize_t count_entries(const KdTree* tree) noexcept nogil:
    return tree.starts[tree.top + 1]


cdef inline void allocate_tree(
    KdTree* tree, Py_ssize_t n, Py_ssize_t width, Arena* arena
) noexcept nogil:
    """It can later be shaped for fewer points."""
    shape_tree(tree, n)
    tree.width = width
    tree.order = <int32_t*>allocate(arena, n, sizeof(int32_t))
    tree.panels = <real*>allocate(arena, tree.starts[1], width * sizeof(real))
    tree.boxes = <real*>allocate(
        arena, count_entries(tree) - tree.starts[1], 2 * width * sizeof(real)
    )


cdef inline real* panel_of(const KdTree* tree, Py_ssize_t leaf) noexcept nogil:
    return tree.panels + leaf * PANEL * tree.width


cdef inline real* boxes_of(const KdTree* tree, int level, Py_ssize_t group) noexcept nogil:
    return tree.boxes + (tree.starts[level] - tree.starts[1] + group * PANEL) * 2 * tree.width


cdef inline real* cells_of(const KdTree* tree, size_t place) noexcept nogil:
    """A point's cells, PANEL apart."""
    return panel_of(tree, place // PANEL) + place % PANEL


cdef inline void read_point(const KdTree* tree, Py_ssize_t place, real* point) noexcept nogil:
    cdef const real* cells = cells_of(tree, place)
    cdef Py_ssize_t column
    for column in range(tree.width):
        point[column] = cells[column * PANEL]


cdef inline bint are_equal(const KdTree* tree, size_t place, size_t other) noexcept nogil:
    cdef const real* cells = cells_of(tree, place)
    cdef const real* others = cells_of(tree, other)
    cdef Py_ssize_t column
    for column in range(tree.width):
        if cells[column * PANEL] != others[column * PANEL]:
            return False
    return True


cdef inline void erase_point(KdTree* tree, Py_ssize_t place) noexcept nogil:
    cdef real* cells = cells_of(tree, place)
    cdef Py_ssize_t column
    for column in range(tree.width):
        cells[column * PANEL] = NAN


cdef inline void pack_leaf(KdTree* tree, const real* points, Py_ssize_t leaf) noexcept nogil:
    cdef Py_ssize_t n = tree.counts[0], place
    cdef const real* rows[PANEL]
    for place in range(PANEL):
        rows[place] = points + tree.order[min(leaf * PANEL + place, n - 1)] * tree.width
    pack_panel(rows, tree.width, panel_of(tree, leaf))
    for place in range(n, (leaf + 1) * PANEL):
        erase_point(tree, place)


cdef inline void fold_tags(const KdTree* tree, real* tags, bint takes_largest) noexcept nogil:
    """From the points' tags: each box gets the least inside it, or the largest."""
    cdef const real* inside
    cdef Py_ssize_t entry
    cdef int level
    for level in range(tree.top + 1):
        for entry in range(tree.counts[level] if level > 0 else 0):
            inside = tags + tree.starts[level - 1] + entry * PANEL
            tags[tree.starts[level] + entry] = (
                largest_of(inside) if takes_largest else least_of(inside)
            )
        for entry in range(tree.starts[level] + tree.counts[level], tree.starts[level + 1]):
            tags[entry] = NAN


cdef inline bint fit_box(KdTree* tree, int level, size_t entry) noexcept nogil:
    """Return whether it changed. A box without points is infinitely far from everything."""
    cdef real* box = boxes_of(tree, level, entry // PANEL) + entry % PANEL
    cdef const real* lows = panel_of(tree, entry)
    cdef Py_ssize_t pitch = PANEL, column
    cdef real low = INFINITY, high = -INFINITY
    cdef bint has_changed = False
    if level > 1:
        lows, pitch = boxes_of(tree, level - 1, entry), 2 * PANEL
    for column in range(tree.width):
        if <Py_ssize_t>entry < tree.counts[level]:
            low = least_of(lows + column * pitch)
            high = largest_of(lows + (column + 1) * pitch - PANEL)
        has_changed |= (low != box[0]) | (high != box[PANEL])
        box[0], box[PANEL] = low, high
        box += 2 * PANEL
    return has_changed
