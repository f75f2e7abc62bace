"""They return the indices."""

from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders import r
from bench.contenders.registry import OURS, OURS_ALONE, contender


@contender("silhouette", OURS_ALONE, "clusterx", n_threads=1)
@contender("silhouette", OURS, "clusterx")
def our_silhouette(X: ndarray, labels: ndarray, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.silhouette(X, labels, **options).values


@contender("silhouette", "scikit-learn", "sklearn")
def sklearn_silhouette(X: ndarray, labels: ndarray, seed: int) -> ndarray:
    from sklearn.metrics import silhouette_samples

    return silhouette_samples(X, labels)


@contender("gap", OURS_ALONE, "clusterx", n_threads=1)
@contender("gap", OURS, "clusterx")
def our_gap(X: ndarray, k: int, n_refs: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    return cx.gap_statistic(X, k, n_refs=n_refs, rng=seed, **options).gap


@contender("gap", "R clusGap", "numpy")
def r_gap(X: ndarray, k: int, n_refs: int, seed: int) -> ndarray:
    call = f"cluster::clusGap(X, kmeans, {k}, B = {n_refs}, d.power = 2, verbose = FALSE)"
    return r.evaluate(f'set.seed({seed}); suppressWarnings({call})$Tab[, "gap"]', X)


@contender("compare", OURS, "clusterx")
def our_comparison(X: ndarray, truth: ndarray, seed: int) -> ndarray:
    import clusterx as cx

    found = cx.compare(X, truth)
    return np.array([found.ari, found.ami])


@contender("compare", "scikit-learn", "sklearn")
def sklearn_comparison(X: ndarray, truth: ndarray, seed: int) -> ndarray:
    from sklearn import metrics

    return np.array(
        [metrics.adjusted_rand_score(truth, X), metrics.adjusted_mutual_info_score(truth, X)]
    )
