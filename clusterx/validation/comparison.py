"""The agreement between two labellings."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.extras import require
from clusterx._base.job import Job
from clusterx._base.labels import coded, label_array
from clusterx._base.memory import result_array
from clusterx._base.result import Result, frozen
from clusterx._base.summaries import Summary, TextTable, counted
from clusterx._base.types import Array
from clusterx._kernels import information

_ALWAYS_DENSE = 1 << 16  # cells


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Each index is 1 where two labellings make the same partition.

    Attributes
    ----------
    ari, ami : float
        The Rand index and the mutual information, adjusted so that chance gives 0.
    rand, jaccard, fowlkes_mallows : float
        From the pairs of rows that are together in both, in one, or in neither.
    nmi : float
        The mutual information over the mean of the two entropies.
    purity : float
        The share of rows in their cluster's commonest true class.
    classes, true_classes : ndarray
        The distinct labels of each side, sorted: the rows and the columns of `table`.
    n_noise : int
        Rows that were left out.
    """

    ari: float
    rand: float
    nmi: float
    ami: float
    jaccard: float
    fowlkes_mallows: float
    purity: float
    classes: Array
    true_classes: Array
    n_noise: int
    _cells: Array  # the rows, columns and counts of those that are not 0

    @functools.cached_property
    def table(self) -> Array:
        """The number of rows with each label and each true class."""
        shape = len(self.classes), len(self.true_classes)
        table = result_array(shape, np.dtype(np.int64), "The indices do without it.")
        table.fill(0)
        table[self._cells[0], self._cells[1]] = self._cells[2]
        return frozen(table)

    @functools.cached_property
    def accuracy(self) -> float:
        """The share of rows that agree under the best one-to-one matching of labels to classes."""
        rows, columns, counts = self._cells
        return _best_matching(rows, columns, counts) / int(counts.sum())

    def __repr__(self) -> str:
        return f"<Comparison: ARI {self.ari:.4f}, NMI {self.nmi:.4f}>"

    def summary(self) -> Summary:
        """All the indices."""
        names = ("ari", "rand", "nmi", "ami", "jaccard", "fowlkes_mallows", "purity", "accuracy")
        sides = f"{counted(len(self.classes), 'label')} against {len(self.true_classes):,}"
        values = [f"{getattr(self, name):.4f}" for name in names]
        return Summary.of(sides, "", TextTable([("index", names), ("value", values)]))


def compare(labels: Any, truth: Any, *, ignore_noise: bool = False) -> Comparison:
    """How well two labellings of the same rows agree, whatever their labels are called.

    Parameters
    ----------
    labels, truth : n labels of any kind, or results
    ignore_noise : bool
        Leave out the rows that either labels -1. Otherwise that is a label like any other.

    References
    ----------
    L. Hubert and P. Arabie (1985), Comparing partitions. N. X. Vinh, J. Epps and J. Bailey (2010),
    Information theoretic measures for clusterings comparison.

    Examples
    --------
    >>> found = cx.compare([0, 0, 1, 1, 1], ["b", "b", "a", "a", "b"])
    >>> found.accuracy, found.table
    (0.8, array([[0, 2],
           [2, 1]]))
    """
    job, ignore_noise = Job(), arguments.flag(ignore_noise, "ignore_noise")
    first = label_array(labels, "labels")
    second = label_array(truth, "truth", len(first), "labels")
    cells, classes = _cells(first, second, job)
    if ignore_noise:
        is_noise = [
            names == -1 if names.dtype.kind in "ifO" else np.zeros(len(names), bool)
            for names in classes
        ]
        cells = cells[:, ~(is_noise[0][cells[0]] | is_noise[1][cells[1]])]
        if not cells.size:
            raise ValueError("every row is noise (-1) in labels or in truth")
    sizes = []
    for side in range(2):
        totals = np.bincount(cells[side], cells[2], len(classes[side])).astype(np.int64)
        cells[side], classes[side] = (
            (np.cumsum(totals > 0) - 1)[cells[side]],
            classes[side][totals > 0],
        )
        sizes.append(totals[totals > 0])
    n = int(cells[2].sum())
    commonest = np.maximum.reduceat(cells[2], np.flatnonzero(np.diff(cells[0], prepend=-1)))
    return Comparison(
        **_by_pairs(cells[2], sizes, n),
        **_by_information(cells[2], sizes, n, job),
        purity=int(commonest.sum()) / n,
        classes=classes[0],
        true_classes=classes[1],
        n_noise=len(first) - n,
        _cells=cells,
    )


