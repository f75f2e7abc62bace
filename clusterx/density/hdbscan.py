"""HDBSCAN."""

import dataclasses

import numpy as np

from clusterx import _kernels
from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.result import Clustering, with_input
from clusterx._base.steps import run, running
from clusterx._base.types import Array, Bar, Floats, TableLike
from clusterx._kernels.records import quick
from clusterx.density._arguments import rows_up_to
from clusterx.density._condensed import flat_clusters
from clusterx.density._edges import EDGE
from clusterx.distance._engine import Pairs, Prepared
from clusterx.distance._items import Items, as_items, sweep_cost
from clusterx.distance._search import core_distances, suits_tree
from clusterx.distance._twins import without_twins
from clusterx.distance.metrics import Metric
from clusterx.hierarchy._merging import reusable_pairs
from clusterx.hierarchy.tree import MAX_LEAVES, Tree, grown_tree

_SELECTIONS = ("eom", "leaf")
_MORE_TREE_COLUMNS = 6
_ROWS_IN_CACHE = {True: 256, False: 1000}  # by whether a tree would do
_TREE_COST = 2000  # per row, in multiply-adds


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class HDBSCANResult(Clustering):
    """The clusters that last longest as the density rises.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Noise is -1. Clusters are numbered by their first rows.
    k : int
    probabilities : ndarray of shape (n,)
        The density up to which a row stays in its cluster, over the cluster's last; 0 for noise.
    outlier_scores : ndarray of shape (n,)
        GLOSH, from 0 for a row at a peak of the density to 1 for one far from any.
    tree : Tree
        Single linkage on the mutual reachability distance.
    core_distances : ndarray of shape (n,)
    min_cluster_size, min_samples : int
    selection : str
    allow_single_cluster : bool
    """

    probabilities: Floats
    outlier_scores: Floats
    tree: Tree
    core_distances: Floats
    min_cluster_size: int
    min_samples: int
    selection: str
    allow_single_cluster: bool

    def reselect(
        self,
        min_cluster_size: int | None = None,
        *,
        selection: str | None = None,
        allow_single_cluster: bool | None = None,
    ) -> HDBSCANResult:
        """Other clusters from the same tree, and so with the same `min_samples`.

        Examples
        --------
        >>> X = [[0], [1], [2], [6], [7], [8], [30], [31], [32], [33]]
        >>> fit = cx.hdbscan(X, min_cluster_size=3, min_samples=2)
        >>> fit.k, fit.reselect(4).k
        (3, 2)
        """
        choices = _checked_choices(
            self.min_cluster_size if min_cluster_size is None else min_cluster_size,
            self.selection if selection is None else selection,
            self.allow_single_cluster if allow_single_cluster is None else allow_single_cluster,
            len(self.labels),
        )
        return _result(self.tree, self.core_distances, self.min_samples, *choices)

    def _summary_lines(self) -> list[str]:
        sizes = f"min_cluster_size {self.min_cluster_size} and min_samples {self.min_samples}"
        return [f"HDBSCAN with {sizes}: {self._headline()}"]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        totals = np.bincount(self.labels + 1, self.probabilities)[1:]
        return [("mean probability", [f"{totals[j] / self.sizes[j]:.3f}" for j in clusters])]


