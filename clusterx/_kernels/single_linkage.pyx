"""Single linkage: the Python entry points. The design is in spanning/__init__.pxd."""

from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.pairs cimport Pairs, pairs_of
from clusterx._kernels.runtime cimport Arena, Monitor, Team, allocate, release
from clusterx._kernels.spanning cimport by_tree
from clusterx._kernels.spanning.by_tiles cimport span_by_tiles
from clusterx._kernels.spanning.by_tree cimport Gap, span_by_tree


cdef dict GAPS = {
    "squares": by_tree.SQUARED,
    "gaps": by_tree.ABSOLUTE,
    "largest_gap": by_tree.LARGEST,
}

ctypedef struct Items:  # a source of tiles, or if that is NULL, points
    Py_ssize_t n
    Pairs* pairs
    const double* points
    Py_ssize_t width
    Gap gap


cdef bint link_items(const Items* items, Team* team, double* matrix) noexcept nogil:
    """Return False if memory ran out."""
    cdef Arena arena = Arena(NULL, False)
    cdef Edge* edges = <Edge*>allocate(&arena, items.n, sizeof(Edge))
    cdef bint succeeded = not arena.failed
    if succeeded and items.pairs != NULL:
        succeeded = span_by_tiles(items.pairs, team, edges)
    elif succeeded:
        succeeded = span_by_tree(items.points, items.n, items.width, items.gap, team, edges)
    if succeeded and not team.signals.stopped:
        succeeded = write_hierarchy(edges, items.n, True, team, matrix)
    release(&arena)
    return succeeded


cdef int link(Items items, double[:, ::1] matrix, Monitor monitor) except -1:
    cdef bint succeeded
    with nogil:
        succeeded = link_items(&items, &monitor.team, &matrix[0, 0])
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
    return 0


def link_pairs(source, double[:, ::1] matrix, Monitor monitor):
    """For finite float64 distances among two rows or more."""
    link(Items(matrix.shape[0] + 1, pairs_of(source), NULL, 0, by_tree.SQUARED), matrix, monitor)


def link_points(const double[:, ::1] points, str gap, double[:, ::1] matrix, Monitor monitor):
    """For two rows or more, of up to 32 columns. Heights are sums of gaps, without a root."""
    link(Items(points.shape[0], NULL, &points[0, 0], points.shape[1], GAPS[gap]), matrix, monitor)
