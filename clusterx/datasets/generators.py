"""Synthetic tables. The same seed gives the same table."""

from typing import Any

import numpy as np

from clusterx._base.arguments import real_number, whole_number
from clusterx._base.cells import row_blocks
from clusterx._base.types import Labels, Seed
from clusterx.datasets.tables import Dataset


def _shape(n: int, d: int) -> tuple[int, int]:
    return whole_number(n, "n", 1), whole_number(d, "d", 1)


def _unequal_labels(n: int, k: int, generator: np.random.Generator) -> Labels:
    shares = generator.dirichlet(np.full(whole_number(k, "k", 1), 2.0))
    return generator.choice(k, n, p=shares).astype(np.int32)


def clustered(n: int, d: int, k: int, *, dtype: Any = np.float64, rng: Seed = 0) -> Dataset:
    """`k` overlapping Gaussian clusters of unequal size and spread.

    Standard deviations run from 0.5 to 1.5. In any dimension, neighbouring means lie about
    five of those apart.

    Examples
    --------
    >>> cx.datasets.clustered(1000, 5, 3)
    <Dataset: 1,000 x 5 float64>
    """
    generator = np.random.default_rng(rng)
    X = np.empty(_shape(n, d), dtype)
    labels = _unequal_labels(n, k, generator)
    means = generator.normal(size=(k, d)) * 3.5 * k ** (1 / d) / d**0.5
    spreads = generator.uniform(0.5, 1.5, size=(k, 1))
    for rows in row_blocks(n, d):
        own = labels[rows]
        X[rows] = means[own] + spreads[own] * generator.normal(size=(len(own), d))
    return Dataset(X, labels)


def gaussian(n: int, d: int, *, dtype: Any = np.float64, rng: Seed = 0) -> Dataset:
    """Standard normal noise: no clusters, and so the hardest case for shortcuts.

    Examples
    --------
    >>> cx.datasets.gaussian(1000, 5, dtype=np.float32)
    <Dataset: 1,000 x 5 float32>
    """
    return Dataset(np.random.default_rng(rng).standard_normal(_shape(n, d), dtype))


def embeddings(n: int, d: int, k: int = 200, *, dtype: Any = np.float32, rng: Seed = 0) -> Dataset:
    """Unit vectors with `k` weak clusters and a slowly decaying spectrum, like those of text.

    The clusters hold a fifth of the variance, and the i-th principal variance falls as
    1 / sqrt(i), along random axes.

    Examples
    --------
    >>> np.linalg.norm(cx.datasets.embeddings(2, 64).X, axis=1).round(4)
    array([1., 1.], dtype=float32)
    """
    generator = np.random.default_rng(rng)
    X = np.empty(_shape(n, d), dtype)
    labels = _unequal_labels(n, k, generator)
    means = 0.5 * generator.normal(size=(k, d))
    axes = np.linalg.qr(generator.normal(size=(d, d)))[0] * np.arange(1, d + 1) ** -0.25
    for rows in row_blocks(n, d // 16 + 1):
        own = labels[rows]
        block = (means[own] + generator.normal(size=(len(own), d))) @ axes.T
        X[rows] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return Dataset(X, labels)


def bits(n: int, d: int, density: float = 0.2, *, rng: Seed = 0) -> Dataset:
    """Booleans, each True with probability `density`, like chemical fingerprints.

    Examples
    --------
    >>> cx.datasets.bits(100, 1024)
    <Dataset: 100 x 1,024 bool>
    """
    if not 0 <= real_number(density, "density") <= 1:
        raise ValueError(f"density must be from 0 to 1, not {density}")
    return Dataset(np.random.default_rng(rng).random(_shape(n, d), np.float32) < density)
