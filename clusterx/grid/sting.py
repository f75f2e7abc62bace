"""STING."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from clusterx._base import arguments, bins
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import Result, with_input
from clusterx._base.summaries import counted
from clusterx._base.types import Array, Floats, TableLike
from clusterx._kernels.grid_cells import connected, coordinates_of, keys_of
from clusterx._kernels.records import quick
from clusterx.grid._grid import Grid, GridClustering, levels_of, numbered


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Cells(Result):
    """Some cells of one size, with the statistics of their rows.

    Attributes
    ----------
    corners : ndarray of shape (m, d)
        The low end of each along each column.
    size : float
    counts : ndarray of shape (m,)
    means, deviations, least, largest : ndarrays of shape (m, d)
        The standard deviations have the divisor n.
    """

    corners: Floats
    size: float
    counts: Array
    means: Floats
    deviations: Floats
    least: Floats
    largest: Floats

    def __repr__(self) -> str:
        rows = counted(self.counts.sum(), "row")
        return f"<Cells: {len(self.counts):,} of size {self.size:.4g}, with {rows}>"


class _Level(NamedTuple):
    coordinates: Array
    statistics: bins.Statistics
    parents: Array  # in the level above


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StingResult(GridClustering):
    """Connected dense cells, at the bottom of a hierarchy of cells that can be queried.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Noise is -1. Clusters are numbered by their first rows.
    k : int
    origin : tuple of d floats
    cell_size : float
    cells : ndarray of int64, shape (m, d)
        The coordinates of the occupied bottom cells. Cell c starts at origin + c x cell_size.
    cell_labels : ndarray of int32, shape (m,)
    min_count, min_size : float
    columns : tuple or None
        The names of a data frame's columns.
    """

    min_count: float
    min_size: float
    _statistics: bins.Statistics

    @functools.cached_property
    def _levels(self) -> list[_Level]:
        return _hierarchy(
            self.cell_size, np.ascontiguousarray(self.cells, np.int64), self._statistics
        )

    @property
    def n_levels(self) -> int:
        """Level 0 is the bottom. Each one above has cells of twice the size, up to one cell."""
        return len(self._levels)

    def query(
        self, low: Any = None, high: Any = None, *, min_count: float = 1, level: int = 0
    ) -> Cells:
        """The cells of a level that have enough rows, and whose rows' box meets a region.

        It goes from the top down, into those cells only that could hold any.

        Parameters
        ----------
        low, high : d numbers, optional
            The region's corners. By default it is unbounded.

        Examples
        --------
        >>> fit = cx.sting([0, 0.5, 1, 9, 9.5], cell_size=1)
        >>> fit.query(low=[5]).means, fit.query(min_count=3, level=1).counts
        (array([[9.25]]), array([3]))
        """
        level = arguments.whole_number(level, "level", 0, self.n_levels - 1)
        width = len(self.origin)
        low, high = (
            _corner(*each, width) for each in ((low, "low", -np.inf), (high, "high", np.inf))
        )
        found = _relevant(self._levels[level:], arguments.length(min_count, "min_count"), low, high)
        coordinates, statistics, _ = self._levels[level]
        size = self.cell_size * 2**level
        return Cells(
            self.origin + size * coordinates[found], size, *(part[found] for part in statistics)
        )

    def _summary_lines(self) -> list[str]:
        settings = f"cells of size {self.cell_size:.4g}, dense from {self.min_count:.4g} rows"
        return [f"STING with {settings}: {self._headline()}"]


def sting(
    X: TableLike,
    *,
    cell_size: float | None = None,
    min_count: float | None = None,
    min_size: float | None = None,
    n_threads: int | None = None,
) -> StingResult:
    """Keep statistics in a hierarchy of cells, and join the dense bottom cells that touch.

    The rows of a cell that is not dense go with the densest cell that it touches, if any.

    Parameters
    ----------
    X : table of shape (n, d)
        With up to 5 columns, in like units.
    cell_size : float, optional
        The side of a bottom cell. The default is the distance within which 4 rows in 5 have
        sqrt(n) / 2 others, or at least 10.
    min_count : float, optional
        The rows in a dense cell. The default is 0.1 of the count of a typical row's cell, and
        at least 2.
    min_size : float, optional
        The rows in a cluster's dense cells. The default is that typical count, or if `min_count`
        is given, 0.
    n_threads : int, optional
        By default, as many as this process may use.

    Returns
    -------
    StingResult

    References
    ----------
    W. Wang, J. Yang and R. Muntz (1997), STING: a statistical information grid approach to spatial
    data mining.

    Examples
    --------
    >>> cx.sting([0, 0.5, 1, 5, 9, 9.5], cell_size=1, min_count=2).labels
    array([ 0,  0,  0, -1,  1,  1], dtype=int32)
    """
    job = Job(n_threads)
    table = as_table(X, "X", job)
    grid = Grid.over(table, cell_size, 1, "sting", job)
    cells, keys = grid.cells_of(table.values, job)
    statistics = bins.statistics(table.values, cells, len(keys), grid.side)
    counts, coordinates = statistics.counts, coordinates_of(keys, table.width)
    levels = levels_of(counts, counts, min_count, min_size, "min_count")
    clusters = connected(keys, counts.astype(float), *levels, table.width, counts > 0, job)
    labels, k, cell_labels = numbered(clusters, cells)
    fit = StingResult(
        labels, k, tuple(grid.lows.tolist()), grid.side, coordinates, cell_labels, table.columns,
        *levels, statistics,
    )  # fmt: skip
    return with_input(fit, X)


def _corner(given: Any, name: str, default: float, width: int) -> Array:
    corner = np.full(width, default) if given is None else np.asarray(given, float).ravel()
    if corner.shape != (width,) or np.isnan(corner).any():
        raise ValueError(f"{name} must hold {counted(width, 'number')}, not {given!r:.60}")
    return corner


def _hierarchy(side: float, coordinates: Array, statistics: bins.Statistics) -> list[_Level]:
    levels = []
    while len(coordinates) > 1:
        _, firsts, parents = np.unique(keys_of(coordinates, 0, 1), True, True)
        levels.append(_Level(coordinates, statistics, parents))
        coordinates, statistics = (
            coordinates[firsts] >> 1,
            _merged(statistics, parents, firsts, side),
        )
    return [*levels, _Level(coordinates, statistics, np.zeros(1, int))]


def _merged(parts: bins.Statistics, parents: Array, firsts: Array, side: float) -> bins.Statistics:
    order = np.argsort(parents, kind="stable")
    starts = np.searchsorted(parents[order], np.arange(len(firsts)))

    def folded(values: Array, fold: np.ufunc = np.add) -> Array:
        totals: Array = fold.reduceat(values[order], starts)
        return totals

    counts = folded(parts.counts)
    shares = (parts.counts / counts[parents])[:, None]
    means = parts.means[firsts] + folded(shares * (parts.means - parts.means[firsts][parents]))
    squares = (parts.deviations / side) ** 2 + ((parts.means - means[parents]) / side) ** 2
    ends = folded(parts.least, np.minimum), folded(parts.largest, np.maximum)
    return bins.Statistics(counts, means, side * np.sqrt(folded(shares * squares)), *ends)


def _relevant(levels: list[_Level], min_count: float, low: Array, high: Array) -> Array:
    is_relevant = np.ones(1, bool)
    for _, statistics, parents in reversed(levels):
        cells = np.flatnonzero(is_relevant[parents])
        meets = (statistics.largest[cells] >= low) & (statistics.least[cells] <= high)
        is_relevant = np.zeros(len(parents), bool)
        is_relevant[cells] = meets.all(axis=1) & (statistics.counts[cells] >= min_count)
    return np.flatnonzero(is_relevant)
