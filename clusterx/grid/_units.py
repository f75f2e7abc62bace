"""CLIQUE's units. An item is column x n_intervals + interval; a unit is a rising row of items."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base import bins
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.labels import components
from clusterx._base.scales import check_spreads
from clusterx._base.types import Array

_CANDIDATES_AT_ONCE = 1 << 18


class Intervals(NamedTuple):
    sets: Array  # by item: a bit for each row
    count: int  # type: ignore[assignment]
    edges: Array  # by column

    @classmethod
    def of(cls, table: Table, count: int, job: Job) -> Intervals:
        (n, width), (lows, highs) = table.values.shape, bins.column_ends(table, job)
        spans, sets = highs - lows, np.zeros((width, count, -(-n // 64)), np.uint64)
        check_spreads(spans, table)
        frame = np.array(np.broadcast_arrays(lows, count / np.where(spans, spans, 1), count - 1))
        factors = np.full(width, sets.shape[2], np.uint64)
        _kernels.load("binning", 8).mark_rows(
            table.values, frame, factors, sets, job.sized(20 * n * width)
        )
        sets[spans == 0] = 0  # a constant column tells nothing
        return cls(sets.reshape(width * count, -1), count, np.linspace(lows, highs, count + 1).T)

    def counts_of(self, units: Array, job: Job) -> Array:
        counts = np.zeros(len(units), np.int64)
        if len(units):
            job.sized(len(units) * self.sets.shape[1] * 4)
            _kernels.load("binning", 8).count_units(
                self.sets, np.ascontiguousarray(units, np.int32), counts, job
            )
        return counts

    def widened(self, boxes: Array) -> Array:
        """The boxes with one more interval on each side, where there is one."""
        places = boxes % self.count
        return np.asarray(
            boxes - places + np.clip(places + np.array([[-1], [1]]), 0, self.count - 1)
        )

    def rows_in(self, boxes: Array) -> Array:
        """As bits. A box holds the first and the last item in each of its columns."""
        rows = np.zeros(self.sets.shape[1], np.uint64)
        for box in boxes:
            sides = [np.bitwise_or.reduce(self.sets[first : last + 1]) for first, last in box.T]
            rows |= np.bitwise_and.reduce(sides)
        return rows


def group_numbers(rows: Array) -> Array:
    """Equal rows get one number, and the numbers rise as the rows do."""
    order, numbers = (
        np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows)),
        np.empty(len(rows), int),
    )
    numbers[order] = np.append([0], np.diff(rows[order], axis=0).any(axis=1).cumsum())[: len(rows)]
    return numbers


def candidates(units: Array, count: int) -> Iterator[Array]:
    """Join each sorted unit with the later ones that differ from it only by a later last column."""
    keys = group_numbers(units[:, :-1]) * (1 << 31) + units[:, -1] // count
    firsts, ends = np.searchsorted(keys, keys, "right"), np.searchsorted(keys, keys | (1 << 31) - 1)
    totals = np.cumsum(ends - firsts)
    for part in np.split(
        np.arange(len(units)), np.flatnonzero(np.diff(totals // _CANDIDATES_AT_ONCE)) + 1
    ):
        lengths = (ends - firsts)[part]
        partners = np.arange(lengths.sum()) + np.repeat(
            firsts[part] - lengths.cumsum() + lengths, lengths
        )
        yield np.column_stack([np.repeat(units[part], lengths, axis=0), units[partners, -1]])


def best_covering(units: Array, counts: Array, count: int, most: int) -> Array:
    """Which units lie in the subspaces that cover the most rows, up to about `most` units."""
    subspaces = group_numbers(units // count)
    order = np.argsort(-np.bincount(subspaces, counts), kind="stable")
    sizes = np.bincount(subspaces)[order]
    return np.isin(subspaces, order[sizes.cumsum() - sizes < most])


def joined(units: Array, count: int) -> Array:
    """For each unit, the first one of its subspace that a chain of common faces leads to."""
    ends, other_ends = [], []
    for place in range(units.shape[1]):
        lines = group_numbers(np.delete(units, place, axis=1))
        order = np.lexsort((units[:, place], lines))
        items = units[order, place]
        touches = (np.diff(lines[order]) == 0) & (np.diff(items) == 1) & (items[1:] % count > 0)
        ends.append(order[:-1][touches])
        other_ends.append(order[1:][touches])
    return components(len(units), np.concatenate(ends), np.concatenate(other_ends))


def covering_boxes(units: Array) -> Array:
    """Maximal boxes grown greedily from the units, without those that the others cover."""
    inside, covers = set(map(tuple, units.tolist())), dict[tuple[int, ...], int]()
    boxes = []
    for start in sorted(inside):
        if start in covers:
            continue
        members = [start]
        for place in range(len(start)):
            layer = members.copy()
            for step in (-1, 1):
                offset = step
                while inside.issuperset(
                    moved := [
                        (*unit[:place], unit[place] + offset, *unit[place + 1 :]) for unit in layer
                    ]
                ):
                    members, offset = members + moved, offset + step
        boxes.append(members)
        covers.update({unit: covers.get(unit, 0) + 1 for unit in members})
    kept = []
    for members in sorted(boxes, key=len):
        if all(covers[unit] > 1 for unit in members):
            covers.update({unit: covers[unit] - 1 for unit in members})
        else:
            kept.append((min(members), max(members)))
    return np.array(kept[::-1])
