"""Linkage by rows on demand: the Python entry point. The design is in merging/__init__.pxd."""

from clusterx._kernels.edges cimport Edge, write_hierarchy
from clusterx._kernels.merging.clusters cimport Clusters, is_reducible, method_named
from clusterx._kernels.merging.orders cimport merge_all
from clusterx._kernels.merging.row_state cimport Rows
from clusterx._kernels.merging.rows cimport open_rows
from clusterx._kernels.pairs cimport pairs_of
from clusterx._kernels.runtime cimport Arena, Monitor, allocate, release


cdef bint link_rows(
    Rows* rows, const double* weights, Py_ssize_t most_held, double* matrix
) noexcept nogil:
    """Return False if memory ran out."""
    cdef Clusters* clusters = &rows.clusters
    clusters.arena = Arena(NULL, False)
    clusters.edges = <Edge*>allocate(&clusters.arena, clusters.n, sizeof(Edge))
    open_rows(rows, weights, most_held)
    if merge_all(clusters):
        clusters.arena.failed = not write_hierarchy(
            clusters.edges, clusters.n, is_reducible(clusters.method), clusters.team, matrix
        )
    release(&clusters.arena)
    return not clusters.arena.failed


def link(
    source, const double[::1] weights, str method, double unit, Py_ssize_t most_held,
    double[:, ::1] matrix, Monitor monitor,
):
    """For finite float64 distances among two rows or more. Heights come out times `unit`."""
    cdef const double* weight_values = NULL
    cdef Rows rows
    cdef bint succeeded
    if weights is not None:
        weight_values = &weights[0]
    rows.pairs, rows.unit = pairs_of(source), unit
    rows.clusters.method, rows.clusters.team = method_named(method), &monitor.team
    rows.clusters.n = rows.pairs.n_rows
    with nogil:
        succeeded = link_rows(&rows, weight_values, most_held, &matrix[0, 0])
    monitor.raise_if_stopped()
    if not succeeded:
        raise MemoryError
