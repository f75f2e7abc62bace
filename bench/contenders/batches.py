"""They return the labels of each table."""

import importlib
from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, contender


@contender("batch", OURS_ALONE, "clusterx", n_threads=1)
@contender("batch", OURS, "clusterx")
def our_batch(X: ndarray, k: int, n_init: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.batch.kmeans(X, k, n_init=n_init, refine=False, rng=seed, **options).labels


@contender("batch", "intelex loop", "sklearnex", package="sklearnex")
@contender("batch", "scikit-learn loop", "sklearn", package="sklearn")
def sklearn_loop(X: ndarray, k: int, n_init: int, seed: int, package: str) -> ndarray:
    estimator = importlib.import_module(f"{package}.cluster").KMeans
    return np.concatenate(
        [estimator(k, n_init=n_init, random_state=seed).fit(table).labels_ for table in X]
    )
