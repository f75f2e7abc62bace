"""CLIQUE."""

import dataclasses
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import Columns
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import Clustering, Result, frozen, with_input
from clusterx._base.summaries import Summary, TextTable, column_names, counted, format_numbers
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx.grid import _units
from clusterx.grid._units import Intervals

MOST_COLUMNS = 200
_CLEAR_ERRORS = 5  # standard errors of a count
_CLEAR_RATIO = 1.5
_MOST_SHOWN = 10
_MOST_BOXES_SHOWN = 3


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SubspaceCluster(Result):
    """Connected dense units in some of the columns.

    Attributes
    ----------
    dimensions : tuple of int
    size : int
    boxes : ndarray of shape (m, 2, len(dimensions))
        The low and high corners of a few boxes whose union is the cluster, the largest first.
    label : int
        The group of the result's `labels` that it went into.
    names : tuple
        Of its columns.
    """

    dimensions: tuple[int, ...]
    size: int
    boxes: Floats
    label: int
    names: tuple[str, ...]
    _bits: Array

    @functools.cached_property
    def rows(self) -> Labels:
        """In rising order."""
        return frozen(_rows_of(self._bits).astype(np.int32))

    @property
    def description(self) -> str:
        """The boxes in words."""
        return " or ".join(self._phrases())

    def _phrases(self) -> list[str]:
        texts = [format_numbers(column.ravel()) for column in self.boxes.transpose(2, 0, 1)]
        phrases = [
            " and ".join(
                f"{own[2 * box]} <= {name} <= {own[2 * box + 1]}"
                for name, own in zip(self.names, texts, strict=True)
            )
            for box in range(len(self.boxes))
        ]
        return phrases if len(phrases) == 1 else [f"({phrase})" for phrase in phrases]

    def __repr__(self) -> str:
        return f"<SubspaceCluster: {counted(self.size, 'row')} in {', '.join(self.names)}>"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CliqueResult(Clustering):
    """Overlapping clusters in subspaces, and one partition that is drawn from them.

    Attributes
    ----------
    clusters : tuple of SubspaceCluster
        The largest first.
    labels : ndarray of int32, shape (n,)
        Clusters that share most of their rows make a group. A row goes to the group of its cluster
        in the most columns. The other rows are -1, unless most of them lie within an interval of a
        cluster, and then those go with it.
    k : int
        The number of groups.
    n_intervals : int
    min_count : float
    pruned : bool
        Whether `max_units` cut off some subspaces.
    columns : tuple or None
        The names of a data frame's columns.
    """

    clusters: tuple[SubspaceCluster, ...]
    n_intervals: int
    min_count: float
    pruned: bool
    columns: Columns

    def summary(self) -> Summary:
        """The largest clusters, each described by its largest boxes."""
        title = (
            f"CLIQUE with {self.n_intervals} intervals, dense from {self.min_count:.4g} rows: "
            f"{counted(len(self.clusters), 'subspace cluster')}, which put {self._headline()}"
        )
        shown, texts = self.clusters[:_MOST_SHOWN], []
        for cluster in shown:
            phrases = cluster._phrases()
            phrases[_MOST_BOXES_SHOWN:] = ["..."] * (len(phrases) > _MOST_BOXES_SHOWN)
            texts.append(" or ".join(phrases))
        table = TextTable([("rows", [f"{each.size:,}" for each in shown])], ("where", texts))
        return Summary.of(title, "", table, *["..."] * (len(self.clusters) > _MOST_SHOWN))


class _Found(NamedTuple):
    units: Array
    size: int


