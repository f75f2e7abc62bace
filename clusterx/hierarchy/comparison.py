"""The distance between two trees."""

import numpy as np

from clusterx._base.arguments import one_of
from clusterx._base.job import Job
from clusterx._base.types import Array, Bar, TableLike
from clusterx.hierarchy import _cophenetic, _nodes
from clusterx.hierarchy.tree import Tree

_MEASURES = ("robinson_foulds", "cophenetic")


def tree_distance(
    a: Tree | TableLike,
    b: Tree | TableLike,
    measure: str = "robinson_foulds",
    *,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> float:
    """How unlike two trees of the same rows are.

    Parameters
    ----------
    a, b : Tree or linkage matrix
        If both have names, leaves are matched by name.
    measure : {"robinson_foulds", "cophenetic"}
        The number of clusters that only one of the trees has, from 0 to 2 (n - 2); or 1 minus
        the correlation of their cophenetic distances.
    n_threads, progress
        As in `linkage`.

    References
    ----------
    D. F. Robinson and L. R. Foulds (1981), Comparison of phylogenetic trees. W. H. E. Day (1985),
    Optimal algorithms for comparing trees with labeled leaves.

    Examples
    --------
    >>> X = [[0], [2], [5], [9]]
    >>> cx.tree_distance(cx.linkage(X, "single"), cx.linkage(X, "complete"))
    2.0
    """
    job = Job(n_threads, progress)
    one_of(measure, "measure", _MEASURES)
    first, second = (tree if isinstance(tree, Tree) else Tree.from_matrix(tree) for tree in (a, b))
    other = _matched(second, first)
    if measure == "robinson_foulds":
        return float(_robinson_foulds(first.matrix, other))
    sides = {
        "the heights of a": _cophenetic.tree_pairs(first.matrix),
        "the heights of b": _cophenetic.tree_pairs(other),
    }
    return 1 - _cophenetic.correlation(sides, "tree_distance", job)


def _matched(b: Tree, a: Tree) -> Array:
    """The matrix of b, with its leaves numbered as in a."""
    n = a.n_leaves
    if b.n_leaves != n:
        raise ValueError(f"a has {n:,} leaves, but b has {b.n_leaves:,}")
    if a.names is None or b.names is None or a.names == b.names:
        return b.matrix
    rows = {name: row for row, name in enumerate(a.names)}
    if absent := [name for name in b.names if name not in rows]:
        raise ValueError(
            f"b has the leaf {absent[0]!r}, and a does not. To match leaves by position, pass "
            "b.matrix."
        )
    if len(set(b.names)) < n:
        raise ValueError(
            "leaves cannot be matched by name, since names repeat. To match them by position, "
            "pass b.matrix."
        )
    return _nodes.renumbered(b.matrix, np.array([*map(rows.get, b.names), *range(n, 2 * n - 1)]))


def _robinson_foulds(a: Array, b: Array) -> int:
    """In the order of a's dendrogram, each of its clusters is a run of leaves."""
    n = len(a) + 1
    starts = _nodes.starts(a).astype(np.int64)
    first, last = -_nodes.largest_below(b, -starts[:n]), _nodes.largest_below(b, starts[:n])
    is_run = last - first + 1 == b[:, 3]
    runs = first[is_run].astype(np.int64) * (n + 1) + b[is_run, 3].astype(np.int64)
    shared = np.intersect1d(runs, starts[n:] * (n + 1) + _nodes.sizes(a)[n:], assume_unique=True)
    return 2 * (n - 1 - len(shared))
