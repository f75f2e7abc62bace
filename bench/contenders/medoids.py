"""They return the medoids."""

from typing import Any

from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, contender


@contender("medoids", OURS_ALONE, "clusterx", n_threads=1)
@contender("medoids", OURS, "clusterx")
def our_medoids(X: ndarray, k: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.kmedoids(X, k, metric="precomputed", rng=seed, **options).medoids


@contender("medoids", "kmedoids, 1 thread", "kmedoids", n_cpu=1)
@contender("medoids", "kmedoids", "kmedoids")
def fasterpam(X: ndarray, k: int, seed: int, n_init: int = 1, **options: Any) -> ndarray:
    """It is four times faster on a column-major matrix."""
    import kmedoids

    fits = [kmedoids.fasterpam(X.T, k, random_state=seed + i, **options) for i in range(n_init)]
    return min(fits, key=lambda fit: fit.loss).medoids
