"""CHAMELEON's weighted graph of nearest neighbours, and its cuts by METIS."""

from typing import Any

import numpy as np

from clusterx._base.extras import require
from clusterx._base.labels import by_first_row, components
from clusterx._base.types import Array, Labels
from clusterx._kernels import graph_cuts

_TYPICAL_WEIGHT = 100  # METIS takes whole numbers
_SOFTENING = 0.1  # so that equal rows have a finite weight
_IMBALANCE = {True: 300, False: 1000}  # in thousandths, by whether it is a bisection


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
        """A small cut into about this many parts, each of which is connected."""
        parts, sources, targets = self._cut(*self._arrays, count), self._sources, self._arrays[1]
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
        if (n := len(rows)) < 2:
            return 0, 0
        subgraph = self._graph.among(rows)
        if n > graph_cuts.most_tried:
            return graph_cuts.crossing(*subgraph, self._cut(*subgraph, 2))
        most = max(n * (1000 + _IMBALANCE[True]) // 2000, (n + 1) // 2)
        return graph_cuts.crossing(*subgraph, graph_cuts.least_bisection(*subgraph, most))

    def _cut(self, offsets: Array, targets: Array, weights: Array, count: int) -> Array:
        metis: Any = require("pymetis", "chameleon", "chameleon")
        adjacency = metis.CSRAdjacency(offsets, targets)
        options = metis.Options(seed=self._seed, ufactor=_IMBALANCE[count == 2])
        found = metis.part_graph(
            count, adjacency, eweights=weights, recursive=count == 2, options=options
        )
        return np.asarray(found.vertex_part, np.int64)
