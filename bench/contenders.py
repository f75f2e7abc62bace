"""Who races. A contender takes a workload's inputs and settings, and a seed.

It returns the centres for k-means, the heights for linkage, or the distances. Its imports are
inside it, so that each process loads one library only; the first, untimed call pays for them.
"""

import dataclasses
import functools
import importlib.util
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

OURS = "clusterx"
OURS_ALONE = "clusterx, 1 thread"
_MOST_ROWS_FOR_A_MATRIX = 40_000


class UnsupportedError(Exception):
    """This contender cannot do this workload's work."""


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    module: str
    call: Callable[..., ndarray]
    takes_start: bool = True

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


CONTENDERS: dict[str, dict[str, Contender]] = defaultdict(dict)


def contender(
    task: str, name: str, module: str, takes_start: bool = True, **options: Any
) -> Callable[[Callable[..., ndarray]], Callable[..., ndarray]]:
    def register(call: Callable[..., ndarray]) -> Callable[..., ndarray]:
        bound = functools.partial(call, **options)
        CONTENDERS[task][name] = Contender(name, module, bound, takes_start)
        return call

    return register


def needs_float32(X: ndarray) -> None:
    if X.dtype != np.float32:
        raise UnsupportedError("float32 only")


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


@contender("pdist", OURS_ALONE, "clusterx", n_threads=1)
@contender("pdist", OURS, "clusterx")
def our_pdist(X: ndarray, metric: str, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.pdist(X, metric, **options)


@contender("pdist", "SciPy", "scipy")
def scipy_pdist(X: ndarray, metric: str, seed: int) -> ndarray:
    from scipy.spatial.distance import pdist

    return pdist(X, metric.replace("manhattan", "cityblock"))


@contender("cdist", OURS_ALONE, "clusterx", n_threads=1)
@contender("cdist", OURS, "clusterx")
def our_cdist(X: ndarray, Y: ndarray, metric: str, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.cdist(X, Y, metric, **options)


@contender("cdist", "SciPy", "scipy")
def scipy_cdist(X: ndarray, Y: ndarray, metric: str, seed: int) -> ndarray:
    from scipy.spatial.distance import cdist

    return cdist(X, Y, metric.replace("manhattan", "cityblock"))


@contender("cdist", "scikit-learn", "sklearn")
def sklearn_cdist(X: ndarray, Y: ndarray, metric: str, seed: int) -> ndarray:
    from sklearn.metrics import pairwise_distances

    return pairwise_distances(X, Y, metric)


@contender("cdist", "faiss", "faiss")
def faiss_cdist(X: ndarray, Y: ndarray, metric: str, seed: int) -> ndarray:
    import faiss

    needs_float32(X)
    if metric == "manhattan":
        return faiss.pairwise_distances(X, Y, faiss.METRIC_L1)
    if metric != "euclidean":
        raise UnsupportedError(f"no {metric} distance")
    squares = faiss.pairwise_distances(X, Y)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


@contender("linkage", OURS_ALONE, "clusterx", n_threads=1)
@contender("linkage", OURS, "clusterx")
def our_linkage(X: ndarray, method: str, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    metric = "precomputed" if X.ndim == 1 else "euclidean"
    return cx.linkage(X, method, metric=metric, **options).heights


@contender("linkage", "quitefastmst", "quitefastmst")
def quitefastmst_linkage(X: ndarray, method: str, seed: int) -> ndarray:
    """The spanning tree alone, which is less work than the hierarchy."""
    import quitefastmst

    if method != "single" or X.ndim == 1:
        raise UnsupportedError("single linkage of rows only")
    return quitefastmst.mst_euclid(X)[0]


@contender("linkage", "fastcluster vector", "fastcluster")
def vector_linkage(X: ndarray, method: str, seed: int) -> ndarray:
    import fastcluster

    if method not in ("single", "ward", "centroid", "median") or X.ndim == 1:
        raise UnsupportedError("not for this method or input")
    return fastcluster.linkage_vector(X, method)[:, 2]


@contender("linkage", "SciPy", "scipy", package="scipy.cluster.hierarchy")
@contender("linkage", "fastcluster", "fastcluster", package="fastcluster")
def matrix_linkage(X: ndarray, method: str, seed: int, package: str) -> ndarray:
    module = importlib.import_module(package)
    if X.ndim == 2 and len(X) > _MOST_ROWS_FOR_A_MATRIX:
        raise UnsupportedError("its matrix would be too large")
    return module.linkage(X, method)[:, 2]
