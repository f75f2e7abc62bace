from libc.stdint cimport int32_t, int64_t, uint64_t

from clusterx._kernels.kdtree.layout cimport KdTree, fit_box, pack_leaf
from clusterx._kernels.runtime cimport Team, Worker, run_tasks
from clusterx._kernels.stream cimport bits_at
from clusterx._kernels.tile cimport PANEL
from clusterx._kernels.vector cimport ceil_div, real, round_up


cdef enum:
    SUBTREE = 4096  # points that one task splits all the way, within its cache
    MOST_SAMPLES = 64

ctypedef struct Build:
    KdTree* tree
    const real* points
    uint64_t* keys  # a point's number, under 32 bits that order it along the column in hand
    Py_ssize_t span


cdef inline const real* point_of(const Build* build, uint64_t key) noexcept nogil:
    return build.points + <int32_t>key * build.tree.width


cdef inline Py_ssize_t widest_column(
    const Build* build, const uint64_t* keys, Py_ssize_t n, double* middle
) noexcept nogil:
    """From a sample. `middle` gets a typical value in that column."""
    cdef Py_ssize_t n_samples = min(8 + n // 8, n, <Py_ssize_t>MOST_SAMPLES), column, i
    cdef Py_ssize_t step = n // n_samples, widest = 0
    cdef const real* samples[MOST_SAMPLES]
    cdef real low, high, widest_range = -1
    for i in range(n_samples):
        samples[i] = point_of(build, keys[i * step])
    for column in range(build.tree.width):
        low = high = samples[0][column]
        for i in range(1, n_samples):
            low, high = min(low, samples[i][column]), max(high, samples[i][column])
        widest = column if high - low > widest_range else widest
        widest_range = max(widest_range, high - low)
    low, high = samples[0][widest], samples[n_samples - 1][widest]
    middle[0] = max(min(low, high), min(max(low, high), samples[n_samples // 2][widest]))
    return widest


cdef inline void select(uint64_t* keys, Py_ssize_t n, Py_ssize_t n_least) noexcept nogil:
    """Move the least of some distinct keys to the front, by Hoare's method without branches."""
    cdef uint64_t first, second, pivot, key, draw
    cdef Py_ssize_t third, n_below, i
    while 0 < n_least < n:
        draw, third = bits_at(n, n_least), n // 3
        first = keys[(draw & 0xffffff) * third >> 24]
        second = keys[n - 1 - ((draw >> 40) * third >> 24)]
        pivot = max(first, second)
        if n > 2:
            pivot = max(min(first, second), min(pivot, keys[n // 2]))
        n_below = 0
        for i in range(n):
            key = keys[i]
            keys[i] = keys[n_below]
            keys[n_below] = key
            n_below += key < pivot
        if n_below > n_least:
            n = n_below
        else:
            keys, n, n_least = keys + n_below, n - n_below, n_least - n_below


cdef inline void split(const Build* build, Py_ssize_t start, Py_ssize_t span) noexcept nogil:
    cdef Py_ssize_t n = min(span, build.tree.counts[0] - start), width = build.tree.width, i
    cdef uint64_t* keys = build.keys + start
    cdef const real* cells
    cdef double middle, offset
    cdef int64_t bits
    if n <= span // 2:
        return
    cells = build.points + widest_column(build, keys, n, &middle)
    for i in range(n):
        offset = cells[<int32_t>keys[i] * width] - middle
        bits = (<int64_t*>&offset)[0]
        keys[i] = (<uint64_t>bits ^ ((bits >> 63) | 1ULL << 63)) >> 32 << 32 | <int32_t>keys[i]
    select(keys, n, span // 2)


cdef inline void split_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Build* build = <Build*>context
    split(build, index * build.span, build.span)


cdef inline void subtree_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef Build* build = <Build*>context
    cdef KdTree* tree = build.tree
    cdef Py_ssize_t start = index * SUBTREE, end = min(start + SUBTREE, tree.counts[0])
    cdef Py_ssize_t span = SUBTREE, i
    while span > PANEL:
        for i in range(ceil_div(end - start, span)):
            split(build, start + i * span, span)
        span //= 2
    for i in range(start, end):
        tree.order[i] = <int32_t>build.keys[i]
    for i in range(start // PANEL, ceil_div(end, PANEL)):
        pack_leaf(tree, build.points, i)
        if tree.top > 0:
            fit_box(tree, 1, i)


cdef inline void build_tree(
    KdTree* tree, const real* points, uint64_t* scratch, Team* team
) noexcept nogil:
    """Fill a tree that has its shape. `scratch` has a place for each point."""
    cdef Build build = Build(tree, points, scratch, SUBTREE)
    cdef Py_ssize_t n = tree.counts[0], i
    cdef int level
    for i in range(n):
        scratch[i] = i
    while build.span < n:
        build.span *= 2
    while build.span > SUBTREE:
        run_tasks(team, split_task, &build, ceil_div(n, build.span))
        build.span //= 2
    run_tasks(team, subtree_task, &build, ceil_div(n, SUBTREE))
    for level in range(1, tree.top + 1):
        for i in range(tree.counts[1] if level == 1 else 0, round_up(tree.counts[level], PANEL)):
            fit_box(tree, level, i)
