"""Passes over a linkage matrix. Nodes are the n leaves, then the merges; nothing recurses."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.pairs cimport Pairs, Span, wrap_pairs


ctypedef struct Merge:  # a row of the matrix
    double left
    double right
    double height
    double size


cdef const Merge* merges_of(const double[:, ::1] matrix) noexcept:
    if matrix.shape[0] == 0:
        return NULL
    return <const Merge*>&matrix[0, 0]


cdef inline int32_t size_of(const Merge* merges, Py_ssize_t n, double node) noexcept nogil:
    return 1 if node < n else <int32_t>merges[<Py_ssize_t>node - n].size


def first_fault(const double[:, ::1] matrix, char[::1] is_used):
    """The first row and column that no hierarchy has, or None. `is_used` is zeros, by node."""
    cdef const Merge* merges = merges_of(matrix)
    cdef Py_ssize_t n = matrix.shape[0] + 1, i
    cdef double node, size
    cdef int side
    for i in range(n - 1):
        for side in range(2):
            node = matrix[i, side]
            if not 0 <= node < n + i or node != <Py_ssize_t>node or is_used[<Py_ssize_t>node]:
                return i, side
            is_used[<Py_ssize_t>node] = True
        if not 0 <= merges[i].height < INFINITY:
            return i, 2
        size = size_of(merges, n, merges[i].left) + size_of(merges, n, merges[i].right)
        if merges[i].size != size:
            return i, 3
    return None


def place_nodes(const double[:, ::1] matrix, int32_t[::1] starts):
    """Where each node's leaves start in the order of the dendrogram."""
    cdef const Merge* merges = merges_of(matrix)
    cdef Py_ssize_t n = matrix.shape[0] + 1, i
    with nogil:
        starts[2 * n - 2] = 0
        for i in range(n - 2, -1, -1):
            starts[<Py_ssize_t>merges[i].left] = starts[n + i]
            starts[<Py_ssize_t>merges[i].right] = starts[n + i] + size_of(merges, n, merges[i].left)


def fold_largest(const double[:, ::1] matrix, double[::1] values):
    """Raise each merge's value to the largest below it. `values` is by node."""
    cdef const Merge* merges = merges_of(matrix)
    cdef Py_ssize_t n = matrix.shape[0] + 1, i
    with nogil:
        for i in range(n - 1):
            values[n + i] = max(
                values[n + i], values[<Py_ssize_t>merges[i].left],
                values[<Py_ssize_t>merges[i].right],
            )


def label_leaves(
    const double[:, ::1] matrix, const char[::1] is_applied, int32_t[::1] tops, int32_t[::1] labels
):
    """Clusters are numbered by their first rows. `tops` is scratch, by node.

    Every merge below an applied one must be applied too.
    """
    cdef const Merge* merges = merges_of(matrix)
    cdef Py_ssize_t n = matrix.shape[0] + 1, i, left, right
    cdef int32_t n_labels = 0, top
    with nogil:
        tops[2 * n - 2] = <int32_t>(2 * n - 2)
        for i in range(n - 2, -1, -1):
            left, right = <Py_ssize_t>merges[i].left, <Py_ssize_t>merges[i].right
            tops[left] = tops[n + i] if is_applied[i] else <int32_t>left
            tops[right] = tops[n + i] if is_applied[i] else <int32_t>right
        for i in range(n):  # a top's own place then takes its label, inverted
            top = tops[i]
            if tops[top] >= 0:
                tops[top] = ~n_labels
                n_labels += 1
            labels[i] = ~tops[top]


cdef inline bint is_level(
    const Merge* merges, Py_ssize_t n, Py_ssize_t i, double child
) noexcept nogil:
    return child >= n and merges[<Py_ssize_t>child - n].height == merges[i].height


def condense(
    const double[:, ::1] matrix, Py_ssize_t least_size, int32_t[::1] owners, double[::1] heights,
    int32_t[::1] parents, double[::1] births, int32_t[::1] sizes,
):
    """The clusters of `least_size` rows or more, where merges of equal height are one.

    By node: the last cluster that holds it, and the height at which it leaves that. By cluster,
    the root first: its parent, the height of its birth, and its rows. Return how many there are.
    """
    cdef const Merge* merges = merges_of(matrix)
    cdef Py_ssize_t n = matrix.shape[0] + 1, n_clusters = 1, i, node
    cdef bint splits
    cdef int side
    with nogil:
        for i in range(n - 1):  # for now, minus the large parts that a merge's level joins
            heights[n + i] = 0
            for side in range(2):
                node = <Py_ssize_t>matrix[i, side]
                if is_level(merges, n, i, node):
                    heights[n + i] += heights[node]
                else:
                    heights[n + i] -= size_of(merges, n, node) >= least_size
        owners[2 * n - 2], parents[0], births[0], sizes[0] = 0, 0, INFINITY, <int32_t>n
        if n > 1:
            heights[2 * n - 2] -= 0.5  # below 0, a node is still in its cluster
        for i in range(n - 2, -1, -1):
            splits = heights[n + i] <= -2
            for side in range(2):
                node = <Py_ssize_t>matrix[i, side]
                owners[node] = owners[n + i]
                if heights[n + i] >= 0 or is_level(merges, n, i, node):
                    heights[node] = heights[n + i]
                elif size_of(merges, n, node) < least_size:
                    heights[node] = merges[i].height
                else:
                    heights[node] -= 0.5
                    if splits:
                        parents[n_clusters], births[n_clusters] = owners[node], merges[i].height
                        sizes[n_clusters] = size_of(merges, n, node)
                        owners[node] = <int32_t>n_clusters
                        n_clusters += 1
    return n_clusters


ctypedef struct Source:
    Pairs pairs
    const Merge* merges
    const int32_t* starts
    const int32_t* parents


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    """In the dendrogram's order, each ancestor's height covers one run of leaves."""
    cdef const Source* source = <const Source*>context
    cdef const int32_t* starts = source.starts
    cdef Py_ssize_t n = source.pairs.n_rows, i, node, sibling, first, place
    cdef double* by_place = <double*>scratch
    cdef double* line
    cdef Merge merge
    for i in range(n_rows):
        node, line = rows[i], <double*>out[i] - columns.start
        by_place[starts[node]] = 0
        while node < 2 * n - 2:
            merge = source.merges[source.parents[node] - n]
            sibling = <Py_ssize_t>(merge.left + merge.right) - node
            first = starts[sibling]
            for place in range(first, first + size_of(source.merges, n, sibling)):
                by_place[place] = merge.height
            node = source.parents[node]
        for place in range(columns.start, columns.end):
            line[place] = by_place[starts[place]]


cdef class TreePairs:
    """The height at which each two leaves first share a cluster."""

    cdef Source source
    cdef object arrays

    def __init__(
        self, const double[:, ::1] matrix, const int32_t[::1] starts, const int32_t[::1] parents
    ):
        cdef Py_ssize_t n = matrix.shape[0] + 1
        self.arrays = matrix, starts, parents
        self.source = Source(
            Pairs(
                fill=fill,
                pick=NULL,
                n_rows=n,
                n_columns=n,
                itemsize=sizeof(double),
                column_step=1,
                tile_columns=n,
                scratch_bytes=n * sizeof(double),
                pair_cost=8,
                square=NULL,
                square_pitch=0,
            ),
            merges_of(matrix), &starts[0], &parents[0],
        )

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