def clique(
    X: TableLike,
    *,
    n_intervals: int | None = None,
    min_count: float | None = None,
    max_units: int = 2000,
    keep_all: bool = False,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> CliqueResult:
    """Find the sets of columns in which rows crowd together, from single columns up.

    Each column's range is cut into equal intervals. A unit is one interval in each of some columns,
    and a cluster is dense units with common faces.

    Parameters
    ----------
    X : table of shape (n, d)
        With up to 200 columns, in any units.
    n_intervals : int, optional
        The default is 2.5 times the cube root of n, but from 6 to 24.
    min_count : float, optional
        The rows in a dense unit. The default is clearly more than a unit in two uniform columns
        would hold.
    max_units : int
        Per number of columns. Beyond it, only the subspaces that cover the most rows are kept.
    keep_all : bool
        By default a cluster is left out if it is about as even along one of its columns as uniform
        rows would be, or if clusters in more columns hold half its rows.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the numbers of columns done.

    Returns
    -------
    CliqueResult

    References
    ----------
    R. Agrawal, J. Gehrke, D. Gunopulos and P. Raghavan (1998), Automatic subspace clustering of
    high dimensional data for data mining applications.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((2000, 6)).round(2)
    >>> X[:500, [1, 4]] = 0.52 + X[:500, [1, 4]] / 20
    >>> cx.clique(X, n_intervals=10).clusters[0].description
    '0.5000 <= x1 <= 0.6000 and 0.5000 <= x4 <= 0.6000'
    """
    job, most = Job(n_threads, progress), arguments.whole_number(max_units, "max_units", 1)
    keeps_all, table = arguments.flag(keep_all, "keep_all"), as_table(X, "X", job)
    n, width = table.values.shape
    if width > MOST_COLUMNS:
        raise ValueError(
            f"X has {width} columns, and clique takes at most {MOST_COLUMNS}, since it tries every "
            "pair: pick some, or use kmeans"
        )
    count = min(max(round(2.5 * n ** (1 / 3)), 6), 24) if n_intervals is None else n_intervals
    count = arguments.whole_number(count, "n_intervals", 2, 1000)
    least = _clearly_above(n / count**2, 4) if min_count is None else min_count
    least, intervals = (
        arguments.positive_number(least, "min_count"),
        Intervals.of(table, count, job),
    )
    if not intervals.sets.any():
        raise ValueError("X has only 1 distinct row")
    with job.showing("clique", "columns"):
        found, pruned = _grown(intervals, n, least, most, keeps_all, job)
    boxes, bits = _described(found, intervals, keeps_all)
    labels, groups = _partition(boxes, bits, intervals, n)
    names = column_names(table.columns, width)
    clusters = []
    for own, rows, label in zip(boxes, bits, groups, strict=True):
        columns = own[0, 0] // count
        corners = intervals.edges[columns, own % count + [[0], [1]]]
        own_names = tuple(names[j] for j in columns)
        clusters.append(
            SubspaceCluster(tuple(columns.tolist()), _count(rows), corners, label, own_names, rows)
        )
    clusters.sort(key=lambda cluster: -cluster.size)
    fit = CliqueResult(
        labels, int(labels.max()) + 1, tuple(clusters), count, least, pruned, table.columns
    )
    return with_input(fit, X)


def _clearly_above(expected: float, n_errors: float) -> float:
    return expected + n_errors * math.sqrt(expected) + 1


def _count(bits: Array) -> int:
    return int(np.bitwise_count(bits).sum())


def _rows_of(bits: Array) -> Array:
    return np.flatnonzero(
        np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool)
    )


def _grown(
    intervals: Intervals, n: int, least: float, most: int, keeps_all: bool, job: Job
) -> tuple[list[_Found], bool]:
    """The clusters, by falling number of columns and size. A dense unit's projections are dense."""
    parts, found, pruned = iter([np.arange(len(intervals.sets))[:, None]]), list[_Found](), False
    while True:
        dense = [
            (part[counts >= least], counts[counts >= least])
            for part in parts
            if len(counts := intervals.counts_of(part, job))
        ]
        if not sum(len(counts) for _, counts in dense):
            return sorted(found, key=lambda each: (-each.units.shape[1], -each.size)), pruned
        units, counts = (np.concatenate(side) for side in zip(*dense, strict=True))
        if units.shape[1] > 1 and len(units) > most:
            is_kept = _units.best_covering(units, counts, intervals.count, most)
            units, counts, pruned = units[is_kept], counts[is_kept], pruned or not is_kept.all()
        roots = _units.joined(units, intervals.count)
        sizes = np.bincount(roots, counts)
        is_shown = sizes > 0 if keeps_all else _are_uneven(intervals, units, roots, sizes, n, job)
        found += [
            _Found(units[roots == root], int(sizes[root])) for root in np.flatnonzero(is_shown)
        ]
        parts = _units.candidates(units, intervals.count)
        job.advance(1)


