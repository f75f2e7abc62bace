"""Dendrograms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

import clusterx as cx
from clusterx._base.arguments import whole_number
from clusterx._base.types import Array
from clusterx.hierarchy import _nodes
from clusterx.plot._style import INK, colors_of, label, plain
from clusterx.plot._subject import Subject

_MOST_NAMED = 150
_MOST_WHOLE = 60
_BRANCHES = 30


def dendrogram(
    ax: Axes,
    subject: Subject,
    k: int | None = None,
    height: float | None = None,
    max_leaves: int | None = None,
) -> None:
    """A larger tree shows its top: each leaf is then a subtree, with its size in brackets."""
    tree: cx.Tree = getattr(subject.result, "tree", subject.result)
    is_cut = k is not None or height is not None
    labels = tree.cut(k, height=height) if is_cut else getattr(subject.result, "labels", None)
    matrix, n = tree.matrix, tree.n_leaves
    if max_leaves is None:
        max_leaves = _MOST_WHOLE if n <= _MOST_WHOLE else _BRANCHES
    n_shown = min(n, whole_number(max_leaves, "max_leaves", 2))
    first = 2 * n - n_shown  # the lowest merge that is drawn
    pairs = _nodes.children(matrix[first - n :])
    leaves = pairs[pairs < first] if n > 1 else np.zeros(1, int)
    leaves = leaves[np.argsort(_nodes.starts(matrix)[leaves])]
    places = {int(leaf): (float(x), 0.0) for x, leaf in enumerate(leaves)}
    by_node = np.zeros(2 * n - 1, int) if labels is None else _shared_labels(matrix, labels)
    lines, nodes = [], []
    for node, pair in enumerate(pairs.tolist(), first):
        top = matrix[node - n, 2]
        middle = (places[pair[0]][0] + places[pair[1]][0]) / 2
        lines += [[places[child], (places[child][0], top), (middle, top)] for child in pair]
        nodes += pair
        places[node] = middle, top
    colors = [INK if by_node[node] == -2 else colors_of(by_node[node]) for node in nodes]
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=1.2))
    if k is not None and 1 < k < n:
        height = float(tree.heights[[-k, 1 - k]].mean())
    if height is not None:
        ax.axhline(height, color=INK, linestyle="--", linewidth=0.8)
    ax.autoscale_view()
    ax.set(xlim=(-1, n_shown), ylim=(0, None))
    names = [
        f"({matrix[leaf - n, 3]:,.0f})"
        if leaf >= n
        else plain(tree.names[leaf] if tree.names else leaf)
        for leaf in (leaves.tolist() if n_shown <= _MOST_NAMED else [])
    ]
    points = 72 * ax.bbox.width / ax.figure.dpi / (n_shown + 1)
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=min(9, points))
    ax.tick_params(axis="x", length=0)
    title = f"{tree.method.capitalize()} linkage" if tree.method else "Tree"
    x = f"the top {n_shown:,} branches of {n:,} leaves, with (sizes)" if n_shown < n else ""
    label(ax, title, x, "height")


def _shared_labels(matrix: Array, labels: Array) -> Array:
    """By node: the label of its leaves that are not noise; -1 if all are, and -2 if they differ."""
    highest = _nodes.largest_below(matrix, labels)
    lowest = -_nodes.largest_below(matrix, np.where(labels < 0, -np.inf, -labels))
    return np.concatenate([labels, np.where(lowest >= highest, highest, -2)]).astype(int)
