"""Awkward tables."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import clusterx as cx

K, MANY = 8, 1000


def _groups(n: int, d: int, noise: str = "standard_normal", **options: Any) -> np.ndarray:
    generator = np.random.default_rng(d)
    centers = generator.normal(0, 3 / d**0.25, (K, d))
    return centers[generator.integers(K, size=n)] + getattr(generator, noise)(
        size=(n, d), **options
    )


def _sorted(n: int) -> np.ndarray:
    X = _groups(n, 4)
    return X[np.argsort(X[:, 0])]


KINDS: dict[str, Callable[[int], Any]] = {
    "heavy tails": lambda n: _groups(n, 7, "standard_t", df=1.5),
    "duplicates": lambda n: _groups(n // 20 + 20, 3)[
        np.random.default_rng(0).zipf(1.1, n) % (n // 20 + 20)
    ],
    "sorted": _sorted,
    "one column": lambda n: _groups(n, 1),
    "1,000 columns": lambda n: _groups(n, 1000),
    "float32": lambda n: _groups(n, 27).astype(np.float32),
    "column-major": lambda n: np.asfortranarray(_groups(n, 13)),
    "data frame": lambda n: pd.DataFrame(_groups(n, 2), columns=["a", "b"]),
}


@dataclasses.dataclass
class Table:
    """`X` is passed to every contender. What is derived from it is made before any timing."""

    X: Any

    @functools.cached_property
    def values(self) -> np.ndarray:
        return np.ascontiguousarray(self.X)

    @functools.cache  # noqa: B019
    def start(self, k: int) -> np.ndarray:
        distinct = np.unique(self.values[:: max(len(self.values) // (40 * k), 1)], axis=0)
        return np.random.default_rng(0).permutation(distinct)[:k]

    @functools.cached_property
    def fit(self) -> cx.KMeansResult:
        return cx.kmeans(self.X, K, init=self.start(K), max_iter=3)

    @functools.cache  # noqa: B019
    def slices(self, k: int) -> np.ndarray:
        """Labels of equal sizes, so that no class or component is tiny."""
        ranks = np.argsort(np.argsort(self.values[:, 0], kind="stable"))
        return (ranks * k // len(ranks)).astype(np.int32)

    @property
    def labels(self) -> np.ndarray:
        return self.slices(K)

    @functools.cache  # noqa: B019
    def radius(self, n_near: int) -> float:
        few = self.values[:: len(self.values) // 500 + 1]
        nearest = cx.knn(self.values, n_near, queries=few).distances[:, -1]
        return float(np.quantile(nearest, 0.7)) or 1e-3

    @property
    def eps(self) -> float:
        return self.radius(8)

    __hash__ = object.__hash__
