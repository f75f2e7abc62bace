"""The occupied cells of a grid over dense rows."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.types import Array, Labels


class Statistics(NamedTuple):
    """Of the rows in each cell. All but the counts are also by column."""

    counts: Array
    means: Array
    deviations: Array  # standard ones, with the divisor n
    least: Array
    largest: Array


def column_ends(values: Array) -> Array:
    """Each column's least and largest value. NumPy is slow down narrow columns."""
    n_folded = len(values) // 256 * 256
    folded = values[:n_folded].reshape(-1, 256 * values.shape[1])
    parts = [end(folded, axis=0).reshape(256, -1) for end in (np.min, np.max) if n_folded]
    few = np.vstack([values[n_folded:], *parts])
    return np.array([few.min(axis=0), few.max(axis=0)], float)


def cell_keys(
    values: Array, lows: Array, rates: Array, lasts: Array, factors: Array, job: Job
) -> Array:
    """The sum over columns of factor x cell. A cell is (value - low) x rate, up to the last."""
    keys, frame = (
        np.empty(len(values), np.uint64),
        np.array(np.broadcast_arrays(lows, rates, lasts), float),
    )
    _kernels.load("binning", 8).cell_keys(
        values, frame, factors.astype(np.uint64), keys, job.sized(10 * values.size)
    )
    return keys


def occupied(keys: Array, job: Job) -> tuple[Labels, Array]:
    """Each row's cell, numbered by their first rows, and the cells' keys. `keys` is spent."""
    cells = np.empty(len(keys), np.int32)
    return cells, keys[: _kernels.load("binning", 8).number_keys(keys, cells, job)].copy()


def counts_of(cells: Labels, n_cells: int) -> Array:
    counts = np.zeros(n_cells, np.int64)
    _kernels.load("binning", 8).count_cells(cells, counts)
    return counts


def relabelled(cells: Labels, labels: Labels) -> Labels:
    """Each row's cell's label. `cells` is spent."""
    _kernels.load("binning", 8).relabel(cells, labels)
    return cells


def statistics(values: Array, cells: Labels, n_cells: int, side: float) -> Statistics:
    sums, counts = np.empty((n_cells, values.shape[1], 5)), np.zeros(n_cells, np.int64)
    _kernels.load("binning", 8).sum_cells(values, cells, 1 / side, sums, counts)
    anchors, gaps, squares, least, largest = sums.transpose(2, 0, 1)
    gaps, squares = gaps / counts[:, None], squares / counts[:, None]
    deviations = side * np.sqrt(np.maximum(squares - gaps * gaps, 0))
    return Statistics(counts, anchors + side * gaps, deviations, least.copy(), largest.copy())
