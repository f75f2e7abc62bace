"""Single linkage: the Python entry point. The design is in spanning/__init__.pxd."""

from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.runtime cimport Arena, Call, Team, allocate, release
from clusterx._kernels.spanning cimport by_tree
from clusterx._kernels.spanning.by_tiles cimport span_by_tiles
from clusterx._kernels.spanning.by_tree cimport Gap, span_by_tree


cdef dict GAPS = {
    "squares": by_tree.SQUARED,
    "gaps": by_tree.ABSOLUTE,
    "largest_gap": by_tree.LARGEST,
}


cdef class SingleCall(Call):
    """Among two rows or more: by a source of finite float64 distances if `gap` is None.

    Otherwise by points of up to 32 columns, whose heights are sums of gaps, without a root.
    """

    cdef Pairs* pairs
    cdef const double[:, ::1] points
    cdef Gap gap
    cdef double[:, ::1] matrix
    cdef object source

    def __init__(self, source, gap, matrix):
        self.source, self.matrix = source, matrix
        if gap is None:
            self.pairs = pairs_of(source)
        else:
            self.points, self.gap = source, GAPS[gap]

    cdef bint run(self, Team* team) noexcept nogil:
        cdef Py_ssize_t n = self.matrix.shape[0] + 1
        cdef Arena arena = Arena(NULL, False)
        cdef Edge* edges = <Edge*>allocate(&arena, n, sizeof(Edge))
        cdef bint has_memory = not arena.failed
        if has_memory and self.pairs != NULL:
            has_memory = span_by_tiles(self.pairs, team, edges)
        elif has_memory:
            has_memory = span_by_tree(
                &self.points[0, 0], n, self.points.shape[1], self.gap, team, edges
            )
        if has_memory and not team.signals.stopped:
            has_memory = write_hierarchy(edges, n, True, team, &self.matrix[0, 0])
        release(&arena)
        return has_memory
