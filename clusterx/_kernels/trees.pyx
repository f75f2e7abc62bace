"""Passes over a linkage matrix. Nodes are the n leaves, then the merges; nothing recurses."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from clusterx._kernels.hierarchy cimport Merge, merges_of, size_of
from clusterx._kernels.pairs cimport Pairs, Span, wrap_pairs
from clusterx._kernels.runtime cimport Arena, allocate, release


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


ctypedef struct Source:
    Pairs pairs
    const int32_t* starts
    int32_t* splits  # by place in the dendrogram: the merge that parts it from the next
    double* heights  # by merge


cdef void fill(
    const void* context, const int64_t* rows, Py_ssize_t n_rows, Span columns, void** out,
    void* scratch
) noexcept nogil:
    """Two leaves first meet in the latest of the merges that part the places between them."""
    cdef Source source = (<const Source*>context)[0]
    cdef Py_ssize_t n = source.pairs.n_rows, i, own, place
    cdef int32_t* by_place = <int32_t*>scratch
    cdef double* line
    cdef int32_t latest
    for i in range(n_rows):
        own, line, latest = source.starts[rows[i]], <double*>out[i] - columns.start, 0
        for place in range(own + 1, n):
            latest = max(latest, source.splits[place - 1])
            by_place[place] = latest
        by_place[own], latest = <int32_t>n - 1, 0
        for place in range(own - 1, -1, -1):
            latest = max(latest, source.splits[place])
            by_place[place] = latest
        for place in range(columns.start, columns.end):
            line[place] = source.heights[by_place[source.starts[place]]]


cdef class TreePairs:
    """The height at which each two leaves first share a cluster."""

    cdef Source source
    cdef Arena arena
    cdef object starts

    def __init__(self, const double[:, ::1] matrix, const int32_t[::1] starts):
        cdef const Merge* merges = merges_of(matrix)
        cdef Py_ssize_t n = matrix.shape[0] + 1, i
        self.starts = starts
        self.source = Source(
            Pairs(
                fill=fill,
                pick=NULL,
                n_rows=n,
                n_columns=n,
                itemsize=sizeof(double),
                column_step=1,
                tile_columns=n,
                scratch_bytes=n * sizeof(int32_t),
                pair_cost=8,
                square=NULL,
                square_pitch=0,
                has_fault=False,
            ),
            &starts[0], <int32_t*>allocate(&self.arena, n, sizeof(int32_t)),
            <double*>allocate(&self.arena, n, sizeof(double)),
        )
        if self.arena.failed:
            raise MemoryError
        for i in range(n - 1):
            self.source.splits[starts[<Py_ssize_t>merges[i].right] - 1] = <int32_t>i
            self.source.heights[i] = merges[i].height
        self.source.heights[n - 1] = 0

    def __dealloc__(self):
        release(&self.arena)

    def capsule(self):
        return wrap_pairs(&self.source.pairs)
