"""Colours and labels that all plots share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from clusterx._base.types import Array

# Okabe and Ito's colours, then some of P. Tol's: both sets were made for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#999933", "#882255", "#F0E442"),
)
NOISE = "#B8B8B8"
INK = "#333333"
MOST_TICKS = 40
_LONGEST_NAME = 28
_RGBA = to_rgba_array([*PALETTE, NOISE])


def colors_of(labels: Any) -> Any:
    labels = np.asarray(labels)
    return _RGBA[np.where(labels < 0, -1, labels % len(PALETTE))]


def plain(name: Any) -> str:
    """A user's text, cut short, and not read as a formula."""
    text = " ".join(str(name).split())
    text = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    return text.replace("$", r"\$")


def name_ticks(axis: Any, names: Iterable[Any], places: Any = None, **options: Any) -> None:
    """Name as many of the places as can be read."""
    texts = list(names)
    places = np.arange(len(texts)) if places is None else np.asarray(places)
    step = -(-len(texts) // MOST_TICKS) or 1
    axis.set_ticks(places[::step], [*map(plain, texts[::step])], **options)


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium")
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def legend(ax: Axes, **options: Any) -> None:
    """Beside the plot, where it hides nothing."""
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", **options)


def evenly(n: int, most: int) -> Array:
    """Up to `most` of n places, with both ends."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)
