"""Clusters between the steep sides of a reachability plot (Ankerst et al. 1999, section 4.3)."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from clusterx._base.types import Array, Labels


@dataclasses.dataclass
class _Descent:
    first: int
    last: int
    highest_since: float = 0.0


def valleys(
    plot: Array, sources: Array | None, xi: float, most_flat: int, least_size: int
) -> list[tuple[int, int]]:
    """The first and last place of each cluster, after those inside it.

    `sources` are the predecessors' places, by which the ends are corrected.
    """
    places = None if sources is None else sources.tolist()
    found = _valleys(np.append(plot, [math.inf]), places, 1 - xi, most_flat)
    return [(first, last) for first, last in found if last - first + 1 >= least_size]


def smallest_of(spans: list[tuple[int, int]], n: int) -> Labels:
    """By place in the plot."""
    labels, count, taken_up_to = np.full(n, -1, np.int32), 0, -1
    for first, last in spans:
        if first > taken_up_to:
            labels[first : last + 1], count, taken_up_to = count, count + 1, last
    return labels


def _areas(plot: Array, ratio: float, most_flat: int) -> Iterator[tuple[bool, int, int]]:
    """Whether each steep area falls, and its first and last place."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        changes = plot[:-1] / plot[1:]
    falls, rises = changes >= 1 / ratio, changes <= ratio
    sides = {
        True: (falls.tolist(), (changes < 1).tolist()),
        False: (rises.tolist(), (changes > 1).tolist()),
    }
    last = -1
    for first in np.flatnonzero(falls | rises).tolist():
        if first <= last:
            continue
        is_fall, last = bool(falls[first]), first
        is_steep, turns_back = sides[is_fall]
        for place in range(first + 1, len(changes)):
            if is_steep[place]:
                last = place
            elif turns_back[place] or place - last > most_flat:
                break
        yield is_fall, first, last


def _valleys(
    plot: Array, sources: list[int] | None, ratio: float, most_flat: int
) -> Iterator[tuple[int, int]]:
    """Each rise with the falls before it that nothing between them rivals, the nearest first."""
    heights, descents, seen = plot.tolist(), list[_Descent](), 0
    for is_fall, first, last in _areas(plot, ratio, most_flat):
        highest, seen = max(heights[seen : first + 1]), last + 1
        descents = [
            each
            for each in descents
            if highest <= heights[each.first] * ratio and highest < math.inf
        ]
        for descent in descents:
            descent.highest_since = max(descent.highest_since, highest)
        if is_fall:
            descents.append(_Descent(first, last))
            continue
        for descent in reversed(descents):
            if descent.highest_since <= heights[last + 1] * ratio:
                start, end = _trimmed(heights, sources, descent, first, last, ratio)
                if start < end and end >= first:
                    yield start, end


def _trimmed(
    heights: list[float],
    sources: list[int] | None,
    descent: _Descent,
    rise: int,
    end: int,
    ratio: float,
) -> tuple[int, int]:
    """The higher side is cut level with the lower; then rows reached from outside are dropped."""
    start, left, right = descent.first, heights[descent.first], heights[end + 1]
    if left * ratio >= right:
        while heights[start + 1] > right and start < descent.last:
            start += 1
    elif right * ratio >= left:
        while heights[end - 1] > left and end > rise:
            end -= 1
    while (
        sources
        and start < end
        and heights[start] <= heights[end]
        and not start <= sources[end] < end
    ):
        end -= 1
    return start, end
