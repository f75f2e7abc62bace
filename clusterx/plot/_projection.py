"""Rows on a plane."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clusterx._base.cells import row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.summaries import column_names
from clusterx._base.types import Array
from clusterx.distance._engine import store_pairs
from clusterx.distance._items import Items
from clusterx.plot._style import plain
from clusterx.validation._sampling import drawn_rows

_MOST_COLUMNS = 500  # for the whole covariance; the axes of wider tables come from a sample
_SAMPLED_ROWS = 1000
_LANDMARKS = 300
_MOST_PLACED = 30_000


class Plane(NamedTuple):
    points: Array  # m x 2
    rows: Array | slice  # those that the points stand for
    titles: tuple[str, str]
    origin: Array | None = None  # if a point is (row - origin) @ basis
    basis: Array | None = None

    @property
    def is_line(self) -> bool:
        return not self.titles[1]


def plane_of(items: Items, columns: Sequence[Any] | None, job: Job) -> Plane:
    table = items.dense_table
    if table is not None and (columns is not None or table.width <= 2):
        return _along_columns(table, columns)
    if columns is not None:
        raise ValueError("columns needs a dense table of numbers")
    return _by_distances(items, job) if table is None or table.has_missing else _principal(table)


def _along_columns(table: Table, columns: Sequence[Any] | None) -> Plane:
    names, known = column_names(table.columns, table.width), list(table.columns or ())
    asked = range(table.width) if columns is None else columns
    places = [known.index(column) if column in known else column for column in asked]
    if len(places) not in (1, 2) or not all(place in range(table.width) for place in places):
        raise ValueError(f"columns must be one or two names or places in X, not {columns!r}")
    basis, points = np.zeros((table.width, 2)), np.zeros((table.n_rows, 2))
    basis[places, range(len(places))], points[:, : len(places)] = 1, table.values[:, places]
    titles = plain(names[places[0]]), plain(names[places[1]]) if places[1:] else ""
    return Plane(points, slice(None), titles, np.zeros(table.width), basis)


def _principal(table: Table) -> Plane:
    values, (n, width), unit = table.values, table.values.shape, table.largest or 1.0
    first, blocks = values[0].astype(float), list(row_blocks(n, width // 8 + 1))
    shift = sum(((values[block] - first) / unit).sum(axis=0) for block in blocks) / n

    def centered(rows: Any) -> Array:
        gaps: Array = (values[rows] - first) / unit - shift
        return gaps

    if width <= _MOST_COLUMNS:
        scatter = sum((gaps := centered(block)).T @ gaps for block in blocks)
        basis = np.linalg.eigh(scatter)[1][:, :-3:-1]
    else:
        sample = centered(np.linspace(0, n - 1, min(max(n, 2), _SAMPLED_ROWS)).astype(int))
        basis = np.linalg.qr(sample.T @ np.linalg.eigh(sample @ sample.T)[1][:, :-3:-1])[0]
    leading = np.abs(basis).argmax(axis=0)
    basis = basis * np.sign(basis[leading, [0, 1]])
    points, total = np.empty((n, 2)), 0.0
    for block in blocks:
        points[block] = (gaps := centered(block)) @ basis
        total += float(np.einsum("ij,ij", gaps, gaps))
    shares, names = (points**2).sum(axis=0) / (total or 1), column_names(table.columns, width)
    x, y = (
        f"PC{axis} ({share:.1%} of the variance), led by {plain(names[column])}"
        for axis, share, column in zip((1, 2), shares, leading, strict=True)
    )
    return Plane(points * unit, slice(None), (x, y), first + shift * unit, basis)


def _by_distances(items: Items, job: Job) -> Plane:
    """Classical scaling of some landmarks, which places other rows by their distances to those."""
    rows, marks = (
        np.arange(items.n_rows) if drawn is None else drawn
        for drawn in (drawn_rows(items.n_rows, most, 0) for most in (_MOST_PLACED, _LANDMARKS))
    )
    distances = np.empty((len(marks) + len(rows), len(marks)))
    pairs = items.take(np.concatenate([marks, rows])).pairs_to(items.take(marks), job)
    store_pairs(pairs, distances, job)
    unit = float(np.nanmax(distances, initial=0)) or 1.0
    squares = np.nan_to_num((distances / unit) ** 2, nan=1)
    squares -= squares[: len(marks)].mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    spreads, axes = np.linalg.eigh(np.pad(products[: len(marks)], (0, 1)))
    top = np.maximum(spreads[:-3:-1], 1e-12)
    points = products[len(marks) :] @ (axes[:-1, :-3:-1] / np.sqrt(top)) * unit
    shares = top / max(spreads[spreads > 0].sum(), top.sum())
    x, y = (f"Principal coordinate {axis + 1}: {shares[axis]:.1%}" for axis in (0, 1))
    return Plane(points, rows, (x, y))
