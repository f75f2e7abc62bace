"""Facts by node of a linkage matrix. Nodes are the n leaves, then the merges."""

import numpy as np

from clusterx._base.types import Array
from clusterx._kernels import trees as kernel


def check_matrix(matrix: Array) -> None:
    """Kernels trust a matrix that has passed."""
    if not (isinstance(matrix, np.ndarray) and matrix.dtype == float and matrix.flags.c_contiguous):
        raise TypeError("make a Tree with linkage or Tree.from_matrix")
    if matrix.ndim != 2 or matrix.shape[1] != 4:
        raise ValueError(f"a linkage matrix has shape (n - 1, 4), not {matrix.shape}")
    n = len(matrix) + 1
    if fault := kernel.first_fault(matrix, np.zeros(2 * n, np.int8)):
        row, column = fault
        value = matrix[row, column]
        if column == 3:
            size = sum(1 if node < n else matrix[int(node) - n, 3] for node in matrix[row, :2])
            cause = f"that merge has {size:.0f} leaves"
        elif column == 2:
            cause = "a height is finite and not negative"
        elif 0 <= value < n + row and value.is_integer():
            cause = "that node has already been merged"
        else:
            cause = f"the nodes at that point are 0 to {n + row - 1}"
        raise ValueError(f"Z[{row}, {column}] is {value:.15g}, but {cause}")


def children(matrix: Array) -> Array:
    return matrix[:, :2].astype(np.intp)


def parents(matrix: Array) -> Array:
    """The root is its own."""
    n = len(matrix) + 1
    by_node = np.full(2 * n - 1, 2 * n - 2, np.int32)
    by_node[children(matrix)] = np.arange(n, 2 * n - 1)[:, None]
    return by_node


def sizes(matrix: Array) -> Array:
    return np.concatenate([np.ones(len(matrix) + 1), matrix[:, 3]]).astype(np.int64)


def starts(matrix: Array) -> Array:
    """Where each node's leaves start, from the left of the dendrogram."""
    by_node = np.empty(2 * len(matrix) + 1, np.int32)
    kernel.place_nodes(matrix, by_node)
    return by_node


def largest_below(matrix: Array, by_leaf: Array, by_merge: Array | None = None) -> Array:
    """For each merge, the largest value at or under it."""
    own = np.full(len(matrix), -np.inf) if by_merge is None else by_merge
    values = np.concatenate([by_leaf, own], dtype=float)
    kernel.fold_largest(matrix, values)
    return values[len(by_leaf) :]


def renumbered(matrix: Array, numbers: Array) -> Array:
    """With node i called numbers[i], and the lower of two children first."""
    changed = matrix.copy()
    changed[:, :2] = np.sort(numbers[children(matrix)], axis=1)
    return changed


def with_guests(matrix: Array, rows: Array, guests: Array, hosts: Array) -> Array:
    """A tree of `rows`, with each guest first merged at height 0 into the leaf that is its host."""
    n, by_host = len(rows) + len(guests), np.argsort(hosts, kind="stable")
    guests, hosts = guests[by_host], hosts[by_host]
    steps = np.arange(len(guests))
    n_before = steps - np.searchsorted(hosts, hosts)  # guests of the same host
    joined = np.where(n_before == 0, rows[hosts], n + steps - 1)
    arrivals = np.column_stack(
        [np.minimum(guests, joined), np.maximum(guests, joined), 0.0 * steps, n_before + 2]
    )
    n_guests = np.bincount(hosts, minlength=len(rows))
    leaves = np.where(n_guests == 0, rows, n + np.cumsum(n_guests) - 1)
    merges = renumbered(matrix, np.concatenate([leaves, n + len(guests) + np.arange(len(matrix))]))
    first = starts(matrix)
    totals = np.zeros(len(rows) + 1)
    totals[first[: len(rows)] + 1] = n_guests + 1
    totals = totals.cumsum()
    merges[:, 3] = totals[(first + sizes(matrix))[len(rows) :]] - totals[first[len(rows) :]]
    return np.vstack([arrivals, merges])
