"""Curves over k, and along rows."""

import itertools
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from clusterx._base.types import Array
from clusterx.plot._style import INK, PALETTE, colors_of, evenly, label, legend, whole_ticks
from clusterx.plot._subject import Subject
from clusterx.validation.choice import LOWER_IS_BETTER

_MOST_POINTS = 4000
_MARKERS = "osD^v<>"
_K = "number of clusters"
_TITLES = {
    "elbow": "log within sum of squares",
    "explained": "share of the variance explained",
    "calinski_harabasz": "Calinski-Harabasz",
    "gap": "gap",
    "silhouette": "silhouette",
    "davies_bouldin": "Davies-Bouldin",
    "bic": "BIC",
}


def _mark_k(ax: Axes, k: int | None, title: str, y: str) -> None:
    if k is not None:
        ax.axvline(k, color=INK, linestyle="--", linewidth=0.8)
    whole_ticks(ax.xaxis)
    label(ax, title, _K, y)


def _curves(ax: Axes, ks: tuple[int, ...], curves: dict[str, Array]) -> None:
    styles = zip(itertools.cycle(PALETTE[:-1]), itertools.cycle(_MARKERS))
    for (name, values), (color, marker) in zip(curves.items(), styles, strict=False):
        ax.plot(ks, values, color=color, marker=marker, markersize=4, linewidth=1.2, label=name)
    if len(curves) > 1:
        legend(ax)


def _criterion(ax: Axes, subject: Subject, name: str) -> None:
    choice = subject.result
    values = choice.explained if name == "explained" else choice.table.get(name)
    if values is None:
        raise ValueError(f'"{name}" was not among the criteria')
    _curves(ax, choice.ks, {name: values})
    k = choice.k if name == "explained" else choice.picks.get(name)
    _mark_k(ax, k, "" if k is None else f"k = {k}", _TITLES[name])


def _drawing(name: str) -> Callable[[Axes, Subject], None]:
    return lambda ax, subject: _criterion(ax, subject, name)


OF_ONE_CRITERION = {name: _drawing(name) for name in _TITLES}


def criteria(ax: Axes, subject: Subject) -> None:
    choice, curves = subject.result, {}
    for name, values in list(choice.table.items())[1:]:
        values = np.where(np.isfinite(values), values, np.nan)
        values = -values if name in (*LOWER_IS_BETTER, "elbow") else values
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        scaled = curves[name.replace("_", "-")] = (values - low) / (high - low or 1)
        if (pick := choice.picks.get(name)) is not None:
            ax.plot(
                pick, scaled[choice.ks.index(pick)], "o", color=INK, fillstyle="none", markersize=11
            )
    _curves(ax, choice.ks, curves)
    _mark_k(
        ax,
        choice.k,
        f"k = {choice.k}. A ring is a criterion's own pick",
        "from worst (0) to best (1)",
    )


def gap(ax: Axes, subject: Subject) -> None:
    found = subject.result
    ax.errorbar(
        found.ks, found.gap, found.se, color=PALETTE[0], marker="o", markersize=4, capsize=3
    )
    _mark_k(ax, found.k, f"Gap statistic: k = {found.k}", "gap, with its standard error")


def gap_elbow(ax: Axes, subject: Subject) -> None:
    found = subject.result
    _curves(ax, found.ks, {"the rows": found.log_w, "uniform rows": found.log_w + found.gap})
    _mark_k(ax, found.k, f"Gap statistic: k = {found.k}", _TITLES["elbow"])


def models(ax: Axes, subject: Subject) -> None:
    found = subject.result
    _curves(ax, found.ks, dict(zip(found.models, found.table.T, strict=True)))
    title = f"{found.best.model} with k = {found.best.k} is best"
    _mark_k(ax, found.best.k, title, f"{found.criterion.upper()} (lower is better)")


def k_distances(ax: Axes, subject: Subject) -> None:
    found = subject.result
    n = len(found.distances)
    places = np.union1d(evenly(n, _MOST_POINTS), np.arange(max(n - _MOST_POINTS, 0), n))
    ax.plot(places, found.distances[places], color=PALETTE[0])
    ax.axhline(found.eps, color=INK, linestyle="--", linewidth=0.8)
    y = f"eps that makes a row core, with min_samples {found.min_samples}"
    label(ax, f"The knee is at eps {found.eps:.4g}", "rows, by rising distance", y)


def reachability(
    ax: Axes,
    subject: Subject,
    eps: float | None = None,
    xi: float | None = None,
    min_cluster_size: int | None = None,
) -> None:
    """Of many rows, each bar is the highest of a stretch, so that no ridge is lost."""
    found = subject.result
    heights = found.reachability[found.order]
    top = 1.05 * max(heights[np.isfinite(heights)].max(initial=0), eps or 0) or 1
    labels = np.zeros(len(heights), int)
    if eps is not None or xi is not None:
        labels = found.cut(eps, xi=xi, min_cluster_size=min_cluster_size)[found.order]
    edges = evenly(len(heights) + 1, _MOST_POINTS)
    bars, owners = np.maximum.reduceat(np.minimum(heights, top), edges[:-1]), labels[edges[:-1]]
    owners = np.where(owners < 0, -1, owners % len(PALETTE))
    for owner in np.unique(owners):
        own = np.where(owners == owner, bars, np.nan)
        ax.stairs(own, edges, fill=True, color=colors_of(owner), linewidth=0.4)
    if eps is not None:
        ax.axhline(eps, color=INK, linestyle="--", linewidth=0.8)
    ax.set(xlim=(0, len(heights)), ylim=(0, top))
    label(ax, "Clusters are valleys", "rows, in OPTICS order", "reachability")
