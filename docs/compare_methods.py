"""Draw docs/methods.png: `python compare_methods.py`, with matplotlib."""

from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy import ndarray

import clusterx as cx

N = 1500
METHODS: dict[str, Callable[[ndarray, int], ndarray]] = {
    "kmeans": lambda X, k: cx.kmeans(X, k, rng=0).labels,
    "linkage, Ward": lambda X, k: cx.linkage(X).cut(k),
    "birch": lambda X, k: cx.birch(X, 0.3, k=k).labels,
    "gaussian_mixture": lambda X, k: cx.gaussian_mixture(X, k, rng=0).labels,
    "cure": lambda X, k: cx.cure(X, k, rng=0).labels,
    "chameleon": lambda X, k: cx.chameleon(X, k, rng=0).labels,
    "dbscan": lambda X, k: cx.dbscan(X, cx.k_distances(X, 10).eps, min_samples=10).labels,
    "hdbscan": lambda X, k: cx.hdbscan(X, min_cluster_size=30).labels,
    "denclue": lambda X, k: cx.denclue(X).labels,
    "wavecluster": lambda X, k: cx.wavecluster(X).labels,
}


def shapes() -> dict[str, tuple[ndarray, int]]:
    generator = np.random.default_rng(0)
    noise, three = generator.normal(size=(N, 2)), np.arange(N) % 3
    turns, corners = generator.uniform(0, 2 * np.pi, N), np.array([[0, 0], [9, 0], [4, 8]])[three]
    circle, side = np.column_stack([np.cos(turns), np.sin(turns)]), np.arange(N)[:, None] % 2
    cluttered = corners + 0.7 * noise
    cluttered[:150] = generator.uniform(-4, 13, (150, 2))
    return {
        "unequal spread": (corners + noise * np.array([0.4, 0.9, 1.8])[three, None], 3),
        "elongated": (noise * [4, 0.35] @ [[0.8, 0.6], [-0.6, 0.8]] + three[:, None] * [0, 4], 3),
        "rings": (circle * (3 + 4 * side) + 0.25 * noise, 2),
        "with noise": (cluttered, 3),
    }


def main() -> None:
    tables = shapes()
    figure, grid = plt.subplots(len(tables), len(METHODS), figsize=(15, 6.4), layout="constrained")
    for row, (shape, (X, k)) in zip(grid, tables.items(), strict=True):
        row[0].set_ylabel(shape)
        for ax, (name, method) in zip(row, METHODS.items(), strict=True):
            labels = method(X, k)
            colours = np.array(["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"])
            ax.scatter(*X.T, 3, np.where(labels < 0, "#b0b0b0", colours[labels % 6]), linewidths=0)
            ax.set(xticks=[], yticks=[], title=name if ax in grid[0] else "")
    figure.savefig(Path(__file__).with_name("methods.png"), dpi=80)


if __name__ == "__main__":
    main()
