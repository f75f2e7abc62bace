"""From HDBSCAN's hierarchy to flat clusters."""

import math

from clusterx._base.types import Array, Labels
from clusterx._kernels import stability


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
    return stability.select(matrix, least_size, takes_leaves, allows_root, least_height, most_size)
