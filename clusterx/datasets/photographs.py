"""Rows cut from the two sample photographs that come with scikit-learn."""

from typing import Any

import numpy as np

from clusterx._base.arguments import whole_number
from clusterx._base.extras import require
from clusterx._base.types import Seed
from clusterx.datasets.tables import Dataset


def patches(n: int, side: int = 7, *, dtype: Any = np.float32, rng: Seed = 0) -> Dataset:
    """Squares from random places in two photographs: 3 x side^2 columns, from 0 to 255.

    Needs scikit-learn and Pillow.

    Examples
    --------
    >>> cx.datasets.patches(1000, 5)
    <Dataset: 1,000 x 75 float32>
    """
    n, side = whole_number(n, "n", 1), whole_number(side, "side", 1, 400)
    require("PIL", "bench", "Reading the photographs")
    images = require("sklearn.datasets", "bench", "Reading the photographs").load_sample_images()
    windows = np.lib.stride_tricks.sliding_window_view(
        np.array(images.images), (side, side), axis=(1, 2)
    )
    generator = np.random.default_rng(rng)
    places = tuple(generator.integers(size, size=n) for size in windows.shape[:3])
    return Dataset(windows[places].reshape(n, -1).astype(dtype))


def pixels(n: int, *, dtype: Any = np.float32, rng: Seed = 0) -> Dataset:
    """The colours of random pixels of the same photographs, many of them equal.

    Examples
    --------
    >>> cx.datasets.pixels(1000).columns
    ('red', 'green', 'blue')
    """
    return Dataset(patches(n, 1, dtype=dtype, rng=rng).X, columns=("red", "green", "blue"))
