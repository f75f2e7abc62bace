"""Rows as points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Rectangle

import clusterx as cx
from clusterx._base.labels import coded
from clusterx._base.types import Array
from clusterx.plot._projection import Plane, plane_of
from clusterx.plot._style import INK, PALETTE, colors_of, label, legend, name_ticks, plain
from clusterx.plot._subject import Subject

_Columns = Sequence[Any] | None
_MOST_POINTS = 30_000
_GRID_SIDE = 300
_MOST_NAMED = 40


def _visible(points: Array) -> Array:
    """A shuffled sample, and a row from each cell of a fine grid, so that no outlier is lost."""
    order = np.random.default_rng(0).permutation(len(points))
    if len(points) <= _MOST_POINTS:
        return order
    places = np.nan_to_num(points[order])
    lows, spans = places.min(axis=0), np.ptp(places, axis=0)
    x, y = ((places - lows) / np.where(spans > 0, spans, 1) * (_GRID_SIDE - 1)).astype(int).T
    by_cell = np.zeros(_GRID_SIDE**2, int)
    by_cell[x * _GRID_SIDE + y] = np.arange(len(points))
    return order[np.union1d(by_cell, np.arange(_MOST_POINTS))]


def spread_out(plane: Plane, labels: Array) -> Array:
    """One column gets a band for each cluster."""
    if not plane.is_line:
        return plane.points
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
    return np.column_stack([plane.points[:, 0], labels + jitter])


def middles(points: Array, labels: Array, k: int) -> Array:
    """NaN for a cluster without rows."""
    is_kept = (labels >= 0) & np.isfinite(points).all(axis=1)
    sums = [np.bincount(labels[is_kept], side, k) for side in points[is_kept].T]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.transpose(sums) / np.bincount(labels[is_kept], minlength=k)[:, None])


def draw_points(
    ax: Axes,
    plane: Plane,
    labels: Array,
    names: Sequence[Any],
    title: str,
    areas: Any = 1,
    alpha: float = 0.8,
) -> None:
    """`labels` and any `areas` are those of the plane's points."""
    points = spread_out(plane, labels)
    shown = _visible(points)
    shown = shown[np.argsort(labels[shown] >= 0, kind="stable")]  # noise at the back
    area = np.clip(12_000 / len(shown), 2, 22) * np.broadcast_to(areas, len(points))[shown]
    ax.scatter(
        points[shown, 0],
        points[shown, 1],
        s=area,
        c=colors_of(labels[shown]),
        alpha=alpha,
        linewidths=0,
        rasterized=len(shown) > 2000,
    )
    label(ax, title, plane.titles[0], plane.titles[1] or "cluster")
    if plane.is_line:
        name_ticks(ax.yaxis, names)
    if len(names) <= len(PALETTE):
        keys = [*enumerate(map(plain, names)), *[(-1, "noise")] * bool((labels < 0).any())]
        marks = [Line2D([], [], marker="o", linestyle="", color=colors_of(j)) for j, _ in keys]
        legend(ax, handles=marks, labels=[text for _, text in keys])
    elif len(names) <= _MOST_NAMED and not plane.is_line:  # colours repeat
        name_places(ax, middles(points, labels, len(names)), names)


def name_places(ax: Axes, places: Array, names: Sequence[Any]) -> None:
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
    for (x, y), name in zip(places, names, strict=True):
        if np.isfinite(x):
            ax.text(x, y, plain(name), ha="center", va="center", fontsize="small", bbox=box)


def _clusters(ax: Axes, subject: Subject, columns: _Columns, title: str, areas: Any = 1) -> Plane:
    plane = plane_of(subject.items, columns, subject.job)
    draw_points(ax, plane, subject.labels[plane.rows], range(subject.result.k), title, areas)
    return plane


def clusters(ax: Axes, subject: Subject, columns: _Columns = None) -> None:
    fit = subject.result
    if columns is None and isinstance(fit, cx.CliqueResult) and fit.clusters:
        columns = max(fit.clusters, key=lambda each: len(each.dimensions) > 1).dimensions[:2]
        columns = [fit.columns[place] for place in columns] if fit.columns else columns
    _clusters(ax, subject, columns, "Clusters")


def ellipses(ax: Axes, subject: Subject, columns: _Columns = None) -> None:
    fit = subject.result
    plane = _clusters(ax, subject, columns, "Components, at 1 and 2 standard deviations")
    assert plane.basis is not None
    means = (fit.means - plane.origin) @ plane.basis
    for j, (mean, covariance) in enumerate(zip(means, fit.covariances, strict=True)):
        variances, axes = np.linalg.eigh(plane.basis.T @ covariance @ plane.basis)
        short, long = 2 * np.sqrt(np.maximum(variances, 0))
        if plane.is_line:
            mean, short = (mean[0], j), 0.4
        angle = float(np.degrees(np.arctan2(axes[1, 1], axes[0, 1])))
        for size, style in ((1, "-"), (2, "--")):
            ax.add_patch(
                Ellipse(
                    tuple(mean),
                    size * long,
                    size * short,
                    angle=angle,
                    fill=False,
                    color=INK,
                    linestyle=style,
                    linewidth=0.9,
                )
            )
    ax.autoscale_view()


def uncertainty(ax: Axes, subject: Subject, columns: _Columns = None) -> None:
    fit = subject.result
    doubts = 1 - fit.predict_proba(subject.X).max(axis=1) if subject.is_given else fit.uncertainty
    _clusters(ax, subject, columns, "Larger points are less certain", 0.25 + 12 * doubts)


def classes(ax: Axes, subject: Subject, columns: _Columns = None) -> None:
    """The predicted classes of given rows, or else those of the rows that the classifier keeps."""
    fit = subject.result
    items, codes, names, title = fit._exemplars.items, fit.center_classes, fit.classes, "Classes"
    if subject.is_given or items.metric == "precomputed":
        items, title = subject.items, "Predicted classes"
        codes, names = coded(fit.predict(subject.X), "the classes")
    plane = plane_of(items.take(np.arange(len(codes))), columns, subject.job)
    draw_points(ax, plane, codes[plane.rows], names.tolist(), title)


def boxes(ax: Axes, subject: Subject) -> None:
    cluster = subject.result
    corners = np.pad(cluster.boxes, ((0, 0), (0, 0), (0, 1)))[:, :, :2]
    corners[:, 1, 1] += len(cluster.names) == 1
    for low, high in corners:
        ax.add_patch(Rectangle(tuple(low), *(high - low), color=PALETTE[0], alpha=0.5))
    ax.autoscale_view()
    x, y = [*map(plain, cluster.names), ""][:2]
    label(ax, f"The boxes of a cluster of {cluster.size:,} rows", x, y)


def cells(ax: Axes, subject: Subject) -> None:
    found = subject.result
    is_line = found.means.shape[1] == 1
    heights = found.counts if is_line else found.means[:, 1]
    ax.figure.colorbar(
        ax.scatter(found.means[:, 0], heights, s=12, c=found.counts, cmap="cividis"),
        ax=ax,
        label="rows",
    )
    label(ax, f"The means of cells of size {found.size:.4g}", "x0", "rows" if is_line else "x1")
