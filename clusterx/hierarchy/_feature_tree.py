"""BIRCH's clustering-feature tree, which grows as tables are added."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.cells import row_blocks
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.memory import check_fits
from clusterx._base.scales import power_of_two
from clusterx._base.types import Array

_MOST_THRESHOLDS = 1e140  # from the origin


class Features(NamedTuple):
    means: Array
    weights: Array
    radii: Array


class FeatureTree:
    """In units of about the threshold."""

    def __init__(self, threshold: float, branching: int, width: int) -> None:
        self._threshold, self._branching, self._width = threshold, branching, width
        self._scale = power_of_two(threshold, 0)
        self._nodes = np.empty((0, *_kernels.load("feature_tree", 8).node_shape(width, branching)))
        self._sizes, self._state = np.empty(0, np.int64), np.zeros(3, np.int64)

    def add(self, table: Table, weights: Array | None, job: Job) -> None:
        if table.largest > _MOST_THRESHOLDS * self._threshold:
            raise ValueError(
                f"{table.name} holds {table.largest:g}, which is over 1e140 thresholds"
            )
        insert = _kernels.load("feature_tree", 8).insert_rows
        for block in row_blocks(table.n_rows, table.width):
            rows, done = np.multiply(table.values[block], self._scale, dtype=float), 0
            while done < len(rows):
                self._make_room()
                n_inserted = insert(
                    rows[done:], None if weights is None else weights[block][done:],
                    self._threshold * self._scale, self._branching, self._nodes, self._sizes,
                    self._state, job,
                )  # fmt: skip
                if n_inserted < 0:
                    raise ValueError("the tree has grown over 250 levels deep: raise branching")
                done += n_inserted

    def _make_room(self) -> None:
        n_nodes, _, depth = self._state.tolist()
        if n_nodes + depth + 2 > len(self._nodes):
            nodes, count = self._nodes, 2 * n_nodes + depth + 2
            check_fits(8.0 * count * np.prod(nodes.shape[1:]), "The tree", "Raise the threshold.")
            self._nodes, self._sizes = (
                np.empty((count, *nodes.shape[1:])),
                np.resize(self._sizes, count),
            )
            self._nodes[:n_nodes] = nodes[:n_nodes]

    def leaves(self) -> Features:
        entries = self._nodes[: self._state[0]].swapaxes(2, 3)
        found = entries[entries[..., -1] == -1]
        weights, deviations = found[:, -3].copy(), found[:, -2]
        return Features(
            found[:, :-3] / self._scale, weights, np.sqrt(deviations / weights) / self._scale
        )
