"""Agglomerative clustering."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from clusterx._base import arguments, frames
from clusterx._base.cells import Columns
from clusterx._base.gate import as_weights
from clusterx._base.job import Job
from clusterx._base.steps import Steps, run
from clusterx._base.types import Array, Bar, TableLike
from clusterx._kernels import linking
from clusterx.distance._items import Items, as_items
from clusterx.distance._search import nearest_among
from clusterx.distance.metrics import Metric, resolve
from clusterx.hierarchy._merging import BY_CENTERS, METHODS, connect_linking, merge_all
from clusterx.hierarchy._nodes import with_guests
from clusterx.hierarchy.tree import MAX_LEAVES, Tree, grown_tree, leaf_names

_WIDEST_WEIGHTS = 1e100


def linkage(
    X: TableLike,
    method: str = "ward",
    *,
    metric: Metric | None = None,
    weights: Any = None,
    names: Iterable[Hashable] | None = None,
    cache_bytes: int | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Tree:
    """Merge the two nearest clusters again and again, from single rows up to one cluster.

    Parameters
    ----------
    X : table of shape (n, d), or distances
        With ``metric="precomputed"``, a square or condensed matrix, which is read in place.
    method : {"ward", "single", "complete", "average", "weighted", "rms", "centroid", "median"}
        The distance between clusters: see docs/hierarchy.md. Ward, centroid and median take
        Euclidean or precomputed distances.
    metric : str or metric object, optional
        Euclidean by default.
    weights : array of shape (n,), optional
        A row of weight w counts as w rows. One of weight 0 joins its nearest other row at
        height 0, and has no influence.
    names : sequence of n, optional
        For the leaves. The default is a pandas index, or the columns of a frame of distances.
    cache_bytes : int, optional
        The memory for rows of distances, where a method holds any. Less costs time. The default
        is 3,072 rows' worth, up to 4 GB.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the merges done.

    Returns
    -------
    Tree

    References
    ----------
    G. N. Lance and W. T. Williams (1967), A general theory of classificatory sorting strategies.
    D. Müllner (2011), Modern hierarchical, agglomerative clustering algorithms.

    Examples
    --------
    >>> tree = cx.linkage([[0], [1], [5], [7]], "average")
    >>> tree.heights, tree.cut(2)
    (array([1. , 2. , 5.5]), array([0, 0, 1, 1], dtype=int32))
    """
    if weights is None and names is None and cache_bytes is None and progress is False:
        connect_linking()
        cells = X if type(X) is np.ndarray or frames.row_names(X) else frames.bare(X)
        if (tree := linking.link_few(cells, method, metric, n_threads, Tree)) is not None:
            return tree
    job = Job(n_threads, progress)
    steps = linkage_steps(
        X, job, method=method, metric=metric, weights=weights, names=names, cache_bytes=cache_bytes
    )
    return run(steps, job)


def linkage_steps(
    X: TableLike,
    job: Job,
    *,
    method: str,
    metric: Metric | None,
    weights: Any,
    names: Any,
    cache_bytes: Any,
) -> Steps[Tree]:
    check_method(method, metric)
    items = as_items(X, metric, job)
    if names is None:
        names = frames.row_names(X)
    if names is None and items.metric == "precomputed" and frames.is_frame(X):
        columns = tuple(frames.open_frame(X, "X").columns)
        names = None if columns == tuple(range(len(columns))) else columns
    if weights is not None:
        weights = as_weights(weights, "weights", items.n_rows, "row", job)
    names = leaf_names(names, items.n_rows)
    return (yield from grow(items, method, weights, names, cache_bytes, "linkage", job))


def check_method(method: str, metric: Metric | None) -> None:
    arguments.one_of(method, "method", METHODS)
    if method in BY_CENTERS and metric != "precomputed" and resolve(metric) != "euclidean":
        raise ValueError(
            f'method="{method}" is defined for Euclidean distances only, not for {metric!r}: '
            'use "average" or "complete" with that metric'
        )


def grow(
    items: Items,
    method: str,
    weights: Array | None,
    names: Columns,
    cache_bytes: int | None,
    label: str,
    job: Job,
) -> Steps[Tree]:
    if cache_bytes is not None:
        cache_bytes = arguments.whole_number(cache_bytes, "cache_bytes", 0, 2**62)
    if items.n_rows > MAX_LEAVES:
        raise ValueError(f"X has {items.n_rows:,} rows, and a tree takes up to {MAX_LEAVES:,}")
    yield 20.0 * items.n_rows**2
    n_counted = items.n_rows if weights is None else np.count_nonzero(weights)
    with job.showing(label, "merges", int(n_counted) - 1):
        if weights is None:
            matrix = yield from merge_all(items, method, None, cache_bytes, job)
        else:
            matrix = yield from _merge_weighted(items, method, weights, cache_bytes, job)
    if len(matrix) and not matrix[matrix[:, 2].argmax(), 2] < math.inf:
        raise ValueError("the heights of this tree are too large for float64: rescale X")
    return grown_tree(matrix, method, names)


def _merge_weighted(
    items: Items, method: str, weights: Array, cache_bytes: int | None, job: Job
) -> Steps[Array]:
    half_exponent = (math.frexp(weights.max())[1] + 1) // 2
    counted, idle = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    # Below the floor, a weight changes no digit of a mean, and its inverse could overflow.
    shares = np.maximum(np.ldexp(weights[counted], -2 * half_exponent), 1 / _WIDEST_WEIGHTS)
    members = items.take(counted) if len(idle) else items
    matrix = yield from merge_all(members, method, shares, cache_bytes, job)
    if method == "ward":
        with np.errstate(over="ignore", under="ignore"):
            matrix[:, 2] *= 2.0**half_exponent
    if not len(idle):
        return matrix
    with job.uncounted():
        hosts = nearest_among(items.take(idle), members, job)[0][:, 0]
    return with_guests(matrix, counted, idle, hosts)
