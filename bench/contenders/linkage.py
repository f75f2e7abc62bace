"""They return the heights."""

import importlib
from typing import Any

from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, UnsupportedError, contender

_MOST_ROWS_FOR_A_MATRIX = 40_000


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
