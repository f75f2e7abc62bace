"""They return the neighbours' distances, labels, or for OPTICS the finite reachabilities."""

import importlib
from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, UnsupportedError, contender

_FEW_COLUMNS = 20  # beyond these, the peers' trees refuse or take minutes


@contender("knn", OURS_ALONE, "clusterx", n_threads=1)
@contender("knn", OURS, "clusterx")
def our_neighbors(X: ndarray, k: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.knn(X, k, **options).distances


@contender("knn", "quitefastmst", "quitefastmst")
def quitefast_neighbors(X: ndarray, k: int, seed: int) -> ndarray:
    import quitefastmst

    if X.shape[1] > _FEW_COLUMNS:
        raise UnsupportedError("few columns only")
    return quitefastmst.knn_euclid(X, k)[0]


@contender("knn", "intelex", "sklearnex", package="sklearnex")
@contender("knn", "scikit-learn", "sklearn", package="sklearn")
def sklearn_neighbors(X: ndarray, k: int, seed: int, package: str) -> ndarray:
    search = importlib.import_module(f"{package}.neighbors").NearestNeighbors
    return search(n_neighbors=k, n_jobs=-1).fit(X).kneighbors()[0]


@contender("dbscan", OURS_ALONE, "clusterx", n_threads=1)
@contender("dbscan", OURS, "clusterx")
def our_dbscan(X: ndarray, eps: ndarray, min_samples: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.dbscan(X, eps[0], min_samples=min_samples, **options).labels


@contender("dbscan", "dbscan", "dbscan")
def grid_dbscan(X: ndarray, eps: ndarray, min_samples: int, seed: int) -> ndarray:
    import dbscan

    return dbscan.DBSCAN(X, eps[0], min_samples)[0]


@contender("dbscan", "scikit-learn", "sklearn")
def sklearn_dbscan(X: ndarray, eps: ndarray, min_samples: int, seed: int) -> ndarray:
    from sklearn.cluster import DBSCAN

    return DBSCAN(eps[0], min_samples=min_samples, n_jobs=-1).fit(X).labels_


@contender("hdbscan", OURS_ALONE, "clusterx", n_threads=1)
@contender("hdbscan", OURS, "clusterx")
def our_hdbscan(X: ndarray, size: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.hdbscan(X, min_cluster_size=size, **options).labels


@contender("hdbscan", "hdbscan-rs", "hdbscan_rs")
def rust_hdbscan(X: ndarray, size: int, seed: int) -> ndarray:
    import hdbscan_rs

    return hdbscan_rs.HDBSCAN(size).fit_predict(X)


@contender("hdbscan", "scikit-learn", "sklearn")
def sklearn_hdbscan(X: ndarray, size: int, seed: int) -> ndarray:
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(size, n_jobs=-1, copy=True).fit_predict(X)


@contender("optics", OURS_ALONE, "clusterx", n_threads=1)
@contender("optics", OURS, "clusterx")
def our_optics(X: ndarray, min_samples: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.optics(X, min_samples=min_samples, **options).reachability[1:]


@contender("optics", "pyfuel", "fuel")
def fuel_optics(X: ndarray, min_samples: int, seed: int) -> ndarray:
    from fuel.cluster import optics

    return np.asarray(optics(X, np.inf, min_samples).reachability())[1:]
