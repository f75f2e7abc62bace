"""For each metric on numbers: how its rows are prepared, and its recipe for the kernel."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from clusterx._base.cells import FLOAT32, FLOAT64, converted, name_cell, row_blocks
from clusterx._base.directions import unit_rows
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.distance._engine import Prepared, Recipe

# Per precision: between these magnitudes, a squared difference is neither subnormal nor too large
# to sum. Outside them, results near either end of the range are redone with scaling.
SAFE_TO_SQUARE = {FLOAT32: (1.5e-11, 1e14), FLOAT64: (1e-130, 1e140)}
_LEAST_ACCURATE_SUM = {FLOAT32: 1e-28, FLOAT64: 1e-280}
_LARGEST = {FLOAT32: 3.4e38, FLOAT64: 1.79e308}
_COSINE_ERROR = {FLOAT32: 2e-5, FLOAT64: 1e-9}
_NARROW = 16  # columns, up to which differences cost no more than products, and need no redoing
_HAVERSINE_MARGIN = 1e-4  # from 0, within which a chord has lost too many digits
_ANTIPODE_MARGIN = 1e-3

PASSING_ON_FAULTS = ("euclidean", "sqeuclidean", "manhattan")
_SUMS = {
    "euclidean": "squares",
    "sqeuclidean": "squares",
    "manhattan": "gaps",
    "chebyshev": "largest_gap",
    "canberra": "relative_gaps",
    "hamming": "mismatches",
}
_EXPONENTS = {"euclidean": 2, "sqeuclidean": 2, "manhattan": 1}


def both(x: Table, y: Table, prepare: Callable[[Table], Array], recipe: Recipe) -> Prepared:
    rows = prepare(x)
    return Prepared(rows, rows if y is x else prepare(y), recipe)


def is_angle(name: str) -> bool:
    return "cosine" in name or "correlation" in name


def by_name(name: str, x: Table, y: Table, dtype: np.dtype[Any], job: Job) -> Prepared:
    if is_angle(name):
        recipe, centers = of_angles(name, x.width, dtype), "correlation" in name
        return both(x, y, lambda table: unit_rows(table, dtype, centers, job), recipe)
    if name == "haversine":
        return _haversine(x, y)
    if x.has_missing or y.has_missing:
        return _skipping_missing(name, x, y, dtype)
    are_booleans = x.values.dtype.kind == y.values.dtype.kind == "b"
    if name == "jaccard" or (are_booleans and name != "chebyshev"):
        return _bits(name, x, y, dtype)
    return _differences(name, x, y, dtype)


@functools.lru_cache(256)
def of_gaps(name: str, width: int) -> Recipe:
    """For values that are safe to square."""
    finish = "root" if name == "euclidean" else "plain"
    return Recipe(_SUMS[name], width, finish, divisor=width if name == "hamming" else 1)


def _differences(name: str, x: Table, y: Table, dtype: np.dtype[Any]) -> Prepared:
    recipe, (low, high) = of_gaps(name, x.width), SAFE_TO_SQUARE[dtype]
    largest = max(x.largest, y.largest)
    if name == "euclidean" and (min(x.least, y.least) < low or largest > high):
        recipe = _guarded(recipe, dtype)
    if name == "canberra" and largest > _LARGEST[dtype] / 2:  # |x| + |y| could overflow
        return both(x, y, lambda table: converted(table.values, dtype) / 2, recipe)
    return both(x, y, lambda table: converted(table.values, dtype), recipe)


def for_any_values(name: str, width: int, dtype: np.dtype[Any]) -> Recipe:
    """Of a metric on differences."""
    recipe = of_gaps(name, width)
    return _guarded(recipe, dtype) if name == "euclidean" else recipe


@functools.lru_cache(256)
def watchful(name: str, width: int, dtype: np.dtype[Any]) -> Recipe:
    """For unchecked cells, in a metric where one that is not finite shows in the distances."""
    return for_any_values(name, width, dtype)._replace(watches=True)


def _guarded(recipe: Recipe, dtype: np.dtype[Any]) -> Recipe:
    return recipe._replace(
        redo="scaled_powers",
        least_trusted=_LEAST_ACCURATE_SUM[dtype] ** (1 / recipe.exponent),
        most_trusted=_LARGEST[dtype],
    )


def minkowski(p: float, x: Table, y: Table) -> Prepared:
    """In float64 for any input, since a root below 1 magnifies rounding."""
    recipe = _guarded(Recipe("powers", x.width, "root", exponent=p), FLOAT64)
    prepared = both(x, y, lambda table: converted(table.values, FLOAT64), recipe)
    return _with_masks(prepared, True) if x.has_missing or y.has_missing else prepared


def of_angles(name: str, width: int, dtype: np.dtype[Any]) -> Recipe:
    """For rows of length 1."""
    if name == "sqrt_correlation":
        return Recipe("squares", width, "root")
    if width <= _NARROW and not name.startswith("abs"):
        return Recipe("squares", width, "half")
    finish = "abs_cosine" if name.startswith("abs") else "cosine"
    return Recipe("products", width, finish, redo="unit_gap", least_trusted=_COSINE_ERROR[dtype])


def _words_for(width: int, dtype: np.dtype[Any]) -> int:
    return math.ceil(width / (8 * dtype.itemsize))


def _pack_bits(cells: Array, dtype: np.dtype[Any], n_spare: int = 0) -> Array:
    """A bit per cell that is not 0, in words that pose as floats, then spare cells."""
    n_rows, width = cells.shape
    packed = np.zeros((n_rows, _words_for(width, dtype) + n_spare), dtype)
    for rows in row_blocks(n_rows, width // 8 + 1):
        are_set = cells[rows].astype(bool, copy=False)
        packed[rows].view(np.uint8)[:, : math.ceil(width / 8)] = np.packbits(are_set, axis=1)
    return packed


def _bits(name: str, x: Table, y: Table, dtype: np.dtype[Any]) -> Prepared:
    def prepare(table: Table) -> Array:
        packed = _pack_bits(table.values, dtype, n_spare=1)
        packed[:, -1] = np.bitwise_count(packed.view(f"u{dtype.itemsize}")).sum(axis=1)
        return packed

    recipe = Recipe(
        "bit_jaccard" if name == "jaccard" else "bit_mismatches",
        _words_for(x.width, dtype),
        "root" if name == "euclidean" else "plain",
        divisor=x.width if name == "hamming" else 1,
    )
    return both(x, y, prepare, recipe)


def _skipping_missing(name: str, x: Table, y: Table, dtype: np.dtype[Any]) -> Prepared:
    if name == "jaccard":
        # The mismatches among cells that are set in either row: Gower's asymmetric columns.
        def prepare(table: Table) -> Array:
            return np.tile(np.sign(np.abs(converted(table.values, dtype))), 2)

        ones = np.ones((3, x.width), dtype)
        recipe = Recipe("capped_gaps_over_use", x.width, if_unused=0, parameters=ones)
        return _with_masks(both(x, y, prepare, recipe), False)
    prepared = _differences(name, x, y, dtype)
    if name in _EXPONENTS:
        recipe = prepared.recipe._replace(sum="powers", exponent=_EXPONENTS[name])
        prepared = prepared._replace(recipe=recipe)
    return _with_masks(prepared, name != "chebyshev")


def _with_masks(prepared: Prepared, rescales: bool) -> Prepared:
    x, y, recipe = prepared

    def masked(rows: Array) -> Array:
        return np.hstack([rows, _pack_bits(~np.isnan(rows[:, : recipe.n_values]), rows.dtype)])

    rows = masked(x)
    n_words = rows.shape[1] - x.shape[1]
    recipe = recipe._replace(n_mask_words=n_words, rescales_missing=rescales)
    return Prepared(rows, rows if y is x else masked(y), recipe)


def _haversine(x: Table, y: Table) -> Prepared:
    recipe = Recipe(
        "squares",
        3,
        "arc",
        redo="great_circle",
        least_trusted=_HAVERSINE_MARGIN,
        most_trusted=math.pi - _ANTIPODE_MARGIN,
    )
    return both(x, y, _on_sphere, recipe)


def _on_sphere(table: Table) -> Array:
    if table.width != 2:
        raise ValueError(
            f"haversine needs 2 columns, latitude and longitude, but {table.name} has {table.width}"
        )
    angles = converted(table.values, FLOAT64)
    # The slack admits a pole that float32 has rounded up.
    is_outside = np.abs(angles) > np.array([0.5, 2]) * math.pi * (1 + 1e-7)
    if is_outside.any():
        row, column = np.argwhere(is_outside)[0]
        raise ValueError(
            f"{name_cell(table.name, table.columns, row, column)} is {angles[row, column]:g}, "
            f"which is no {('latitude', 'longitude')[column]} in radians. Haversine takes "
            "latitude, then longitude; convert degrees with np.radians."
        )
    latitude, longitude = angles.T
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude), angles]
    )
