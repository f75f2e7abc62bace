"""From items to a linkage matrix, by the kernel that suits them."""

import functools
import math

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import converted, float_type
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.steps import Steps, running
from clusterx._base.types import Array
from clusterx._kernels import linking
from clusterx.distance._engine import Pairs, Recipe
from clusterx.distance._items import (
    LEAST_TO_SQUARE,
    Items,
    finite_pairs,
    first_line,
    stored_matrix,
    sweep_cost,
)
from clusterx.distance._matrix import matrix_pairs
from clusterx.distance._recipes import for_any_values, of_gaps
from clusterx.distance.metrics import Metric

METHODS = ("single", "complete", "average", "weighted", "rms", "ward", "centroid", "median")
BY_CENTERS = ("ward", "centroid", "median")
_ON_SQUARES = (*BY_CENTERS, "rms")
# Distances are scaled to about this power of 2, where squares can be summed and small ones survive.
_DISTANCE_EXPONENT = 430
_WIDEST_RANGE = 1e280
_TREE_COST = 2000  # per row, in multiply-adds


def merge_all(
    items: Items, method: str, weights: Array | None, cache_bytes: int | None, job: Job
) -> Steps[Array]:
    """Weights are above 0, and at most 1."""
    matrix = np.empty((items.n_rows - 1, 4))
    if items.n_rows == 1:
        return matrix
    table, exponent = items.dense_table, 0
    n, width = len(matrix) + 1, 0 if table is None else table.width
    in_cache = linking.suits_cache(n, width, linking.method_number(method)) and (
        cache_bytes is None or cache_bytes >= 16 * n * n
    )
    if table is not None and _suits_points(table, method, items.metric, in_cache):
        yield from _by_points(table, method, str(items.metric), weights, in_cache, matrix)
    elif method == "single":
        pairs = reusable_pairs(items, job)
        kernel = _kernels.load("spanning_tree", 8)
        call = kernel.SpanCall(pairs.source, None, None, matrix, in_cache)
        yield from running(call, sweep_cost(pairs))
    else:
        pairs = reusable_pairs(items, job)
        most_held = 0 if in_cache else _rows_to_hold(n, method, cache_bytes)
        exponent = yield from _by_rows(pairs, method, weights, most_held, matrix, job)
    if exponent:
        with np.errstate(over="ignore", under="ignore"):
            np.ldexp(matrix[:, 2], -exponent, out=matrix[:, 2])
    return matrix


def _suits_matrix(table: Table) -> bool:
    return linking.suits_matrix(table.n_rows, table.width, table.values.itemsize)


def _suits_line(table: Table, metric: str) -> bool:
    return linking.suits_line(table.width, linking.METRICS.index(metric))


def _suits_points(table: Table, method: str, metric: Metric, in_cache: bool) -> bool:
    if metric not in linking.METRICS or method == "rms" or _suits_matrix(table):
        return False
    if _suits_line(table, str(metric)):
        return True
    if in_cache and linking.is_ordinary(table.least, table.largest):
        return True
    if metric == "sqeuclidean" and table.largest < LEAST_TO_SQUARE[8]:
        return True  # which scales them
    if method == "single":
        return linking.suits_tree(table.n_rows, table.width, linking.method_number(method))
    return method in BY_CENTERS


@functools.cache
def connect_linking() -> None:
    linking.connect(_kernels.load, _recipes, METHODS)


def _recipes(itemsize: int) -> list[Recipe]:
    dtype = np.dtype(f"f{itemsize}")
    return [*(for_any_values(name, 0, dtype) for name in linking.METRICS), of_gaps("euclidean", 0)]


def _by_points(
    table: Table, method: str, metric: str, weights: Array | None, in_cache: bool, matrix: Array
) -> Steps[None]:
    most = 1e150 if "euclidean" in metric else 1e300
    is_uneven = table.largest > most and table.largest > _WIDEST_RANGE * table.least
    if is_uneven and not _suits_line(table, metric):
        raise ValueError(
            f"{table.name} holds both {table.least:g} and {table.largest:g}, which are too unlike "
            "for float64 to hold their squares"
        )
    connect_linking()
    rows = converted(table.values, float_type(table.values.dtype))
    by_tree = linking.suits_tree(len(rows), table.width, linking.method_number(method))
    call = linking.PointCall(
        rows, (table.least, table.largest), weights, method, metric, in_cache, matrix
    )
    return running(call, len(rows) * (_TREE_COST + (0 if by_tree else rows.size)))


def reusable_pairs(items: Items, job: Job) -> Pairs:
    pairs, table = finite_pairs(items, job), items.dense_table
    if table is None or not _suits_matrix(table):
        return pairs
    stored = stored_matrix(pairs, job)
    return matrix_pairs(stored, stored)


def _rows_to_hold(n: int, method: str, cache_bytes: int | None) -> int:
    most_held = linking.rows_to_hold(n, -1 if cache_bytes is None else cache_bytes)
    check_fits(
        8 * n * most_held,
        f"{method.capitalize()} linkage of {n:,} rows",
        "Lower cache_bytes, which costs time.",
    )
    return most_held


def _by_rows(
    pairs: Pairs,
    method: str,
    weights: Array | None,
    most_held: int,
    matrix: Array,
    job: Job,
) -> Steps[int]:
    exponent = 0
    if method in _ON_SQUARES:
        with job.uncounted():
            largest = pairs.largest or float(first_line(pairs, job).max())
        exponent = min(_DISTANCE_EXPONENT - math.frexp(largest)[1], 1000)
    kernel = _kernels.load("row_linkage", 8)
    call = kernel.RowCall(pairs.source, weights, method, 2.0**exponent, most_held, matrix)
    yield from running(call, 2 * sweep_cost(pairs))
    return exponent
