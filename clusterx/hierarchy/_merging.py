"""From items to a linkage matrix, by the kernel that suits them."""

import math

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import FLOAT64, converted, row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.steps import Steps, running
from clusterx._base.types import Array
from clusterx.distance._engine import Pairs
from clusterx.distance._items import Items, finite_pairs, first_line, stored_matrix, sweep_cost
from clusterx.distance._matrix import matrix_pairs

BY_CENTERS = ("ward", "centroid", "median")
_ON_SQUARES = (*BY_CENTERS, "rms")
_TREE_GAPS = {
    "euclidean": "squares",
    "sqeuclidean": "squares",
    "manhattan": "gaps",
    "chebyshev": "largest_gap",
}
# Measured: the lower a method's number, the faster its search by tiles is next to the tree's.
_TREE_COLUMNS = {"single": 2.5, "ward": -3, "centroid": -1, "median": -1}
# Values are scaled to about these powers of 2, where squares can be summed and small ones survive.
_CELL_EXPONENT = 470
_DISTANCE_EXPONENT = 430
_WIDEST_RANGE = 1e280
_DEFAULT_CACHE_BYTES = 4 * 10**9
_DEFAULT_CACHE_ROWS = 3072
_LEAST_CACHE_ROWS = 8
_TREE_COST = 2000  # per row, in multiply-adds


def merge_all(
    items: Items, method: str, weights: Array | None, cache_bytes: int | None, job: Job
) -> Steps[Array]:
    """Weights are above 0, and at most 1."""
    matrix = np.empty((items.n_rows - 1, 4))
    if items.n_rows == 1:
        return matrix
    table = items.dense_table
    if table is not None and method in BY_CENTERS and not _suits_matrix(table):
        exponent = yield from _by_centers(table, method, weights, matrix)
    elif (
        table is not None
        and method == "single"
        and items.metric in _TREE_GAPS
        and _suits_tree(table, method)
    ):
        exponent = yield from _by_tree(table, str(items.metric), matrix)
    elif method == "single":
        exponent, pairs = 0, _reusable_pairs(items, job)
        call = _kernels.load("spanning_tree", 8).SpanCall(pairs.source, None, None, matrix)
        yield from running(call, sweep_cost(pairs))
    else:
        pairs = _reusable_pairs(items, job)
        exponent = yield from _by_rows(pairs, method, weights, cache_bytes, matrix, job)
    if exponent:
        with np.errstate(over="ignore", under="ignore"):
            np.ldexp(matrix[:, 2], -exponent, out=matrix[:, 2])
    return matrix


def _suits_matrix(table: Table) -> bool:
    """Distances are read more than once, so wide rows' are stored if that takes no more memory."""
    return table.width >= 64 and 8 * table.n_rows**2 <= max(table.values.nbytes, 1 << 21)


def _suits_tree(table: Table, method: str) -> bool:
    """A k-d tree prunes once there are enough rows to split each column a few times."""
    most_columns = 0.7 * math.log2(table.n_rows) + _TREE_COLUMNS[method]
    return table.width <= most_columns


def _scaled_rows(table: Table) -> tuple[Array, int]:
    """In float64, times 2 to the returned power."""
    if table.largest > 1e150 and table.largest > _WIDEST_RANGE * table.least:
        raise ValueError(
            f"{table.name} holds both {table.least:g} and {table.largest:g}, which are too unlike "
            "for float64 to hold their squares"
        )
    exponent = _CELL_EXPONENT - math.frexp(table.largest)[1]
    first_power = min(exponent, 1000)
    rows = np.empty(table.values.shape)
    for block in row_blocks(*rows.shape):
        np.multiply(table.values[block], 2.0**first_power, out=rows[block], dtype=FLOAT64)
    if exponent > first_power:
        rows *= 2.0 ** (exponent - first_power)
    return rows, exponent


def _by_centers(table: Table, method: str, weights: Array | None, matrix: Array) -> Steps[int]:
    rows, exponent = _scaled_rows(table)
    has_boxes = _suits_tree(table, method)
    kernel = _kernels.load("center_linkage", 8 if has_boxes else 4)
    call = kernel.CenterCall(rows, weights, method, has_boxes, matrix)
    yield from running(call, len(rows) * (_TREE_COST + (0 if has_boxes else rows.size)))
    return exponent


def _by_tree(table: Table, metric: str, matrix: Array) -> Steps[int]:
    gap = _TREE_GAPS[metric]
    if gap == "squares" or table.largest > 1e300:
        rows, exponent = _scaled_rows(table)
    else:
        rows, exponent = converted(table.values, FLOAT64), 0
    call = _kernels.load("spanning_tree", 8).SpanCall(rows, gap, None, matrix)
    yield from running(call, _TREE_COST * len(rows))
    if metric == "euclidean":
        np.sqrt(matrix[:, 2], out=matrix[:, 2])
    return 2 * exponent if metric == "sqeuclidean" else exponent


def _reusable_pairs(items: Items, job: Job) -> Pairs:
    pairs, table = finite_pairs(items, job), items.dense_table
    if table is None or not _suits_matrix(table):
        return pairs
    stored = stored_matrix(pairs, job)
    return matrix_pairs(stored, stored)


def _by_rows(
    pairs: Pairs,
    method: str,
    weights: Array | None,
    cache_bytes: int | None,
    matrix: Array,
    job: Job,
) -> Steps[int]:
    n, exponent = pairs.n_rows, 0
    if method in _ON_SQUARES:
        with job.uncounted():
            largest = pairs.largest or float(first_line(pairs, job).max())
        exponent = min(_DISTANCE_EXPONENT - math.frexp(largest)[1], 1000)
    if cache_bytes is None:
        cache_bytes = min(_DEFAULT_CACHE_BYTES, 8 * n * _DEFAULT_CACHE_ROWS)
    most_held = max(min(cache_bytes // (8 * n), n), _LEAST_CACHE_ROWS)
    check_fits(
        8 * n * most_held,
        f"{method.capitalize()} linkage of {n:,} rows",
        "Lower cache_bytes, which costs time.",
    )
    kernel = _kernels.load("row_linkage", 8)
    call = kernel.RowCall(pairs.source, weights, method, 2.0**exponent, most_held, matrix)
    yield from running(call, 2 * sweep_cost(pairs))
    return exponent
