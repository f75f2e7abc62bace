"""Exact neighbour search."""

import dataclasses

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import FLOAT64
from clusterx._base.frames import bare_pair
from clusterx._base.gate import Table, matched
from clusterx._base.job import Job
from clusterx._base.result import Result
from clusterx._base.summaries import counted
from clusterx._base.types import Array, Bar, Floats, Labels, TableLike
from clusterx._kernels import direct
from clusterx._kernels.records import quick
from clusterx.distance import _search
from clusterx.distance._direct import measurer_for
from clusterx.distance._engine import Pairs
from clusterx.distance._items import LEAST_TO_SQUARE, Items, as_items, finite_pairs, may_vanish
from clusterx.distance._matrix import Matrix, distances_to
from clusterx.distance._sources import read_rows
from clusterx.distance._tall import nearest_to_few_rows
from clusterx.distance.metrics import Metric


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Neighbors(Result):
    """Each query's nearest rows, by rising distance and then row number.

    Attributes
    ----------
    indices : ndarray of int32, shape (m, k)
    distances : ndarray of shape (m, k)
    """

    indices: Labels
    distances: Floats

    def __repr__(self) -> str:
        n_rows, k = self.indices.shape
        return f"<Neighbors: {k:,} for each of {counted(n_rows, 'row')}>"


@quick
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RadiusNeighbors(Result):
    """Each query's rows within a radius, by rising distance and then row number.

    Attributes
    ----------
    indices, distances : ndarrays
        Those of query i are from ``offsets[i]`` to ``offsets[i + 1]``.
    offsets : ndarray of int64, shape (m + 1,)
    """

    indices: Labels
    distances: Floats
    offsets: Array

    def __repr__(self) -> str:
        return (
            f"<RadiusNeighbors: {len(self.indices):,} for {counted(len(self.offsets) - 1, 'row')}>"
        )


def knn(
    X: TableLike,
    k: int,
    *,
    queries: TableLike | None = None,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Neighbors:
    """The `k` nearest rows of `X` to each query, exactly.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    k : int
    queries : table of shape (m, d), optional
        By default the rows of `X`, each of which is then not its own neighbour. With
        ``metric="precomputed"``, the (m, n) distances to those rows.
    metric : str or metric object, optional
        Euclidean by default. One that learns does so from `X`.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the queries done.

    Returns
    -------
    Neighbors

    Examples
    --------
    >>> found = cx.knn([[0], [1], [5], [7]], 2)
    >>> found.indices[2], found.distances[2]
    (array([3, 1], dtype=int32), array([2., 4.]))
    """
    if progress is False:
        rows, asked = bare_pair(X, queries)
        found: Neighbors | None = direct.nearest(
            rows, k, asked, metric, n_threads, measurer_for, Neighbors
        )
        if found is not None and (metric is None or _have_digits(found.distances, metric)):
            return found
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    lists = nearest_to_few_rows(X, k, queries, metric, job) if progress is False else None
    if lists and _have_digits(lists[1], metric):
        return Neighbors(*lists)
    return k_nearest(X, k, queries, metric, job)


def k_nearest(
    X: TableLike,
    k: int,
    queries: TableLike,
    metric: Metric | None,
    job: Job,
    kept: _search.KeptTree | None = None,
) -> Neighbors:
    k = arguments.whole_number(k, "k", 1)
    pairs, asked, items = _open(X, queries, metric, job)
    if k > items.n_rows - (asked is items):
        rows = (
            counted(items.n_rows - 1, "other row")
            if asked is items
            else counted(items.n_rows, "row")
        )
        raise ValueError(f"k is {k}, but X has only {rows}")
    with job.showing("knn", "rows", asked.n_rows):
        indices, distances = _search.nearest_in(pairs, asked, items, k, job, kept)
    return Neighbors(indices, distances.astype(_precision(asked, items), copy=False))


def within_radius(
    X: TableLike,
    radius: float,
    *,
    queries: TableLike | None = None,
    metric: Metric | None = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> RadiusNeighbors:
    """The rows of `X` at most `radius` from each query. The other arguments are those of `knn`.

    Returns
    -------
    RadiusNeighbors

    Examples
    --------
    >>> found = cx.within_radius([[0], [1], [5], [7]], 2)
    >>> found.indices, found.offsets
    (array([1, 0, 3, 2], dtype=int32), array([0, 1, 2, 3, 4]))
    """
    job, radius = Job(n_threads, progress), arguments.length(radius, "radius")
    pairs, asked, items = _open(X, queries, metric, job)
    with job.showing("within_radius", "rows", asked.n_rows):
        indices, distances, offsets = _search.within(pairs, asked, items, radius, job)
    if (is_unknown := np.isnan(distances)).any():
        place = int(np.argmax(is_unknown))
        row = asked.name_row(int(np.searchsorted(offsets, place, "right")) - 1)
        raise ValueError(f"{row} and row {indices[place]} of X have no usable column in common")
    return RadiusNeighbors(indices, distances.astype(_precision(asked, items), copy=False), offsets)


def _have_digits(distances: Floats, metric: Metric | None) -> bool:
    """The short ways do not look at the rows, whose squares may have vanished."""
    if metric != "sqeuclidean":
        return True
    return bool(distances[:, -1].min() > LEAST_TO_SQUARE[distances.itemsize] ** 2)


def _open(
    X: TableLike, queries: TableLike | None, metric: Metric | None, job: Job
) -> tuple[Pairs, Items, Items]:
    items = as_items(X, metric, job, keeps_float32=True)
    if queries is None:
        return finite_pairs(items, job), items, items
    if isinstance(items.data, Matrix):
        asked = Items(distances_to(queries, "queries", items.n_rows, job), items.metric, "queries")
    else:
        rows = read_rows(queries, "queries", items.metric, job)
        if isinstance(rows, Table) and isinstance(items.data, Table):
            rows = matched(rows, "X", items.data.columns, items.data.width)
        asked = Items(rows, items.metric, "queries")
    if may_vanish(items):
        return asked.in_float64().pairs_to(items.in_float64(), job), asked, items
    return asked.pairs_to(items, job), asked, items


def _precision(asked: Items, items: Items) -> np.dtype[np.floating]:
    return asked.data.dtype if asked.data.dtype == items.data.dtype else FLOAT64