def hdbscan(
    X: TableLike,
    *,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    selection: str = "eom",
    allow_single_cluster: bool = False,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> HDBSCANResult:
    """DBSCAN at every eps at once, keeping the clusters that last.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    min_cluster_size : int
        At least 2.
    min_samples : int, optional
        The neighbours, counting the row itself, that measure its density. The default is
        `min_cluster_size`.
    selection : {"eom", "leaf"}
        The clusters of the most excess of mass, or the smallest ones.
    allow_single_cluster : bool
        Whether all rows together may be the one cluster.
    metric : str or metric object, optional
        Euclidean by default.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the edges of the spanning tree found.

    Returns
    -------
    HDBSCANResult

    References
    ----------
    R. J. G. B. Campello, D. Moulavi, A. Zimek and J. Sander (2015), Hierarchical density estimates
    for data clustering, visualization, and outlier detection.

    Examples
    --------
    >>> cx.hdbscan([[0], [1], [2], [10], [11], [12], [50]], min_cluster_size=3).labels
    array([ 0,  0,  0,  1,  1,  1, -1], dtype=int32)
    """
    job = Job(n_threads, progress)
    given = as_items(X, metric, job, keeps_float32=True)
    items, n = given.in_float64(), given.n_rows
    if n > MAX_LEAVES:
        raise ValueError(f"X has {n:,} rows, and the limit is {MAX_LEAVES:,}")
    choices = _checked_choices(min_cluster_size, selection, allow_single_cluster, n)
    min_samples = rows_up_to(
        min_cluster_size if min_samples is None else min_samples, "min_samples", n
    )
    with job.showing("hdbscan", "edges", n - 1):
        matrix, cores = reachability_tree(items, min_samples, 1, job)
    fit = _result(
        grown_tree(matrix, "mutual reachability"),
        cores.astype(given.data.dtype),
        min_samples,
        *choices,
    )
    return with_input(fit, X, metric)


def _checked_choices(size: int, selection: str, allows_one: bool, n: int) -> tuple[int, str, bool]:
    return (
        rows_up_to(size, "min_cluster_size", n, 2),
        arguments.one_of(selection, "selection", _SELECTIONS),
        arguments.flag(allows_one, "allow_single_cluster"),
    )


def _result(
    tree: Tree, cores: Array, min_samples: int, size: int, selection: str, allows_one: bool
) -> HDBSCANResult:
    labels, k, probabilities, outlier_scores = flat_clusters(
        tree.matrix, size, selection == "leaf", allows_one
    )
    return HDBSCANResult(
        labels,
        k,
        probabilities.astype(cores.dtype, copy=False),
        outlier_scores.astype(cores.dtype, copy=False),
        tree,
        cores,
        size,
        min_samples,
        selection,
        allows_one,
    )


def reachability_tree(
    items: Items, min_samples: int, alpha: float, job: Job
) -> tuple[Array, Array]:
    """The linkage matrix, with the distances between rows divided by `alpha`, and the cores'."""
    pairs = reusable_pairs(items, job)
    cores = core_distances(pairs, items, min_samples, job)
    if alpha == 1:
        return _linked(pairs, items, cores, job), cores
    matrix = _linked(pairs, items, cores * alpha, job)
    matrix[:, 2] /= alpha
    return matrix, cores


def _linked(pairs: Pairs, items: Items, cores: Array, job: Job) -> Array:
    matrix = np.empty((len(cores) - 1, 4))
    by_tree = suits_tree(pairs, items, more_columns=_MORE_TREE_COLUMNS)
    if len(cores) <= _ROWS_IN_CACHE[by_tree]:
        return _by_tiles(pairs, cores, matrix, job, in_cache=True)
    if pairs.prepared is not None and by_tree:
        edges = _edges_by_tree(pairs, pairs.prepared, cores, job)
    elif fewer := without_twins(pairs, 1, True, job):
        rows, places = fewer[1]
        copies = np.flatnonzero(rows[places] != np.arange(len(cores)))
        edges = _by_tiles(fewer[0], cores[rows], np.empty(len(rows) - 1, EDGE), job)
        edges["a"], edges["b"] = rows[edges["a"]], rows[edges["b"]]
        joins = np.rec.fromarrays([cores[copies], copies, rows[places[copies]]], dtype=EDGE)
        edges = np.concatenate([joins, edges])
    else:
        return _by_tiles(pairs, cores, matrix, job)
    _kernels.load("spanning_tree", 8).hierarchy_of(edges, matrix, job)
    return matrix


def _by_tiles(pairs: Pairs, cores: Array, out: Array, job: Job, in_cache: bool = False) -> Array:
    """`out` is for edges, or for the hierarchy."""
    if len(out):
        source = _kernels.load("reach_pairs", 8).ReachPairs(pairs.source, cores, True, np.inf)
        call = _kernels.load("spanning_tree", 8).SpanCall(source, None, None, out, in_cache)
        run(running(call, sweep_cost(pairs)), job)
    return out


def _edges_by_tree(pairs: Pairs, prepared: Prepared, cores: Array, job: Job) -> Array:
    """The tree works in sums of gaps, which rise with the distances."""
    rows, _, recipe = prepared
    edges, points = np.empty(len(cores) - 1, EDGE), np.ascontiguousarray(rows[:, : recipe.n_values])
    floors = 2 * np.sin(cores / 2) if recipe.finish == "arc" else cores
    floors = floors * {"root": floors, "arc": floors, "half": 2}.get(recipe.finish, 1)
    call = _kernels.load("spanning_tree", 8).SpanCall(points, recipe.sum, floors, edges)
    run(running(call, _TREE_COST * len(cores)), job)
    if recipe.redo == "never" and recipe.finish == "root":
        np.sqrt(edges["length"], out=edges["length"])
    elif recipe.finish != "plain":
        _kernels.load("nearest", 8).measure_edges(pairs.source, edges, job)
        edges["length"] = np.maximum(
            edges["length"], np.maximum(cores[edges["a"]], cores[edges["b"]])
        )
    return edges
