"""CHAMELEON."""

import dataclasses

import numpy as np

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.labels import by_first_row, grouped
from clusterx._base.result import Clustering, with_input
from clusterx._base.summaries import counted
from clusterx._base.types import Bar, Labels, Seed, TableLike
from clusterx._kernels.borders import Borders
from clusterx.distance._items import Items, as_items, finite_pairs
from clusterx.distance._search import nearest_among, nearest_in
from clusterx.distance._twins import among_rows, first_copies
from clusterx.distance.metrics import Metric
from clusterx.hierarchy._neighbor_graph import NeighborGraph

_PART_ROWS = 30
_MOST_PARTS = 300
_SIZE_SHARE = 0.18  # of n / k


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ChameleonResult(Clustering):
    """Parts of the neighbour graph, merged by how alike their insides and their borders are.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Clusters are numbered by their first rows.
    k : int
    parts : ndarray of int32, shape (n,)
        Each row's part before the merging.
    merges : ndarray of int32, shape (m - k, 2)
        In their order. The second part went into the first.
    scores : tuple of floats
        Of those merges; 0 where no edge joined the two.
    """

    parts: Labels
    merges: Labels
    scores: tuple[float, ...]

    def _summary_lines(self) -> list[str]:
        return [f"CHAMELEON from {counted(self.k + len(self.merges), 'part')}: {self._headline()}"]


def chameleon(
    X: TableLike,
    k: int,
    *,
    n_neighbors: int = 10,
    n_parts: int | None = None,
    alpha: float = 2,
    min_size: float | None = None,
    metric: Metric | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> ChameleonResult:
    """Cut the neighbour graph into many parts, and merge them by their own standards of closeness.

    The next merge is that with the highest relative interconnectivity x relative closeness^alpha.
    Equal dense rows count as one. Needs the ``chameleon`` extra.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    k : int
    n_neighbors : int
    n_parts : int, optional
        The default is one per 30 rows, up to 300, and at least 4 per cluster.
    alpha : float
        Above 1, closeness counts for more than interconnectivity.
    min_size : float, optional
        Once only k clusters have this many rows, or half as many and a weak border, they take in
        the others and stay apart, so that noise does not use up k. The default is 0.18 n / k.
    metric : str or metric object, optional
        Euclidean by default.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        For the neighbour search. By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the merges.

    Returns
    -------
    ChameleonResult

    References
    ----------
    G. Karypis, E.-H. Han and V. Kumar (1999), CHAMELEON: hierarchical clustering using dynamic
    modeling.

    Examples
    --------
    >>> turns = np.linspace(0, 6.2, 200)[:, None]
    >>> ring = np.hstack([np.cos(turns), np.sin(turns)])
    >>> cx.chameleon(np.vstack([ring, 2 * ring]), 2, rng=0).sizes
    array([200, 200])
    """
    job, k = Job(n_threads, progress), arguments.whole_number(k, "k", 1)
    n_neighbors = arguments.whole_number(n_neighbors, "n_neighbors", 1)
    alpha, seed = arguments.length(alpha, "alpha"), arguments.seed_of(rng)
    items = as_items(X, metric, job)
    pairs, places = finite_pairs(items, job), np.arange(items.n_rows)
    if pairs.prepared is not None:
        rows, places = first_copies(pairs.prepared.y, 1)
        items, pairs = items.take(rows), among_rows(pairs, rows, job)
    if k > (n := items.n_rows):
        raise arguments.too_few_rows(k, n)
    count = max(4 * k, min(n // _PART_ROWS, _MOST_PARTS)) if n_parts is None else n_parts
    count = arguments.whole_number(count, "n_parts", k)
    least = _SIZE_SHARE * n / k if min_size is None else arguments.length(min_size, "min_size")
    if n == 1:
        fit = ChameleonResult(
            places.astype(np.int32), 1, places.astype(np.int32), np.empty((0, 2), np.int32), ()
        )
        return with_input(fit, X, metric)

    graph = NeighborGraph(*nearest_in(pairs, items, items, min(n_neighbors, n - 1), job), seed)
    parts, m = graph.parts(count) if 4 * count <= n else (np.empty(0, np.int32), 0)
    if m < k:
        parts, m = np.arange(n, dtype=np.int32), n
    clusters = _Clusters(graph, parts, m, alpha)
    with job.showing("chameleon", "merges", m - k):
        while len(clusters.members) > k and clusters.merge_best(k, least):
            job.advance(1)
        job.advance(len(clusters.members) - k)
        clusters.join_apart(k, items, job.quiet())
    merges = np.array(clusters.merges, np.int32).reshape(-1, 2)
    fit = ChameleonResult(
        by_first_row(clusters.labels()[places])[0], k, parts[places], merges, tuple(clusters.scores)
    )
    return with_input(fit, X, metric)


class _Clusters:
    """Each is known by one of its parts."""

    def __init__(self, graph: NeighborGraph, parts: Labels, m: int, alpha: float) -> None:
        order, offsets = grouped(parts, m)
        self.members = dict(enumerate(np.split(order.astype(np.int64), offsets[1:-1])))
        self.merges, self.scores = list[tuple[int, int]](), list[float]()
        self._graph, self._n_rows = graph, len(parts)
        inner_cuts = np.array([*map(graph.bisection, self.members.values())], float)
        sizes = np.diff(offsets).astype(np.int64)
        self._borders = Borders(*graph.borders(parts, m), sizes, inner_cuts, alpha)

    def merge_best(self, k: int, least: float) -> bool:
        """Return False if no edge joins two that may be merged."""
        if (best := self._borders.best(k, least)) is None:
            return False
        kept, gone, _ = best
        self._merge(*best)
        if len(self.members) > k:
            self._borders.merge(kept, gone, *self._graph.bisection(self.members[kept]))
        return True

    def join_apart(self, k: int, items: Items, job: Job) -> None:
        """The k largest take in the others, each by its nearest row."""
        by_size = sorted(self.members, key=lambda cluster: -len(self.members[cluster]))
        if len(by_size) == k:
            return
        hosts, guests = (
            np.concatenate([self.members[j] for j in side]) for side in (by_size[:k], by_size[k:])
        )
        nearest, distances = nearest_among(items.take(guests), items.take(hosts), job)
        labels, order = self.labels(), np.argsort(distances[:, 0], kind="stable")
        for first in order[np.unique(labels[guests[order]], return_index=True)[1]]:
            self._merge(int(labels[hosts[nearest[first, 0]]]), int(labels[guests[first]]), 0)

    def labels(self) -> Labels:
        labels = np.empty(self._n_rows, np.int32)
        for cluster, rows in self.members.items():
            labels[rows] = cluster
        return labels

    def _merge(self, kept: int, gone: int, score: float) -> None:
        self.members[kept] = np.concatenate([self.members[kept], self.members.pop(gone)])
        self.merges.append((kept, gone))
        self.scores.append(score)
