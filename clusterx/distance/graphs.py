"""Distances between the nodes of a graph, and between graphs."""

from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.arguments import one_of
from clusterx._base.cells import FLOAT64, name_cell, row_blocks
from clusterx._base.gate import Table, as_table, column_order
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.sparse import SparseRows
from clusterx._base.types import Array, Bar, Floats, TableLike
from clusterx._kernels import paths
from clusterx.distance._engine import store_pairs
from clusterx.distance._sources import table_pairs

_MEASURES = ("shortest_path", "jaccard")
_ALTERNATIVE = "Use a part of the graph, or float32 lengths."
_EDGE_COST = 20  # in multiply-adds


def graph_distances(
    adjacency: TableLike,
    measure: str = "shortest_path",
    *,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Floats:
    """The distance from each node of a graph to each other one.

    Parameters
    ----------
    adjacency : table or sparse matrix of shape (n, n)
        Entry (i, j) is the length of the edge from i to j, or 0 if there is none. A symmetric
        matrix is an undirected graph.
    measure : {"shortest_path", "jaccard"}
        The length of the shortest path, which is infinite if there is none; or the Jaccard
        distance between two nodes' sets of neighbours.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the nodes done.

    Returns
    -------
    ndarray of shape (n, n)

    Examples
    --------
    >>> cx.graph_distances([[0, 1, 0], [1, 0, 2], [0, 2, 0]])
    array([[0., 1., 3.],
           [1., 0., 2.],
           [3., 2., 0.]])
    """
    job = Job(n_threads, progress)
    one_of(measure, "measure", _MEASURES)
    table = _as_adjacency(adjacency, "adjacency", job)
    out = result_array((table.n_rows, table.n_rows), table.dtype, _ALTERNATIVE)
    with job.showing("graph_distances", "nodes", table.n_rows):
        if measure == "shortest_path":
            _shortest_paths(table, out, job)
        elif table.is_sparse:
            _sparse_jaccard(table, out, job)
        else:
            store_pairs(table_pairs(table, table, "jaccard", job), out, job)
    return out


def graph_jaccard(a: TableLike, b: TableLike) -> float:
    """The Jaccard distance between two graphs on the same nodes.

    That is the share of the edges in either graph that are not in both, or 0 if neither has any.

    Parameters
    ----------
    a, b : tables or sparse matrices of shape (n, n)
        An entry other than 0 is an edge. The nodes of two data frames are matched by name.

    Examples
    --------
    >>> cx.graph_jaccard([[0, 1, 1], [1, 0, 0], [1, 0, 0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    0.5
    """
    job = Job()
    first, second = _as_adjacency(a, "a", job), _as_adjacency(b, "b", job)
    n = first.n_rows
    if second.n_rows != n:
        raise ValueError(f"a has {n} nodes, but b has {second.n_rows}")
    order = column_order("b", second.columns, n, "a", first.columns, n)
    if order is not None:
        second = second._replace(values=second.values[np.ix_(order, order)])
    edges = _edges(first), _edges(second)
    codes = [_sources(side) * n + side.indices for side in edges]
    shared = np.intersect1d(codes[0], codes[1], assume_unique=True)
    counts = np.array([len(codes[0]), len(codes[1]), len(shared)])
    loops = np.array([np.count_nonzero(side % (n + 1) == 0) for side in (*codes, shared)])
    if loops.any() and all(_is_symmetric(side._replace(values=side.values != 0)) for side in edges):
        counts += loops  # every other undirected edge has two entries
    n_either = counts[0] + counts[1] - counts[2]
    return float((n_either - counts[2]) / max(n_either, 1))


def _as_adjacency(adjacency: TableLike, name: str, job: Job) -> Table:
    table = as_table(adjacency, name, job, takes_sparse=True, keeps_booleans=True)
    if table.n_rows != table.width:
        raise ValueError(
            f"{name} must be a square adjacency matrix, not of shape {table.values.shape}"
        )
    return table


def _edges(table: Table) -> SparseRows:
    """Without any stored zeros."""
    if table.is_sparse:
        rows: SparseRows = table.values
        kept = np.flatnonzero(rows.values)
        offsets = np.searchsorted(kept, rows.offsets)
        return SparseRows(rows.values[kept], rows.indices[kept], offsets, rows.width)
    n = table.n_rows
    cells = np.concatenate(
        [block.start * n + np.flatnonzero(table.values[block] != 0) for block in row_blocks(n, n)]
    )
    offsets = np.searchsorted(cells, np.arange(n + 1) * n)
    return SparseRows(table.values.take(cells), cells % n, offsets, n)


def _sources(edges: SparseRows) -> Array:
    return np.repeat(np.arange(edges.width), np.diff(edges.offsets))


def _is_symmetric(edges: SparseRows) -> bool:
    by_target = np.argsort(edges.indices.astype(np.min_scalar_type(edges.width)), kind="stable")
    sources = _sources(edges)
    return (
        np.array_equal(edges.indices[by_target], sources)
        and np.array_equal(sources[by_target], edges.indices)
        and np.array_equal(edges.values[by_target], edges.values)
    )


def _shortest_paths(table: Table, out: Array, job: Job) -> None:
    edges = _edges(table)
    lengths: Any = edges.values.astype(FLOAT64)
    least, step = (lengths.min(), lengths.max()) if len(lengths) else (1, 1)
    if least < 0:
        edge = int(np.argmax(lengths < 0))
        place = name_cell(table.name, table.columns, edges.row_of(edge), edges.indices[edge])
        raise ValueError(f"{place} is {lengths[edge]:g}, but an edge's length cannot be negative")
    if step > float(np.finfo(out.dtype).max) / table.n_rows:
        raise ValueError(f"paths over edges as long as {step:g} could overflow {out.dtype}")
    job.sized(_EDGE_COST * table.n_rows * (len(lengths) + table.n_rows))
    targets = edges.indices.astype(np.int32)
    paths.shortest_paths(edges.offsets, targets, None if least == step else lengths, step, out, job)
    if least < step and _is_symmetric(edges):  # a path's sum rounds differently from each end
        _kernels.load("condensed", out.itemsize).mirror(out, job)


def _sparse_jaccard(table: Table, out: Array, job: Job) -> None:
    """The squared distance between rows of 0 and 1 counts their mismatches."""
    edges = _edges(table)
    ones = table._replace(values=edges._replace(values=np.ones(len(edges.values))))
    store_pairs(table_pairs(ones, ones, "sqeuclidean", job), out, job)
    degrees = np.diff(edges.offsets).astype(out.dtype)
    for block in row_blocks(*out.shape):
        mismatches = out[block]
        twice_either = mismatches + degrees + degrees[block, None]
        mismatches /= np.maximum(twice_either, 1, out=twice_either)
        mismatches *= 2