def _countable(values: Array, name: str) -> tuple[Array, int, Array]:
    """Labels that the kernel can count as they are, the lowest, and what each stands for."""
    if values.dtype in (np.int32, np.int64) and values.flags.c_contiguous and values.flags.aligned:
        low, high = int(values.min()), int(values.max())
        if high - low <= math.isqrt(len(values) + _ALWAYS_DENSE) * 2:
            return values, low, np.arange(high - low + 1, dtype=values.dtype) + low
    codes, classes = coded(values, name)
    return codes, 0, classes


def _cells(first: Array, second: Array, job: Job) -> tuple[Array, list[Array]]:
    (a, low, classes), (b, other_low, others) = (
        _countable(first, "labels"),
        _countable(second, "truth"),
    )
    if len(classes) * len(others) <= 4 * (len(a) + _ALWAYS_DENSE):
        table = np.zeros((len(classes), len(others)), np.int64)
        information.count_cells(a, b, table, (low, other_low), job)
        places = np.flatnonzero(table != 0)
        counts = table.ravel()[places]
    else:
        keys = (a - np.int64(low)) * len(others) + (b - np.int64(other_low))
        places, counts = np.unique(keys, return_counts=True)
    rows = places // len(others)
    return np.stack([rows, places - rows * len(others), counts]), [classes, others]


def _by_pairs(counts: Array, sizes: list[Array], n: int) -> dict[str, float]:
    """In Python's integers, which cannot overflow."""
    both, first, second = (int(np.dot(part, part) - n) // 2 for part in (counts, *sizes))
    n_pairs, either = n * (n - 1) // 2, first + second - both
    if both == either:
        return {"ari": 1.0, "rand": 1.0, "jaccard": 1.0, "fowlkes_mallows": float(both > 0)}
    return {
        "ari": 2
        * (both * n_pairs - first * second)
        / ((first + second) * n_pairs - 2 * first * second),
        "rand": 1 - (either - both) / n_pairs,
        "jaccard": both / either,
        "fowlkes_mallows": both / math.sqrt(first * second) if both else 0.0,
    }


def _entropy(counts: Array, n: int) -> float:
    counts, repeats = _distinct(counts)
    return float(-(repeats * counts / n * np.log(counts / n)).sum())


def _distinct(counts: Array) -> tuple[Array, Array]:
    if counts.max() > 4 * len(counts):
        values, repeats = np.unique(counts, return_counts=True)
        return values, repeats
    repeats = np.bincount(counts)
    return np.flatnonzero(repeats), repeats[repeats > 0]


def _by_information(counts: Array, sizes: list[Array], n: int, job: Job) -> dict[str, float]:
    if len(counts) == len(sizes[0]) == len(sizes[1]):
        return {"nmi": 1.0, "ami": 1.0}
    if min(map(len, sizes)) == 1:
        return {"nmi": 0.0, "ami": 0.0}
    mean = (_entropy(sizes[0], n) + _entropy(sizes[1], n)) / 2
    mutual = max(2 * mean - _entropy(counts, n), 0)
    chance = information.expected_information(*_distinct(sizes[0]), *_distinct(sizes[1]), n, job)
    return {"nmi": mutual / mean, "ami": (mutual - chance) / (mean - chance)}


def _best_matching(rows: Array, columns: Array, counts: Array) -> int:
    """A cell that outweighs the runners-up in its row and column together is in a best matching."""
    by_row, by_column = np.bincount(rows, counts), np.bincount(columns, counts)
    is_sure = 3 * counts > by_row[rows] + by_column[columns]
    is_open = ~(np.isin(rows, rows[is_sure]) | np.isin(columns, columns[is_sure]))
    total = int(counts[is_sure].sum())
    if not is_open.any():
        return total
    rows, columns = (np.unique(side[is_open], return_inverse=True)[1] for side in (rows, columns))
    counts, shape = counts[is_open], (rows.max() + 1, columns.max() + 1)
    if shape[0] * shape[1] <= 8 * len(counts) + _ALWAYS_DENSE:
        table = np.zeros(shape)
        table[rows, columns] = counts
        assign = require("scipy.optimize", "sparse", "accuracy").linear_sum_assignment
        return total + int(table[assign(table, maximize=True)].sum())
    # Each row also gets a column of its own, so that it may stay unmatched.
    sparse, own = require("scipy.sparse", "sparse", "accuracy"), np.arange(shape[0])
    places = np.append(rows, own), np.append(columns, own + shape[1])
    graph = sparse.csr_array((np.append(counts, 0 * own) + 1.0, places))
    match = require("scipy.sparse.csgraph", "sparse", "accuracy").min_weight_full_bipartite_matching
    return total + int(graph[match(graph, maximize=True)].sum()) - len(own)
