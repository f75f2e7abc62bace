"""Samples, for what is quadratic in the rows."""

import numpy as np

from clusterx._base.types import Array
from clusterx.validation._labelled import Labelled, with_labels


def drawn_rows(n: int, size: int, seed: int) -> Array | None:
    """In rising order; None if all rows will do."""
    return (
        None if n <= size else np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
    )


def sampled(labelled: Labelled, rows: Array | None) -> Labelled:
    return (
        labelled if rows is None else with_labels(labelled.items.take(rows), labelled.codes[rows])
    )
