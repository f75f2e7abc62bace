"""Heat maps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

import clusterx as cx
from clusterx._base.summaries import column_names
from clusterx._base.types import Array
from clusterx.plot._style import MOST_TICKS, label, name_ticks
from clusterx.plot._subject import Subject

_MOST_WRITTEN = 15  # rows or columns


def _heat_map(
    ax: Axes, values: Array, rows: Any, columns: Any, form: str, unit: str, **options: Any
) -> None:
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **options)
    ax.figure.colorbar(image, ax=ax, label=unit)
    name_ticks(ax.yaxis, rows)
    name_ticks(ax.xaxis, columns, rotation=40, ha="right", rotation_mode="anchor")
    if max(values.shape) <= _MOST_WRITTEN:
        is_dark = image.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5
        for (row, column), value in np.ndenumerate(values):
            color = "white" if is_dark[row, column] else "black"
            ax.text(
                column,
                row,
                format(value, form),
                color=color,
                ha="center",
                va="center",
                fontsize="small",
            )


def profiles(ax: Axes, subject: Subject) -> None:
    """Of many columns, those that set the clusters apart most."""
    found = subject.result
    if not isinstance(found, cx.Description):
        found = cx.describe(subject.numbers, subject.labels)
    names = column_names(found.columns, found.centers.shape[1])
    reaches = np.abs(found.contrasts).max(axis=0)
    shown = np.sort(np.argsort(-reaches, kind="stable")[:MOST_TICKS])
    limit, unit = float(reaches.max()) or 1, "standard deviations from the overall mean"
    _heat_map(
        ax,
        found.contrasts[:, shown],
        found.classes,
        [names[j] for j in shown],
        "+.1f",
        unit,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
    )
    some = f": the {len(shown)} of {len(names):,} columns that differ most" * (
        len(shown) < len(names)
    )
    label(ax, f"Profiles{some}", "", "cluster")


def contingency(ax: Axes, subject: Subject) -> None:
    found = subject.result
    _heat_map(ax, found.table, found.classes, found.true_classes, ",", "rows", cmap="Blues")
    label(ax, f"Adjusted Rand index {found.ari:.3f}", "true class", "label")
