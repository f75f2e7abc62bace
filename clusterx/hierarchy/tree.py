"""The result of a hierarchical clustering."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import FLOAT64, Columns, numeric_cells
from clusterx._base.job import Job
from clusterx._base.memory import result_array
from clusterx._base.result import Clustering, Result, frozen
from clusterx._base.summaries import Summary, TextTable, counted
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx._kernels import direct
from clusterx._kernels import trees as kernel
from clusterx.distance._engine import store_pairs
from clusterx.distance._items import as_items, finite_pairs
from clusterx.distance.metrics import Metric
from clusterx.hierarchy import _cophenetic, _newick, _nodes

MAX_LEAVES = 10**9
_CUTS_SHOWN = 10
_SIZES_SHOWN = 6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tree(Result):
    """A hierarchy of n rows, from `linkage` or `Tree.from_matrix`.

    Attributes
    ----------
    matrix : ndarray of float64, shape (n - 1, 4)
        SciPy's format, also given by ``np.asarray(tree)``. Row i holds two nodes, the height at
        which they merge into node n + i, and the leaves under it. Nodes below n are rows.
    method : str or None
    names : tuple or None
        A name for each row.
    """

    matrix: Floats
    method: str | None = None
    names: Columns = None

    def __post_init__(self) -> None:
        _nodes.check_matrix(self.matrix)
        super().__post_init__()

    @classmethod
    def from_matrix(cls, Z: TableLike, *, names: Iterable[Hashable] | None = None) -> Self:
        """A tree from a copy of a linkage matrix in SciPy's format, which is checked.

        Examples
        --------
        >>> cx.Tree.from_matrix([[0, 2, 1.0, 2], [1, 3, 4.0, 3]], names="abc").leaves
        ('b', 'a', 'c')
        """
        is_empty = getattr(Z, "shape", None) == (0, 4)
        cells = np.empty((0, 4)) if is_empty else numeric_cells(Z, "Z", False)[0]
        return cls(cells.astype(FLOAT64, order="C"), None, leaf_names(names, len(cells) + 1))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype, copy=copy)

    @property
    def n_leaves(self) -> int:
        return len(self.matrix) + 1

    @property
    def heights(self) -> Floats:
        """Of the merges, in their order. They rise, except for centroid and median linkage."""
        return self.matrix[:, 2]

    @functools.cached_property
    def order(self) -> Labels:
        """The rows from left to right in the dendrogram."""
        order = np.empty(self.n_leaves, np.int32)
        order[_nodes.starts(self.matrix)[: self.n_leaves]] = np.arange(self.n_leaves)
        return frozen(order)

    @property
    def leaves(self) -> tuple[Hashable, ...]:
        """The names, or failing those the row numbers, from left to right."""
        rows = self.order.tolist()
        return tuple(rows if self.names is None else map(self.names.__getitem__, rows))

    def cut(
        self,
        k: int | Iterable[int] | None = None,
        *,
        height: float | Iterable[float] | None = None,
    ) -> Labels:
        """Each row's cluster, numbered by their first rows. A list of cuts gives a row each.

        Parameters
        ----------
        k : int or list
            Apply the first n - k merges, which leaves exactly k clusters.
        height : float or list
            Keep the subtrees whose merges are all at most this high.

        Examples
        --------
        >>> tree = cx.linkage([[0], [1], [5], [7]], "single")
        >>> tree.cut([2, 3])
        array([[0, 0, 1, 1],
               [0, 0, 1, 2]], dtype=int32)
        >>> tree.cut(height=1.5)
        array([0, 0, 1, 2], dtype=int32)
        """
        if (k is None) == (height is None):
            raise TypeError("cut takes either k or height")
        n, asked = self.n_leaves, k if height is None else height
        asked = asked[()] if isinstance(asked, np.ndarray) else asked
        is_list = isinstance(asked, Iterable) and not isinstance(asked, str)
        cuts: list[Any] = list(asked) if isinstance(asked, Iterable) and is_list else [asked]
        limits: list[float]
        if height is None:
            levels, limits = np.arange(1, n), [n - _cluster_count(cut, n) for cut in cuts]
        else:
            limits = [_height(cut) for cut in cuts]
            levels = _nodes.largest_below(self.matrix, np.zeros(n), self.heights)
        labels = result_array((len(cuts), n), np.dtype(np.int32), "Make fewer cuts at a time.")
        tops = np.empty(2 * n - 1, np.int32)
        for row, limit in zip(labels, limits, strict=True):
            kernel.label_leaves(self.matrix, (levels <= limit).view(np.int8), tops, row)
        return labels if is_list else labels[0]

    def cophenetic(self, *, n_threads: int | None = None, progress: bool | Bar = False) -> Floats:
        """The height at which each two rows first share a cluster, in condensed form.

        Examples
        --------
        >>> cx.linkage([[0], [1], [5]], "complete").cophenetic()
        array([1., 5., 5.])
        """
        job, n = Job(n_threads, progress), self.n_leaves
        alternative = "cophenetic_correlation and tree_distance do without it."
        out = result_array((n * (n - 1) // 2,), FLOAT64, alternative)
        with job.showing("cophenetic", "rows", n):
            store_pairs(_cophenetic.tree_pairs(self.matrix), out, job)
        return out

    def cophenetic_correlation(
        self,
        D: TableLike,
        *,
        metric: Metric | None = "precomputed",
        n_threads: int | None = None,
        progress: bool | Bar = False,
    ) -> float:
        """How faithful the tree is: the correlation of its heights with the distances, over pairs.

        Parameters
        ----------
        D : distances, square or condensed
            Or the rows themselves, with their `metric`. No matrix is then made at all.

        Examples
        --------
        >>> X = [[0], [1], [5], [7]]
        >>> round(cx.linkage(X, "average").cophenetic_correlation(X, metric="euclidean"), 4)
        0.902
        """
        job = Job(n_threads, progress)
        items = as_items(D, metric, job, "D")
        if items.n_rows != self.n_leaves:
            raise ValueError(
                f"D is for {counted(items.n_rows, 'row')}, but the tree has {self.n_leaves:,}"
            )
        sides = {
            "the tree's heights": _cophenetic.tree_pairs(self.matrix),
            "the distances": finite_pairs(items, job),
        }
        return _cophenetic.correlation(sides, "cophenetic_correlation", job)

    def to_newick(self) -> str:
        """The tree in Newick format. A branch's length is the difference of its ends' heights.

        Examples
        --------
        >>> cx.linkage([[0], [1], [5]], "single", names=["a", "b", "c d"]).to_newick()
        "('c d':4.0,(a:1.0,b:1.0):3.0);"
        """
        return _newick.newick(self.matrix, self.names or range(self.n_leaves))

    def __repr__(self) -> str:
        return f"<Tree: {self._headline()}>"

    def summary(self) -> Summary:
        """The top cuts, each with the height at which it merges further and its clusters' sizes."""
        ks = range(2, min(self.n_leaves, _CUTS_SHOWN) + 1)
        sizes = [sorted(np.bincount(self.cut(k)).tolist(), reverse=True) for k in ks]
        texts = [
            " ".join(f"{size:,}" for size in cut[:_SIZES_SHOWN])
            + " ..." * (len(cut) > _SIZES_SHOWN)
            for cut in sizes
        ]
        heights = [f"{self.heights[1 - k]:.6g}" for k in ks]
        table = TextTable([("k", [*map(str, ks)]), ("next merge", heights)], ("sizes", texts))
        return Summary.of(f"Tree: {self._headline()}", "", table)

    def _headline(self) -> str:
        leaves = "1 leaf" if self.n_leaves == 1 else f"{self.n_leaves:,} leaves"
        return leaves if self.method is None else f"{leaves}, {self.method} linkage"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TreeCut(Clustering):
    """The labels of one cut, with the `tree` that they come from."""

    tree: Tree


def grown_tree(matrix: Array, method: str, names: Columns = None) -> Tree:
    """From a kernel's matrix, which needs no check."""
    return direct.made(Tree, matrix, method, names)


def leaf_names(names: Iterable[Hashable] | None, n: int) -> Columns:
    if names is None:
        return None
    if not isinstance(names, Iterable):
        raise TypeError(f"names must hold a name for each leaf, not {names!r}")
    listed = tuple(names.tolist() if hasattr(names, "tolist") else names)
    if len(listed) != n:
        raise ValueError(f"there are {counted(len(listed), 'name')} for a tree of {n:,}")
    return listed


def _cluster_count(k: Any, n: int) -> int:
    count = arguments.whole_number(k, "k", -(2**62), 2**62)
    if not 1 <= count <= n:
        raise ValueError(f"k must be from 1 to the tree's {counted(n, 'row')}, not {count}")
    return count


def _height(height: Any) -> float:
    value = arguments.real_number(height, "height")
    if math.isnan(value) or value < 0:
        raise ValueError(f"height must be 0 or more, not {value}")
    return value
