"""From HDBSCAN's hierarchy to flat clusters. A density is 1 over a height."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from numpy cimport NPY_FLOAT64, NPY_INT32, import_array

from clusterx._kernels.arrays cimport doubles, int32s
from clusterx._kernels.hierarchy cimport Merge, size_of
from clusterx._kernels.numbering cimport number_by_first_row
from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport Arena, allocate, release


cdef double ROUNDING = 1e-12  # of a stability

ctypedef struct Cluster:  # parents come before their parts, and the root is its own
    int32_t parent
    int32_t size
    double birth  # a height
    double end  # its last height
    double peak  # the least height above 0 in it or below it
    double stability
    double below  # that of the best choice among its parts, or -1 if it has none
    bint is_chosen
    int32_t outermost  # the chosen cluster that it lies in, or -1

ctypedef struct Condensed:
    Py_ssize_t n
    int32_t* owners  # by node: the last cluster that holds it
    double* heights  # and the height at which it leaves that
    Cluster* clusters
    Py_ssize_t count

ctypedef struct Rules:
    bint takes_leaves
    bint allows_root
    double least_height
    double most_size

import_array()


cdef inline bint is_level(
    const Merge* merges, Py_ssize_t n, Py_ssize_t i, Py_ssize_t child
) noexcept nogil:
    return child >= n and merges[child - n].height == merges[i].height


cdef inline Py_ssize_t child_of(const Merge* merge, int side) noexcept nogil:
    return <Py_ssize_t>(merge.right if side else merge.left)


cdef inline int32_t add_cluster(
    Condensed* tree, int32_t parent, Py_ssize_t size, double birth
) noexcept nogil:
    tree.clusters[tree.count] = Cluster(
        parent, <int32_t>size, birth, INFINITY, INFINITY, 0, -1, False, -1
    )
    tree.count += 1
    return <int32_t>tree.count - 1


cdef void condense(Condensed* tree, const Merge* merges, Py_ssize_t least_size) noexcept nogil:
    """The clusters of `least_size` rows or more, where merges of equal height are one."""
    cdef Py_ssize_t n = tree.n, i, node
    cdef int32_t* owners = tree.owners
    cdef double* heights = tree.heights
    cdef bint splits
    cdef int side
    for i in range(n - 1):  # for now, minus the large parts that a merge's level joins
        heights[n + i] = 0
        for side in range(2):
            node = child_of(merges + i, side)
            if is_level(merges, n, i, node):
                heights[n + i] += heights[node]
            else:
                heights[n + i] -= size_of(merges, n, node) >= least_size
    owners[2 * n - 2] = add_cluster(tree, 0, n, INFINITY)
    heights[2 * n - 2] -= 0.5  # below 0, a node is still in its cluster
    for i in range(n - 2, -1, -1):
        splits = heights[n + i] <= -2
        for side in range(2):
            node = child_of(merges + i, side)
            owners[node] = owners[n + i]
            if heights[n + i] >= 0 or is_level(merges, n, i, node):
                heights[node] = heights[n + i]
            elif size_of(merges, n, node) < least_size:
                heights[node] = merges[i].height
            else:
                heights[node] -= 0.5
                if splits:
                    owners[node] = add_cluster(
                        tree, owners[node], size_of(merges, n, node), merges[i].height
                    )


cdef void measure(Condensed* tree, double unit) noexcept nogil:
    cdef Cluster* own
    cdef Cluster* parent
    cdef Py_ssize_t i
    cdef double height
    for i in range(tree.n):
        own, height = tree.clusters + tree.owners[i], tree.heights[i]
        own.stability += unit / height - unit / own.birth
        own.end, own.peak = min(own.end, height), min(own.peak, height if height > 0 else INFINITY)
    for i in range(tree.count - 1, 0, -1):
        own = tree.clusters + i
        parent = tree.clusters + own.parent
        parent.stability += own.size * (unit / own.birth - unit / parent.birth)
        parent.end, parent.peak = min(parent.end, own.birth), min(parent.peak, own.peak)


cdef void mark_outermost(Condensed* tree) noexcept nogil:
    cdef Cluster* own
    cdef Py_ssize_t i
    for i in range(tree.count):
        own = tree.clusters + i
        own.outermost = tree.clusters[own.parent].outermost if i else -1
        if own.outermost < 0 and own.is_chosen:
            own.outermost = <int32_t>i


cdef void choose(Condensed* tree, Rules rules) noexcept nogil:
    cdef Cluster* own
    cdef Cluster* parent
    cdef Py_ssize_t i
    cdef bint fits, wins
    for i in range(tree.count - 1, -1 if rules.allows_root else 0, -1):
        own = tree.clusters + i
        parent, fits = tree.clusters + own.parent, own.size <= rules.most_size
        wins = own.below < 0 or (
            fits and not rules.takes_leaves and own.stability >= own.below * (1 - ROUNDING)
        )
        own.is_chosen = wins and (fits or rules.takes_leaves)
        parent.below = max(parent.below, 0) + (max(own.stability, own.below) if wins else own.below)
    mark_outermost(tree)
    if rules.least_height == 0:
        return
    for i in range(tree.count):
        tree.clusters[i].is_chosen = tree.clusters[i].outermost == i
    for i in range(tree.count - 1, 0, -1):
        own = tree.clusters + i
        if own.is_chosen and own.birth < rules.least_height and (rules.allows_root or own.parent):
            tree.clusters[own.parent].is_chosen = True
    mark_outermost(tree)


cdef void score_rows(
    const Condensed* tree, Rules rules, int32_t* labels, double* probabilities, double* outlying
) noexcept nogil:
    cdef const Cluster* clusters = tree.clusters
    cdef double last = INFINITY, height, end
    cdef Py_ssize_t i
    if clusters.is_chosen:  # every row is in the root, so only those that last to its end count
        last = rules.least_height if rules.least_height else clusters.end
    for i in range(tree.n):
        height = tree.heights[i]
        labels[i], probabilities[i] = clusters[
            tree.owners[i]
        ].outermost if height <= last else -1, 0
        if labels[i] >= 0:
            end = clusters[labels[i]].end
            probabilities[i] = min(end / height, 1) if end > 0 else 1
        outlying[i] = 1 - clusters[tree.owners[i]].peak / height if height > 0 else 0


def select(
    matrix, Py_ssize_t least_size, bint takes_leaves, bint allows_root,
    double least_height, double most_size,
):
    """For two rows or more: labels, their number, probabilities and outlier scores."""
    cdef const Merge* merges = <const Merge*>doubles(matrix)
    cdef Rules rules = Rules(takes_leaves, allows_root, least_height, most_size)
    cdef Py_ssize_t n = len(matrix) + 1, k = 0
    numbers, scores = new_array(n, -1, NPY_INT32), new_array(2, n, NPY_FLOAT64)
    cdef int32_t* labels = int32s(numbers)
    cdef double* probabilities = doubles(scores)
    cdef Arena arena = Arena(NULL, False)
    cdef Condensed tree = Condensed(
        n, <int32_t*>allocate(&arena, 2 * n, sizeof(int32_t)),
        <double*>allocate(&arena, 2 * n, sizeof(double)),
        <Cluster*>allocate(&arena, 2 * (n // least_size + 1), sizeof(Cluster)), 0,
    )
    if not arena.failed:
        with nogil:
            condense(&tree, merges, least_size)
            measure(&tree, merges[n - 2].height if merges[n - 2].height else 1)
            choose(&tree, rules)
            score_rows(&tree, rules, labels, probabilities, probabilities + n)
            k = number_by_first_row(labels, n, tree.owners, tree.count)
    release(&arena)
    if arena.failed:
        raise MemoryError
    return numbers, k, scores[0], scores[1]
