"""CHAMELEON's weighted graph of nearest neighbours, and its cuts by METIS."""

import heapq
from typing import Any

import numpy as np

from clusterx._base.extras import require
from clusterx._base.labels import by_first_row, components
from clusterx._base.types import Array, Labels
from clusterx._kernels import graph_cuts

_TYPICAL_WEIGHT = 100  # METIS takes whole numbers
_SOFTENING = 0.1  # so that equal rows have a finite weight
_IMBALANCE = 300  # by which a side may exceed half, in thousandths of that
_PART_IMBALANCE = 700  # parts should end where the graph is thin, whatever their sizes


class NeighborGraph:
    """A weight falls with the squared distance, and counts twice between mutual neighbours."""

    def __init__(self, indices: Labels, distances: Array, seed: int) -> None:
        (n, n_neighbors), positive = indices.shape, distances[distances > 0]
        ratios = np.minimum(distances / (np.median(positive) if len(positive) else 1), 1e3)
        weights = np.ceil(_TYPICAL_WEIGHT / (ratios * ratios + _SOFTENING)).astype(np.int64)
        parts = weights.ravel(), indices.ravel(), np.arange(n + 1) * n_neighbors
        directed = require("scipy.sparse", "chameleon", "chameleon").csr_array(parts, (n, n))
        directed.sort_indices()
        matrix, self._seed = directed + directed.T, seed % 2**31
        offsets, targets = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        self._arrays = offsets, targets, matrix.data
        self._graph = graph_cuts.Graph(*self._arrays)
        self._sources = np.arange(n).repeat(np.diff(offsets))

    def parts(self, count: int) -> tuple[Labels, int]:
        """By bisecting the largest until there are so many, and then into connected ones."""
        n, sources, targets = len(self._arrays[0]) - 1, self._sources, self._arrays[1]
        parts, by_size = np.zeros(n, np.int64), [(-n, 0, np.arange(n))]
        for part in range(1, count):
            _, old, rows = heapq.heappop(by_size)
            moves = self._sides(self._graph.among(rows), _PART_IMBALANCE) > 0
            parts[rows[moves]] = part
            for number, half in ((old, rows[~moves]), (part, rows[moves])):
                heapq.heappush(by_size, (-len(half), number, half))
        is_inside = parts[sources] == parts[targets]
        return by_first_row(components(len(parts), sources[is_inside], targets[is_inside]))

    def borders(self, parts: Labels, m: int) -> tuple[Array, Array]:
        """The pairs of parts that edges join, and the weight and the number of those edges."""
        _, targets, weights = self._arrays
        lows, highs = parts[self._sources].astype(np.int64), parts[targets]
        is_between = lows < highs
        keys, places = np.unique((lows * m + highs)[is_between], return_inverse=True)
        cuts = [np.bincount(places, weights[is_between]), np.bincount(places)]
        return np.array(np.divmod(keys, m)), np.array(cuts, float)

    def bisection(self, rows: Array) -> tuple[float, float]:
        """The weight and the number of the edges that a small cut of these rows in two crosses."""
        if len(rows) < 2:
            return 0, 0
        subgraph = self._graph.among(rows)
        return graph_cuts.crossing(*subgraph, self._sides(subgraph, _IMBALANCE))

    def _sides(self, subgraph: tuple[Array, Array, Array], imbalance: int) -> Array:
        offsets, targets, weights = subgraph
        if (n := len(offsets) - 1) <= graph_cuts.most_tried:
            most = max(n * (1000 + imbalance) // 2000, (n + 1) // 2)
            return graph_cuts.least_bisection(offsets, targets, weights, most)
        metis: Any = require("pymetis", "chameleon", "chameleon")
        adjacency = metis.CSRAdjacency(offsets, targets)
        options = metis.Options(seed=self._seed, ufactor=imbalance)
        found = metis.part_graph(2, adjacency, eweights=weights, recursive=True, options=options)
        return np.asarray(found.vertex_part, np.int64)
