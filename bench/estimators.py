"""Time each estimator against the function that does the same work."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import clusterx as cx
import clusterx.sklearn as estimators
from bench.report import duration
from bench.timing import medians
from bench.workloads import WORKLOADS

Pair = tuple[Callable[[], object], Callable[[], object]]


def lloyd(X: Any, start: Any, k: int, rounds: int) -> Pair:
    options = {"init": start, "max_iter": rounds, "tol": 0}
    return lambda: cx.kmeans(X, k, **options), lambda: estimators.KMeans(k, **options).fit(X)


def kmeans(X: Any, k: int) -> Pair:
    """Ten plain starts, each to its end."""
    return (
        lambda: cx.kmeans(X, k, n_init=10, refine=False, tol=0, rng=0),
        lambda: estimators.KMeans(k, n_init=10, tol=0, max_iter=1000, random_state=0).fit(X),
    )


def linkage(X: Any, method: str) -> Pair | None:
    if X.ndim == 1 or method == "centroid":
        return None
    return lambda: cx.linkage(X, method).cut(9), lambda: estimators.AgglomerativeClustering(
        9, linkage=method
    ).fit(X)


def em(
    X: Any, labels: Any, proportions: Any, means: Any, spreads: Any, k: int, model: str, rounds: int
) -> Pair:
    options = {"max_iter": rounds, "tol": 0}
    mixture = estimators.GaussianMixture(
        k,
        covariance_type="full" if model == "VVV" else "diag",
        weights_init=proportions,
        means_init=means,
        precisions_init=np.linalg.inv(spreads) if model == "VVV" else 1 / spreads,
        **options,
    )
    return lambda: cx.gaussian_mixture(X, k, model, init=labels, **options), lambda: mixture.fit(X)


def medoids(X: Any, k: int) -> Pair:
    return (
        lambda: cx.kmedoids(X, k, metric="precomputed", rng=0),
        lambda: estimators.KMedoids(k, "precomputed", init="random", random_state=0).fit(X),
    )


def knn(X: Any, k: int) -> Pair:
    y = np.arange(len(X)) % 3
    return lambda: cx.knn(X, k), lambda: estimators.KNeighborsClassifier(k).fit(X, y).kneighbors()


def dbscan(X: Any, eps: Any, min_samples: int) -> Pair:
    return lambda: cx.dbscan(X, eps[0], min_samples=min_samples), lambda: estimators.DBSCAN(
        eps[0], min_samples=min_samples
    ).fit(X)


def hdbscan(X: Any, size: int) -> Pair:
    return lambda: cx.hdbscan(X, min_cluster_size=size), lambda: estimators.HDBSCAN(size).fit(X)


def optics(X: Any, min_samples: int) -> Pair:
    return lambda: cx.optics(X, min_samples=min_samples).cut(xi=0.05), lambda: estimators.OPTICS(
        min_samples=min_samples
    ).fit(X)


PAIRS = {
    each.__name__: each
    for each in (lloyd, kmeans, linkage, em, medoids, knn, dbscan, hdbscan, optics)
}


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Workload | Function | Estimator | Speed kept |\n|---|---|---|---|")
    for workload in WORKLOADS:
        is_asked = workload.name.startswith(tuple(sys.argv[1:] or [""]))
        if not (is_asked and workload.target and workload.task in PAIRS):
            continue
        if pair := PAIRS[workload.task](**workload.make(1), **workload.settings):
            own, other = medians(list(pair), 7)
            print(f"| {workload.name} | {duration(own)} | {duration(other)} | {own / other:.0%} |")


if __name__ == "__main__":
    main()
