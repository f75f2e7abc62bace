"""Spanning trees: the Python entry points. The design is in spanning/__init__.pxd."""

from clusterx._kernels.arrays cimport address_of
from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.entries cimport Dense, offered
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.runtime cimport Arena, Call, Monitor, Team, allocate, release
from clusterx._kernels.spanning cimport by_tree
from clusterx._kernels.spanning.by_tiles cimport order_by_prim, span_by_tiles
from clusterx._kernels.spanning.by_tree cimport Gap, span_by_tree
from clusterx._kernels.spanning.in_cache cimport span_in_cache


cdef dict GAPS = {
    "squares": by_tree.SQUARED,
    "gaps": by_tree.ABSOLUTE,
    "largest_gap": by_tree.LARGEST,
}


cdef bint span(
    Pairs* pairs, bint in_cache, Dense points, int gap, const double* floors, Team* team, void* out,
    bint writes_hierarchy,
) noexcept nogil:
    """By `pairs` unless that is NULL. `points` has their number in any case."""
    cdef Arena arena = Arena(NULL, False)
    cdef Edge* edges = <Edge*>(
        allocate(&arena, points.n, sizeof(Edge)) if writes_hierarchy else out
    )
    cdef bint has_memory = not arena.failed
    if has_memory and in_cache:
        has_memory = span_in_cache(pairs, team, edges)
    elif has_memory and pairs != NULL:
        has_memory = span_by_tiles(pairs, team, edges)
    elif has_memory:
        has_memory = span_by_tree(
            <const double*>points.values, points.n, points.width, <Gap>gap, floors, team, edges
        )
    if has_memory and writes_hierarchy and not team.signals.stopped:
        has_memory = write_hierarchy(edges, points.n, True, team, <double*>out)
    release(&arena)
    return has_memory


SPAN = offered(<void*>span)


cdef class SpanCall(Call):
    """Among two rows or more: by a source of finite float64 distances if `gap` is None.

    Otherwise by points of up to 32 columns, whose lengths are sums of gaps, without a root, and at
    least the `floors` of their ends. The edges go to `out`, or if it has 4 columns, the hierarchy.
    """

    cdef Pairs* pairs
    cdef Dense points
    cdef Gap gap
    cdef const double* floors
    cdef void* out
    cdef bint in_cache, writes_hierarchy
    cdef object inputs

    def __init__(self, source, gap, floors, out, bint in_cache=False):
        self.inputs, self.floors = (source, floors, out), <const double*>address_of(floors)
        self.points.n, self.out = len(out) + 1, <void*>address_of(out)
        self.in_cache, self.writes_hierarchy = in_cache, out.ndim == 2
        if gap is None:
            self.pairs = pairs_of(source)
        else:
            self.points.values, self.points.width = address_of(source), source.shape[1]
            self.gap = GAPS[gap]

    cdef bint run(self, Team* team) noexcept nogil:
        return span(
            self.pairs, self.in_cache, self.points, self.gap, self.floors, team, self.out,
            self.writes_hierarchy,
        )


def hierarchy_of(edges, double[:, ::1] matrix, Monitor monitor):
    """A spanning tree's edges are sorted on the way."""
    cdef Edge* first = <Edge*>address_of(edges)
    cdef bint has_memory
    with nogil:
        has_memory = write_hierarchy(first, matrix.shape[0] + 1, True, &monitor.team, &matrix[0, 0])
    monitor.raise_if_stopped()
    if not has_memory:
        raise MemoryError


def order_rows(source, bint skips_twins, edges, Monitor monitor):
    """The edges by which Prim's method takes in the rows, from row 0."""
    cdef Pairs* pairs = pairs_of(source)
    cdef Edge* first = <Edge*>address_of(edges)
    cdef bint has_memory
    with nogil:
        has_memory = order_by_prim(pairs, skips_twins, &monitor.team, first)
    monitor.raise_if_stopped()
    if not has_memory:
        raise MemoryError
