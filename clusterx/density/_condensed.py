"""From HDBSCAN's hierarchy to flat clusters. A density is 1 over a height."""

import math

import numpy as np

from clusterx._base.labels import by_first_row
from clusterx._base.types import Array, Labels
from clusterx._kernels import trees as kernel

_ROUNDING = 1e-12  # of a stability


def flat_clusters(
    matrix: Array,
    least_size: int,
    takes_leaves: bool,
    allows_root: bool,
    least_height: float = 0,
    most_size: float = math.inf,
) -> tuple[Labels, int, Array, Array]:
    """Labels, their number, probabilities and outlier scores.

    A cluster that splits off under `least_height` gives way to the one that it came from, and one
    of over `most_size` rows to its parts.
    """
    n, most = len(matrix) + 1, 2 * (len(matrix) // least_size + 1)
    owners, heights = np.empty(2 * n - 1, np.int32), np.empty(2 * n - 1)
    parents, births, sizes = np.empty(most, np.int32), np.empty(most), np.empty(most, np.int32)
    count = kernel.condense(matrix, least_size, owners, heights, parents, births, sizes)
    owners, heights = owners[:n], heights[:n]
    parents, births, sizes = parents[:count], births[:count], sizes[:count]

    unit = matrix[-1, 2] or 1
    with np.errstate(divide="ignore", over="ignore"):
        stabilities = np.bincount(owners, unit / heights - (unit / births)[owners], count)
        stabilities += np.bincount(parents, sizes * (unit / births - unit / births[parents]), count)
    may_stay = [False] * count if takes_leaves else (sizes <= most_size).tolist()
    is_chosen = _choose(parents.tolist(), stabilities.tolist(), may_stay, allows_root)
    is_chosen &= takes_leaves | (sizes <= most_size)
    chosen = _outermost(parents.tolist(), is_chosen.tolist())
    if least_height:
        is_chosen = _lifted(
            chosen == np.arange(count), parents, births >= least_height, allows_root
        )
        chosen = _outermost(parents.tolist(), is_chosen.tolist())
    ends, peaks = np.full(
        (2, count), np.inf
    )  # a cluster's last height, and the least above 0 below
    np.minimum.at(ends, owners, heights)
    np.minimum.at(ends, parents[1:], births[1:])
    np.minimum.at(peaks, owners, np.where(heights > 0, heights, np.inf))
    peaks = _least_below(parents.tolist(), peaks.tolist())

    clusters = chosen[owners]
    if chosen[0] == 0:  # every row is in the root, so only those that last to its end count
        clusters[heights > (least_height or ends[0])] = -1
    row_ends = ends[clusters]
    with np.errstate(divide="ignore", invalid="ignore"):
        probabilities = np.where(row_ends > 0, np.minimum(row_ends / heights, 1), 1) * (
            clusters >= 0
        )
        outlier_scores = np.where(heights > 0, 1 - peaks[owners] / heights, 0)
    return *by_first_row(clusters), probabilities, outlier_scores


def _choose(
    parents: list[int], stabilities: list[float], may_stay: list[bool], allows_root: bool
) -> Array:
    """Whether each cluster beats its parts. Parents come before their parts."""
    below, is_chosen = [-1.0] * len(parents), [False] * len(parents)
    for cluster in range(len(parents) - 1, -1 if allows_root else 0, -1):
        own, parts, parent = stabilities[cluster], below[cluster], parents[cluster]
        is_chosen[cluster] = parts < 0 or (may_stay[cluster] and own >= parts * (1 - _ROUNDING))
        below[parent] = max(below[parent], 0) + (max(own, parts) if is_chosen[cluster] else parts)
    return np.array(is_chosen)


def _outermost(parents: list[int], is_chosen: list[bool]) -> Array:
    """For each cluster, the chosen one that it lies in, or -1."""
    chosen = [-1] * len(parents)
    for cluster, parent in enumerate(parents):
        chosen[cluster] = cluster if chosen[parent] < 0 and is_chosen[cluster] else chosen[parent]
    return np.array(chosen, np.int32)


def _lifted(is_chosen: Array, parents: Array, is_high: Array, allows_root: bool) -> Array:
    for cluster in range(len(parents) - 1, 0, -1):
        if is_chosen[cluster] and not is_high[cluster] and (allows_root or parents[cluster]):
            is_chosen[parents[cluster]] = True
    return is_chosen


def _least_below(parents: list[int], values: list[float]) -> Array:
    for cluster in range(len(parents) - 1, 0, -1):
        values[parents[cluster]] = min(values[parents[cluster]], values[cluster])
    return np.array(values)
