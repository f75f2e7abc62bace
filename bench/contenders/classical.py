"""They return labels. A task has the name of our function."""

from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders.registry import OURS, OURS_ALONE, contender

SEEDED = ("bisecting_kmeans", "minibatch_kmeans", "genetic_kmeans", "isodata", "cure", "chameleon")
SEEDED += ("bayesian_mixture",)
TASKS = (*SEEDED, "leader", "maxmin", "birch", "denclue", "sting", "wavecluster", "clique")


def ours(X: ndarray, seed: int, method: str, **options: Any) -> ndarray:
    import clusterx as cx

    return getattr(cx, method)(X, **options, **{"rng": seed} if method in SEEDED else {}).labels


for task in TASKS:
    contender(task, OURS, "clusterx", method=task)(ours)
    contender(task, OURS_ALONE, "clusterx", method=task, n_threads=1)(ours)


@contender("bisecting_kmeans", "scikit-learn", "sklearn", estimator="BisectingKMeans")
@contender("minibatch_kmeans", "scikit-learn", "sklearn", estimator="MiniBatchKMeans")
def sklearn_kmeans(X: ndarray, k: int, seed: int, estimator: str) -> ndarray:
    from sklearn import cluster

    return getattr(cluster, estimator)(k, random_state=seed).fit(X).labels_


@contender("birch", "scikit-learn", "sklearn")
def sklearn_birch(X: ndarray, threshold: float, k: int, seed: int) -> ndarray:
    from sklearn.cluster import Birch

    return Birch(threshold=threshold, n_clusters=k).fit(X).labels_


def _labels(method: Any, n: int) -> ndarray:
    method.process()
    labels = np.full(n, -1)
    for label, rows in enumerate(method.get_clusters()):
        labels[rows] = label
    return labels


@contender("leader", "pyclustering", "pyclustering")
def sequential(X: ndarray, threshold: float, seed: int) -> ndarray:
    from pyclustering.cluster.bsas import bsas

    return _labels(bsas(X, len(X), threshold), len(X))


@contender("cure", "pyclustering", "pyclustering")
def their_cure(X: ndarray, k: int, seed: int) -> ndarray:
    from pyclustering.cluster.cure import cure

    return _labels(cure(X, k, 10, 0.3), len(X))
