"""A grid of equal cubes over the rows, and clusters of its dense cells.

A cell's key holds its coordinates side by side in equal fields of bits, with a margin on each side.
"""

import dataclasses
import functools
import math
from typing import NamedTuple, Self

import numpy as np

from clusterx._base import arguments, bins
from clusterx._base.cells import Columns
from clusterx._base.gate import Table, as_table, matched
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row
from clusterx._base.moments import weighted_median
from clusterx._base.result import Clustering
from clusterx._base.types import Array, Labels, TableLike
from clusterx._kernels.grid_cells import keys_of, margin
from clusterx._kernels.labels import relabelled
from clusterx._kernels.records import quick
from clusterx.distance._spacing import spacing

MOST_COLUMNS = 5
_DENSE_SHARE = 0.1  # of the typical cell


@functools.cache
def _key_steps(width: int) -> tuple[Array, int]:
    """What one cell along each column adds to a key, and the key of cell 0."""
    keys = keys_of(np.eye(width + 1, width, dtype=np.int64))
    return keys[:-1] - keys[-1], int(keys[-1])


@quick
class Grid(NamedTuple):
    lows: Array  # the corner of cell 0
    side: float

    @classmethod
    def over(cls, table: Table, side: float | None, finer: int, method: str, job: Job) -> Self:
        """The default side is `finer` times less than one that holds some rows in most places."""
        n, width = table.values.shape
        if width > MOST_COLUMNS:
            raise ValueError(
                f"X has {width} columns, and {method} takes at most {MOST_COLUMNS}, since a cell "
                "has 3^d neighbours: use clique or hdbscan, or fewer columns"
            )
        ends = bins.column_ends(table, job)
        span = max(high - low for low, high in zip(*ends.tolist(), strict=True))
        most = min(2 ** (62 // width), 2**50) - 4 * margin
        if side is None:
            side = (
                spacing(table, max(10, math.sqrt(n) / 2), 0.8, job) / finer
                or span
                or table.largest
                or 1
            )
        side = arguments.positive_number(side, "cell_size")
        if not span / side < most:
            raise ValueError(
                f"X spans {span / side:.3g} cells of size {side:g}, and the limit in {width} "
                f"columns is {most:,}: raise cell_size, drop far outliers, or use hdbscan"
            )
        return cls(ends[0], side)

    def cells_of(self, values: Array, job: Job) -> tuple[Labels, Array]:
        """Each row's cell, and the cells' keys."""
        steps, first = _key_steps(len(self.lows))
        cells, keys = bins.occupied(values, self.lows, self.side, steps, job)
        return cells, keys + first


def places_of(keys: Array, among: Array) -> Array:
    """In a sorted array, or -1."""
    places = among.searchsorted(keys)
    return np.where(among.take(places, mode="clip") == keys, places, -1)


def levels_of(
    values: Array, counts: Array, level: float | None, min_size: float | None, name: str
) -> tuple[float, float]:
    """The least value of a dense cell and of a cluster: given, or from a typical row's cell."""
    if level is None:
        typical = weighted_median(values, counts)
        level = max(_DENSE_SHARE * typical, 2)
        min_size = max(typical, 0) if min_size is None else min_size
    return arguments.positive_number(level, name), arguments.length(min_size or 0, "min_size")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GridClustering(Clustering):
    """Clusters of cells. Cell c along a column runs from origin + c x cell_size to the next."""

    origin: tuple[float, ...]
    cell_size: float
    cells: Array
    cell_labels: Labels
    columns: Columns

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Labels:
        """The label of each row's cell, or -1 if no fitted row was in that.

        Examples
        --------
        >>> cx.sting([0, 0.5, 1, 9, 9.5], cell_size=1, min_count=2).predict([0.2, 5, 9.9])
        array([ 0, -1,  1], dtype=int32)
        """
        job, grid = Job(n_threads), self._grid
        values = matched(
            as_table(X, "X", job), "the fitted table", self.columns, len(grid.lows)
        ).values
        with np.errstate(over="ignore"):
            coordinates = np.floor((values - grid.lows) * (1 / grid.side))
        keys = keys_of(np.ascontiguousarray(self.cells, np.int64))
        order = np.argsort(keys)
        inside = np.clip(coordinates, -1, self.cells.max() + 1).astype(np.int64)
        return np.append(self.cell_labels[order], np.int32(-1))[
            places_of(keys_of(inside), keys[order])
        ]

    @property
    def _grid(self) -> Grid:
        return Grid(np.array(self.origin), self.cell_size)

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        counts = np.bincount(self.cell_labels + 1)[1:]
        return [("cells", [f"{counts[j]:,}" for j in clusters])]


def numbered(clusters: Array, cells: Labels) -> tuple[Labels, int, Labels]:
    """The rows' labels, their number, and the cells'. Cells come in their first rows' order."""
    cell_labels, k = by_first_row(clusters)
    return relabelled(cells, cell_labels), k, cell_labels
