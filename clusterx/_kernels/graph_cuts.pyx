"""Subgraphs and their cuts. A graph is offsets, targets and whole weights, in compressed rows."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memset
from numpy cimport NPY_INT64, PyArray_DATA, import_array, ndarray

from clusterx._kernels.plain cimport new_array
from clusterx._kernels.runtime cimport Arena, allocate, release


cdef enum:
    MOST_TRIED = 16  # nodes, all of whose cuts are tried in less time than METIS takes

most_tried = MOST_TRIED

import_array()


cdef inline int64_t* entries(array) noexcept:
    return <int64_t*>PyArray_DATA(<ndarray>array)


cdef class Graph:
    cdef const int64_t[::1] offsets, targets, weights
    cdef int64_t[::1] places  # -1, but while a subgraph is taken

    def __init__(self, offsets, targets, weights):
        self.offsets, self.targets, self.weights = offsets, targets, weights
        self.places = new_array(len(offsets) - 1, -1, NPY_INT64)
        self.places[:] = -1

    def among(self, const int64_t[::1] nodes):
        """The arrays of the subgraph, whose nodes are numbered in the order given."""
        cdef Py_ssize_t n = nodes.shape[0], n_edges = 0, i, edge
        cdef int64_t place
        for i in range(n):
            n_edges += self.offsets[nodes[i] + 1] - self.offsets[nodes[i]]
        arrays = [new_array(length + 1, -1, NPY_INT64) for length in (n, n_edges, n_edges)]
        cdef int64_t* offsets = entries(arrays[0])
        cdef int64_t* targets = entries(arrays[1])
        cdef int64_t* weights = entries(arrays[2])
        with nogil:
            for i in range(n):
                self.places[nodes[i]] = i
            offsets[0] = n_edges = 0
            for i in range(n):
                for edge in range(self.offsets[nodes[i]], self.offsets[nodes[i] + 1]):
                    place = self.places[self.targets[edge]]
                    targets[n_edges], weights[n_edges] = place, self.weights[edge]
                    n_edges += place >= 0
                offsets[i + 1] = n_edges
            for i in range(n):
                self.places[nodes[i]] = -1
        return arrays[0], arrays[1][:n_edges], arrays[2][:n_edges]


cdef inline void add_doubling(int32_t* by_set, Py_ssize_t n_sets, int32_t more) noexcept nogil:
    """From the sums over the sets without a node, those over the sets with it."""
    cdef Py_ssize_t i
    for i in range(n_sets):
        by_set[n_sets + i] = by_set[i] + more


def least_bisection(
    const int64_t[::1] offsets, const int64_t[::1] targets, const int64_t[::1] weights,
    Py_ssize_t most_on_a_side,
):
    """Each node's side, for 2 to `most_tried` nodes. Sets are bits; the last node is in none."""
    cdef Py_ssize_t n = offsets.shape[0] - 1, n_sets = 1 << (n - 1), best = 0, node, edge, i
    cdef ndarray sides = new_array(n, -1, NPY_INT64)
    cdef Arena arena = Arena(NULL, False)
    cdef int32_t* cuts = <int32_t*>allocate(&arena, 2 * n_sets, sizeof(int32_t))
    cdef int32_t[MOST_TRIED] line
    cdef int32_t* changes  # of a set's cut, if the node joins it
    cdef int32_t* sizes
    cdef int32_t least = INT32_MAX, most = <int32_t>most_on_a_side, fewest = <int32_t>(n - most)
    if arena.failed:
        raise MemoryError
    with nogil:
        changes = sizes = cuts + n_sets
        cuts[0] = 0
        for node in range(n - 1):
            memset(line, 0, sizeof(line))
            changes[0] = 0
            for edge in range(offsets[node], offsets[node + 1]):
                line[targets[edge]] = <int32_t>weights[edge]
                changes[0] += <int32_t>weights[edge]
            for i in range(node):
                add_doubling(changes, 1 << i, -2 * line[i])
            for i in range(1 << node):
                cuts[(1 << node) + i] = cuts[i] + changes[i]
        sizes[0] = 0
        for node in range(n - 1):
            add_doubling(sizes, 1 << node, 1)
        for i in range(n_sets):
            cuts[i] = cuts[i] if (sizes[i] >= fewest) & (sizes[i] <= most) else INT32_MAX
            least = min(least, cuts[i])
        while cuts[best] != least:
            best += 1
    release(&arena)
    for node in range(n):
        entries(sides)[node] = best >> node & 1
    return sides


def crossing(
    const int64_t[::1] offsets, const int64_t[::1] targets, const int64_t[::1] weights,
    const int64_t[::1] sides,
):
    """The weight and the number of the edges between sides."""
    cdef int64_t weight = 0, n_edges = 0, crosses
    cdef Py_ssize_t node, edge
    with nogil:
        for node in range(sides.shape[0]):
            for edge in range(offsets[node], offsets[node + 1]):
                crosses = sides[node] < sides[targets[edge]]
                weight, n_edges = weight + crosses * weights[edge], n_edges + crosses
    return weight, n_edges
