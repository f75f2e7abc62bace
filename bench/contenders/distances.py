"""They return the distances."""

from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, UnsupportedError, contender, needs_float32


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
