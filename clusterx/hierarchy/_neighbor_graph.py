"""CHAMELEON's weighted graph of nearest neighbours, and its cuts by METIS."""

from typing import Any

import numpy as np

from clusterx._base.extras import require
from clusterx._base.labels import by_first_row, components
from clusterx._base.types import Array, Labels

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
        self._matrix, self._seed = directed + directed.T, seed % 2**31
        self._places = np.full(n, -1)

    def edges(self) -> tuple[Array, Array, Array]:
        """Both ends and the weight of each, in both directions."""
        edges = self._matrix.tocoo()
        return edges.row, edges.col, edges.data

    def parts(self, count: int) -> tuple[Labels, int]:
        """A small cut into about this many parts, each of which is connected."""
        matrix, (ends, other_ends, _) = self._matrix, self.edges()
        parts = self._cut(matrix.indptr, matrix.indices, matrix.data, count)
        is_inside = parts[ends] == parts[other_ends]
        return by_first_row(components(len(parts), ends[is_inside], other_ends[is_inside]))

    def bisection(self, rows: Array) -> tuple[float, float]:
        """The weight and the number of the edges that a small cut of these rows in two crosses."""
        if len(rows) < 2:
            return 0, 0
        starts = self._matrix.indptr[rows]
        lengths = self._matrix.indptr[rows + 1] - starts
        ends = lengths.cumsum()
        edges = np.arange(ends[-1]) + (starts + lengths - ends).repeat(lengths)
        self._places[rows] = np.arange(len(rows))
        others = self._places.take(self._matrix.indices.take(edges))
        self._places[rows] = -1
        inside = np.flatnonzero(others >= 0)
        offsets = inside.searchsorted(np.concatenate([[0], ends]))
        others, weights = others[inside], self._matrix.data.take(edges[inside])
        sides = self._cut(offsets, others, weights, 2)
        crossing = weights[np.repeat(sides, np.diff(offsets)) < sides[others]]
        return float(crossing.sum()), len(crossing)

    def _cut(self, offsets: Array, others: Array, weights: Array, count: int) -> Array:
        metis: Any = require("pymetis", "chameleon", "chameleon")
        adjacency = metis.CSRAdjacency(np.asarray(offsets, np.int64), np.asarray(others, np.int64))
        options = metis.Options(seed=self._seed, ufactor=_IMBALANCE[count == 2])
        found = metis.part_graph(
            count, adjacency, eweights=weights, recursive=count == 2, options=options
        )
        return np.asarray(found.vertex_part)
