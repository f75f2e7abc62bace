"""What is raced. A workload is a task, its seeded input and its settings."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

import clusterx as cx
from bench.contenders.registry import Inputs
from clusterx import datasets


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    task: str  # a key of `CONTENDERS` and of `CHECKS`
    make: Callable[[float], Inputs]  # from a factor on the number of rows
    settings: dict[str, Any]
    target: float | None = None  # the fastest peer's time over ours


Rows = Callable[[int], datasets.Dataset]


def lloyd(name: str, rows: Rows, n: int, k: int, rounds: int, target: float | None) -> Workload:
    def make(scale: float) -> Inputs:
        X = rows(max(int(n * scale), 4 * k)).X
        drawn = X[np.random.default_rng(1).choice(len(X), 4 * k, replace=False)]
        # Distinct starts, since libraries repair empty clusters in different ways.
        distinct = np.sort(np.unique(drawn, axis=0, return_index=True)[1])
        return {"X": X, "start": drawn[distinct[:k]]}

    return Workload(name, "lloyd", make, {"k": k, "rounds": rounds}, target)


def cdist(name: str, rows: Rows, n: int, metric: str, target: float | None) -> Workload:
    def make(scale: float) -> Inputs:
        return dict(zip("XY", np.split(rows(2 * max(int(n * scale), 2)).X, 2), strict=True))

    return Workload(name, "cdist", make, {"metric": metric}, target)


def pdist(name: str, rows: Rows, n: int, metric: str, target: float | None) -> Workload:
    return Workload(
        name,
        "pdist",
        lambda scale: {"X": rows(max(int(n * scale), 2)).X},
        {"metric": metric},
        target,
    )


def linkage(
    name: str, rows: Rows, n: int, method: str, target: float | None, is_given: bool = False
) -> Workload:
    def make(scale: float) -> Inputs:
        X = rows(max(int(n * scale), 3)).X
        return {"X": cx.pdist(X) if is_given else X}

    return Workload(name, "linkage", make, {"method": method}, target)


def em(name: str, rows: Rows, n: int, k: int, model: str, target: float | None) -> Workload:
    """The start is a partition, and the parameters that one M-step makes of it."""

    def make(scale: float) -> Inputs:
        X = rows(max(int(n * scale), 200 * k)).X
        labels = cx.kmeans(X, k, refine=False, max_iter=3, rng=1).labels
        parts = [X[labels == j] for j in range(k)]
        spreads = [np.cov(part.T, bias=True) for part in parts]
        return {
            "X": X,
            "labels": labels,
            "proportions": np.bincount(labels) / len(X),
            "means": np.array([part.mean(axis=0) for part in parts]),
            "spreads": np.array(spreads if model == "VVV" else [*map(np.diag, spreads)]),
        }

    return Workload(name, "em", make, {"k": k, "model": model, "rounds": 15}, target)


def on_rows(
    name: str, task: str, rows: Rows, n: int, target: float | None, **settings: Any
) -> Workload:
    least = min(n, 30 * settings.get("k", 5))
    return Workload(
        name, task, lambda scale: {"X": rows(max(int(n * scale), least)).X}, settings, target
    )


def batch(name: str, n_tables: int, n: int, d: int, k: int, n_init: int, target: float) -> Workload:
    def make(scale: float) -> Inputs:
        generator = np.random.default_rng(0)
        count = max(int(n_tables * scale), 2)
        return {"X": np.array([datasets.clustered(n, d, k, rng=generator).X for _ in range(count)])}

    return Workload(name, "batch", make, {"k": k, "n_init": n_init}, target)


def medoids(name: str, rows: Rows, n: int, k: int, target: float | None) -> Workload:
    def make(scale: float) -> Inputs:
        X = rows(max(int(n * scale), 4 * k)).X
        return {"X": cx.cdist(X, X)}

    return Workload(name, "medoids", make, {"k": k}, target)


def silhouette(name: str, rows: Rows, n: int, target: float | None) -> Workload:
    def make(scale: float) -> Inputs:
        data = rows(max(int(n * scale), 100))
        return {"X": data.X, "labels": data.labels}

    return Workload(name, "silhouette", make, {}, target)


def dbscan(name: str, rows: Rows, n: int, min_samples: int, target: float | None) -> Workload:
    """eps makes four rows in five core."""

    def make(scale: float) -> Inputs:
        X = rows(max(int(n * scale), 100)).X
        return {"X": X, "eps": np.quantile(cx.k_distances(X, min_samples).distances, [0.8])}

    return Workload(name, "dbscan", make, {"min_samples": min_samples}, target)


def agreement(name: str, n: int, k: int) -> Workload:
    def make(scale: float) -> Inputs:
        truth, others, kept = np.random.default_rng(0).integers(k, size=(3, int(n * scale) + 9))
        return {"X": np.where(kept < 0.7 * k, truth, others), "truth": truth}

    return Workload(name, "compare", make, {}, None)


def clustered(d: int, k: int, dtype: type = np.float64) -> Rows:
    return lambda n: datasets.clustered(n, d, k, dtype=dtype)


def separate(d: int, k: int) -> Rows:
    """Round clusters of unit spread, on a lattice of step 10."""

    def rows(n: int) -> datasets.Dataset:
        generator, side = np.random.default_rng(0), int(k ** (1 / d)) + 1
        places = np.unravel_index(generator.choice(side**d, k, replace=False), (side,) * d)
        labels = generator.integers(k, size=n, dtype=np.int32)
        return datasets.Dataset(
            10 * np.array(places).T[labels] + generator.normal(size=(n, d)), labels
        )

    return rows


def planted(n: int) -> datasets.Dataset:
    """A fifth of the rows crowd together in 2 of 10 uniform columns."""
    X, labels = np.random.default_rng(0).random((n, 10)), (np.arange(n) % 5 == 0).astype(np.int32)
    X[::5, [2, 7]] = 0.41 + X[::5, [2, 7]] / 6
    return datasets.Dataset(X, labels)


def classical(task: str, rows: Rows, n: int, target: float | None, **settings: Any) -> Workload:
    def make(scale: float) -> Inputs:
        data = rows(max(int(n * scale), 600))
        return {"X": data.X, "_truth": data.labels}

    return Workload(f"classical-{task.split('_')[0]}", task, make, settings, target)


def embeddings(n: int) -> datasets.Dataset:
    return datasets.embeddings(n, 700)


WORKLOADS = [
    lloyd("lloyd-pixels", datasets.pixels, 1_000_000, 50, 30, 8),
    lloyd("lloyd-clustered", clustered(20, 100), 400_000, 100, 30, 6),
    lloyd("lloyd-few-clusters", clustered(10, 8), 1_000_000, 8, 30, 4),
    lloyd("lloyd-patches", datasets.patches, 150_000, 250, 30, 4),
    lloyd("lloyd-embeddings", embeddings, 60_000, 1000, 20, 2),
    lloyd("lloyd-noise", lambda n: datasets.gaussian(n, 60, dtype=np.float32), 150_000, 200, 20, 3),
    lloyd("rows-1m", lambda n: datasets.gaussian(n, 10), 1_000_000, 20, 10, None),
    lloyd("rows-10m", lambda n: datasets.gaussian(n, 10), 10_000_000, 20, 10, None),
    on_rows("kmeans-defaults", "kmeans", clustered(25, 50), 100_000, 5, k=50),
    on_rows("kmeans-tiny", "kmeans", clustered(5, 3), 200, 20, k=3),
    cdist("cdist-narrow", clustered(10, 20), 6000, "euclidean", 5),
    cdist("cdist-wide", clustered(128, 20), 5000, "euclidean", 2),
    cdist("cdist-wide-float32", clustered(128, 20, np.float32), 5000, "euclidean", 2),
    cdist("cdist-cosine", embeddings, 5000, "cosine", 1.3),
    cdist("cdist-manhattan", clustered(60, 20, np.float32), 5000, "manhattan", 2),
    cdist("cdist-tiny", clustered(3, 2), 5, "euclidean", None),
    pdist("pdist-euclidean", clustered(30, 20), 9000, "euclidean", 8),
    pdist("pdist-jaccard", lambda n: datasets.bits(n, 1000), 3000, "jaccard", 100),
    linkage("linkage-ward-3", clustered(3, 20), 30_000, "ward", 15),
    linkage("linkage-ward-10", clustered(10, 20), 14_000, "ward", 10),
    linkage("linkage-ward-50", clustered(50, 20), 14_000, "ward", 10),
    linkage("linkage-average-10", clustered(10, 20), 14_000, "average", 10),
    linkage("linkage-average-50", clustered(50, 20), 14_000, "average", 10),
    linkage("linkage-complete-given-10", clustered(10, 20), 14_000, "complete", 10, is_given=True),
    linkage("linkage-complete-given-50", clustered(50, 20), 14_000, "complete", 10, is_given=True),
    linkage("linkage-centroid", clustered(10, 20), 14_000, "centroid", 5),
    linkage("linkage-single-3", clustered(3, 20), 700_000, "single", 2),
    linkage("linkage-single-patches", lambda n: datasets.patches(n, 4), 22_000, "single", 4),
    linkage("linkage-tiny", clustered(5, 3), 100, "ward", None),
    em("em-full", clustered(15, 10), 120_000, 10, "VVV", 4),
    em("em-full-wide", clustered(90, 6), 30_000, 6, "VVV", 4),
    em("em-diagonal", clustered(35, 25), 120_000, 25, "VVI", 5),
    on_rows("select-mixture", "select", clustered(5, 4), 2000, 20),
    on_rows("mixture-defaults", "mixture", clustered(10, 8), 50_000, None, k=8),
    on_rows("mixture-tiny", "mixture", clustered(4, 3), 200, None, k=3),
    batch("batch-kmeans", 1500, 250, 6, 5, 3, 20),
    batch("batch-tiny", 100_000, 50, 4, 3, 1, 100),
    medoids("kmedoids-matrix", clustered(10, 25), 11_000, 25, 2),
    silhouette("silhouette", clustered(20, 12), 28_000, 15),
    on_rows("gap", "gap", clustered(5, 4), 2000, 20, k=8, n_refs=40),
    agreement("compare-long", 10_000_000, 20),
    agreement("compare-many", 100_000, 2000),
    on_rows("knn-3", "knn", clustered(3, 20), 450_000, 2, k=10),
    on_rows("knn-patches", "knn", lambda n: datasets.patches(n, 5), 45_000, 3, k=10),
    dbscan("dbscan-2", clustered(2, 20), 900_000, 10, 2),
    dbscan("dbscan-10", clustered(10, 20), 70_000, 10, 4),
    on_rows("hdbscan", "hdbscan", clustered(4, 20), 220_000, 2, size=15),
    on_rows("optics", "optics", clustered(4, 20), 14_000, 20, min_samples=10),
    classical("leader", separate(3, 20), 200_000, 2, threshold=6),
    classical("maxmin", clustered(3, 20), 200_000, 10, theta=0.1),
    classical("isodata", separate(3, 20), 200_000, 10, k=12, max_spread=1.5, min_distance=3),
    classical("bisecting_kmeans", clustered(10, 50), 200_000, 2, k=50),
    classical("minibatch_kmeans", clustered(20, 50), 200_000, 2, k=50),
    classical("genetic_kmeans", clustered(2, 20), 5000, 10, k=20),
    classical("birch", separate(3, 20), 200_000, 2, threshold=0.7, k=20),
    classical("cure", separate(2, 8), 3000, 2, k=8),
    classical("chameleon", separate(2, 8), 3000, 10, k=8),
    classical("denclue", separate(2, 8), 5000, 10, bandwidth=0.7),
    classical("sting", separate(2, 20), 1_000_000, 10, cell_size=0.5),
    classical("wavecluster", separate(2, 20), 1_000_000, 10, cell_size=0.25),
    classical("clique", planted, 200_000, 10, n_intervals=10, min_count=8000),
    classical("bayesian_mixture", separate(3, 5), 10_000, 10, k=5),
    dbscan("large-dbscan-10m", clustered(2, 20), 10_000_000, 10, None),
    on_rows("large-hdbscan-2m", "hdbscan", clustered(3, 20), 2_000_000, None, size=15),
    on_rows("large-mixture-10m", "mixture", clustered(10, 20), 10_000_000, None, k=20),
    linkage("large-average-200k", clustered(10, 20), 200_000, "average", None),
    linkage("large-complete-200k", clustered(10, 20), 200_000, "complete", None),
    linkage("large-ward-2m", clustered(3, 20), 2_000_000, "ward", None),
    linkage("large-single-2m", clustered(3, 20), 2_000_000, "single", None),
]
