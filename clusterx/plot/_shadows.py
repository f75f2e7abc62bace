"""Leisch's neighbourhood graph and stripes plot."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

import clusterx as cx
from clusterx._base.labels import grouped
from clusterx.plot._projection import plane_of
from clusterx.plot._scatter import draw_points, middles, name_places, spread_out
from clusterx.plot._style import INK, MOST_TICKS, colors_of, evenly, label, name_ticks
from clusterx.plot._subject import Subject

_MOST_STRIPES = 20_000
_MOST_EDGES = 2000


def _shadow(subject: Subject) -> cx.Shadow:
    result = subject.result
    return result if isinstance(result, cx.Shadow) else cx.shadow(subject.X, result)


def graph(ax: Axes, subject: Subject, columns: Sequence[Any] | None = None) -> None:
    found, plane = _shadow(subject), plane_of(subject.items, columns, subject.job)
    if len(found.labels) != subject.items.n_rows:
        raise ValueError(
            f"X has {subject.items.n_rows:,} rows, but the result has {len(found.labels):,}"
        )
    labels, k = found.labels[plane.rows], len(found.closeness)
    draw_points(ax, plane, labels, range(k), "Centres, joined by their closeness", alpha=0.45)
    places = middles(spread_out(plane, labels), labels, k)
    closeness = np.triu(found.closeness + found.closeness.T, 1) / 2
    ends = np.argwhere(closeness)
    ends = ends[np.argsort(-closeness[*ends.T])[:_MOST_EDGES]]
    ax.add_collection(
        LineCollection(list(places[ends]), linewidths=0.3 + 10 * closeness[*ends.T], colors=INK)
    )
    if k <= MOST_TICKS and not ax.texts:
        name_places(ax, places, range(k))


def stripes(ax: Axes, subject: Subject) -> None:
    found = _shadow(subject)
    k = len(found.closeness)
    for side, centers in enumerate((found.labels, found.second)):
        distances = found.distances[:, side]
        by_distance = np.argsort(distances)
        order, offsets = grouped(centers[by_distance], k)
        picks = [
            start + evenly(end - start, _MOST_STRIPES // k + 2)
            for start, end in itertools.pairwise(offsets)
        ]
        rows = by_distance[order[np.concatenate(picks)]]
        left = centers[rows] - 0.42 + 0.44 * side
        ax.hlines(
            distances[rows],
            left,
            left + 0.4,
            colors=colors_of(found.labels[rows]),
            linewidth=0.7,
            alpha=0.8,
            rasterized=len(rows) > 2000,
        )
    name_ticks(ax.xaxis, range(k))
    ax.set_ylim(bottom=0)
    label(
        ax,
        "Left: members. Right: rows that have this centre second",
        "cluster",
        "distance to the centre",
    )