def _are_uneven(
    intervals: Intervals, units: Array, roots: Array, sizes: Array, n: int, job: Job
) -> Array:
    """Whether each cluster has clearly more rows than if any one of its columns were uniform."""
    expected = np.zeros(len(sizes))
    for place in range(units.shape[1]):
        others = np.delete(units, place, axis=1)
        counts = intervals.counts_of(others, job) if others.size else np.full(len(units), n)
        expected = np.maximum(expected, np.bincount(roots, counts) / intervals.count)
    is_uneven: Array = sizes > np.maximum(
        _CLEAR_RATIO * expected, expected + _CLEAR_ERRORS * np.sqrt(expected)
    )
    return is_uneven


def _described(
    found: list[_Found], intervals: Intervals, keeps_all: bool
) -> tuple[list[Array], list[Array]]:
    """The boxes and the rows of the clusters that are kept."""
    boxes, bits = list[Array](), list[Array]()
    held = dict[frozenset[int], Array]()  # the rows of the clusters kept, by subspace
    for units, size in found:
        columns = frozenset((units[0] // intervals.count).tolist())
        own = _units.covering_boxes(units)
        rows = intervals.rows_in(own)
        above = [each for subspace, each in held.items() if subspace > columns]
        if keeps_all or not above or 2 * _count(rows & np.bitwise_or.reduce(above)) < size:
            held[columns] = held.get(columns, 0) | rows
            boxes.append(own)
            bits.append(rows)
    return boxes, bits


def _partition(
    boxes: list[Array], bits: list[Array], intervals: Intervals, n: int
) -> tuple[Labels, list[int]]:
    """The rows' labels and the clusters'."""
    labels, groups = np.full(n, -1, np.int32), list[int]()
    members, reaches, taken = (
        list[Array](),
        list[Array](),
        np.zeros(intervals.sets.shape[1], np.uint64),
    )
    for _, level in itertools.groupby(zip(boxes, bits, strict=True), lambda each: each[0].shape[2]):
        borders = []
        for own, rows in level:
            near = intervals.rows_in(intervals.widened(own))
            shared = [_count(near & reach) for reach in reaches]
            if not shared or 4 * sum(shared) < _count(near):
                members.append(np.zeros_like(rows))
                reaches.append(near)
                shared = [0] * len(shared) + [n]
            groups.append(group := int(np.argmax(shared)))
            if shared[group] >= 0.9 * sum(shared):  # and otherwise it is the shadow of several
                members[group] |= rows & ~taken
                taken |= rows
                reaches[group] = reaches[group] | near
                borders.append((group, near))
        for group, near in borders:
            members[group] |= near & ~taken
            taken |= near
    inside = np.bitwise_or.reduce([np.zeros_like(taken), *bits])
    if 2 * (n - _count(taken)) > n - _count(inside):  # the others are a background, and no fringe
        members = [own & inside for own in members]
    rows_by_group = [*map(_rows_of, members)]
    numbers = np.argsort(np.argsort([rows[0] if len(rows) else n for rows in rows_by_group]))
    for number, rows in zip(numbers, rows_by_group, strict=True):
        labels[rows] = number
    return labels, [int(numbers[group]) if len(rows_by_group[group]) else -1 for group in groups]
