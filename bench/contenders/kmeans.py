"""They return the centres."""

import importlib
from typing import Any

from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, contender, needs_float32


@contender("lloyd", OURS_ALONE, "clusterx", n_threads=1)
@contender("lloyd", OURS, "clusterx")
def our_lloyd(
    X: ndarray, start: ndarray, k: int, rounds: int, seed: int, **options: Any
) -> ndarray:
    import clusterx as cx

    return cx.kmeans(X, k, init=start, max_iter=rounds, tol=0, **options).centers


@contender("lloyd", "intelex", "sklearnex", package="sklearnex")
@contender("lloyd", "scikit-learn elkan", "sklearn", package="sklearn", algorithm="elkan")
@contender("lloyd", "scikit-learn", "sklearn", package="sklearn")
def sklearn_lloyd(
    X: ndarray, start: ndarray, k: int, rounds: int, seed: int, package: str, **options: Any
) -> ndarray:
    estimator = importlib.import_module(f"{package}.cluster").KMeans
    return (
        estimator(k, init=start, n_init=1, max_iter=rounds, tol=0, **options)
        .fit(X)
        .cluster_centers_
    )


@contender("lloyd", "faiss", "faiss")
def faiss_lloyd(X: ndarray, start: ndarray, k: int, rounds: int, seed: int) -> ndarray:
    import faiss

    needs_float32(X)
    model = faiss.Kmeans(
        X.shape[1], k, niter=rounds, max_points_per_centroid=len(X), min_points_per_centroid=1
    )
    model.train(X, init_centroids=start)
    model.assign(X)
    return model.centroids


@contender("lloyd", "pyfuel elkan", "fuel", variant="simp_elkan")
@contender("lloyd", "pyfuel shallot", "fuel", variant="shallot")
def fuel_lloyd(X: ndarray, start: ndarray, k: int, rounds: int, seed: int, variant: str) -> ndarray:
    from fuel.cluster import kmeans

    return kmeans(X, k=k, variant=variant, max_iter=rounds, tol=0, init=start).centers


@contender("lloyd", "SuperKMeans", "superkmeans", takes_start=False)
def super_lloyd(X: ndarray, start: ndarray, k: int, rounds: int, seed: int) -> ndarray:
    from superkmeans import SuperKMeans

    needs_float32(X)
    model = SuperKMeans(
        k,
        X.shape[1],
        hierarchical=False,
        iters=rounds,
        sampling_fraction=1.0,
        max_points_per_cluster=len(X),
        early_termination=False,
        seed=seed,
    )
    centers = model.train(X)
    model.assign_training_points(X, centers)
    return centers


@contender("kmeans", OURS_ALONE, "clusterx", n_threads=1)
@contender("kmeans", OURS, "clusterx")
def our_kmeans(X: ndarray, k: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.kmeans(X, k, rng=seed, **options).centers


@contender("kmeans", "intelex n_init=10", "sklearnex", package="sklearnex")
@contender("kmeans", "scikit-learn n_init=10", "sklearn", package="sklearn")
def sklearn_kmeans(X: ndarray, k: int, seed: int, package: str) -> ndarray:
    estimator = importlib.import_module(f"{package}.cluster").KMeans
    return estimator(k, n_init=10, random_state=seed).fit(X).cluster_centers_
