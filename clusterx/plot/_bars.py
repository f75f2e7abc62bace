"""Bars, by cluster or by row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

import clusterx as cx
from clusterx._base.labels import grouped
from clusterx._base.types import Array
from clusterx.plot._style import (
    INK,
    MOST_TICKS,
    PALETTE,
    colors_of,
    evenly,
    label,
    name_ticks,
    whole_ticks,
)
from clusterx.plot._subject import Subject
from clusterx.validation._labelled import with_labels
from clusterx.validation._sampling import drawn_rows, sampled
from clusterx.validation.silhouette import silhouette_of

_PAIR_ROWS = 10_000
_MOST_STEPS = 300  # per cluster
_MOST_BARS = 200


def _bars(ax: Axes, names: Any, heights: Array, **options: Any) -> None:
    if len(heights) <= _MOST_BARS:
        ax.bar(np.arange(len(heights)), heights, color=colors_of(np.arange(len(heights))))
    else:
        ax.stairs(heights, np.arange(len(heights) + 1) - 0.5, fill=True, color=PALETTE[0])
    name_ticks(ax.xaxis, names, **{"rotation": 90 * (len(heights) > MOST_TICKS // 2)} | options)


def sizes(ax: Axes, subject: Subject) -> None:
    _bars(ax, range(subject.result.k), subject.result.sizes)
    label(ax, "Sizes", "cluster", "rows")


def within(ax: Axes, subject: Subject) -> None:
    found = subject.result
    _bars(ax, found.classes, found.by_cluster)
    label(
        ax,
        f"{found.explained:.1%} of the variance is explained",
        "cluster",
        "within sum of squares",
    )


def scores(ax: Axes, subject: Subject) -> None:
    table, order = subject.result.table, subject.result.order
    _bars(ax, table["name"][order], table["score"][order], rotation=30, ha="right")
    label(ax, "Candidates, from best to worst", "", "silhouette, with noise as 0")


def neighbors(ax: Axes, subject: Subject) -> None:
    found = subject.result
    if isinstance(found, cx.Neighbors):
        values, x = found.distances[:, -1], f"distance to neighbour {found.distances.shape[1]}"
    else:
        values, x = np.diff(found.offsets), "neighbours within the radius"
    ax.hist(values, bins=min(50, len(np.unique(values))), color=PALETTE[0])
    whole_ticks(ax.yaxis)
    label(ax, "Neighbours", x, "rows")


def silhouette(ax: Axes, subject: Subject) -> None:
    found, of_some = subject.result, ""
    if not isinstance(found, cx.Silhouette):
        rows = drawn_rows(subject.items.n_rows, _PAIR_ROWS, 0)
        found = silhouette_of(
            sampled(with_labels(subject.items, subject.labels), rows), subject.job
        )
        of_some = "" if rows is None else f", of {len(rows):,} sampled rows"
    k = len(found.classes)
    order, offsets = grouped(found.clusters, k)
    tops = offsets[:-1] + np.arange(k) * 0.25 * offsets[-1] / max(k, 10)
    for j in evenly(k, 5 * _MOST_BARS):
        values = np.sort(found.values[order[offsets[j] : offsets[j + 1]]])[::-1]
        edges = evenly(len(values) + 1, _MOST_STEPS)
        ax.stairs(
            values[(edges[:-1] + edges[1:]) // 2],
            tops[j] + edges,
            orientation="horizontal",
            fill=True,
            color=colors_of(j),
        )
    ax.axvline(found.score, color=INK, linestyle="--", linewidth=0.8)
    name_ticks(ax.yaxis, found.classes, tops + found.sizes / 2)
    ax.yaxis.set_inverted(True)
    ax.set_xlim(right=1)
    label(ax, f"Mean silhouette {found.score:.3f}{of_some}", "silhouette", "cluster")
