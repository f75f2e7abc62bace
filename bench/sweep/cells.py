"""For each call: ours first, and then its peers or a NumPy baseline, doing the same work."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial import cKDTree, distance
from sklearn import cluster, metrics, mixture, neighbors

import clusterx as cx
import clusterx.sklearn as estimators
from bench.contenders import CONTENDERS
from bench.contenders.registry import OURS, OURS_ALONE
from bench.sweep import plain
from bench.sweep.tables import MANY, K, Table

Calls = dict[str, Callable[[], object]]
LINEAR, NEAR_LINEAR, QUADRATIC = (100, 10_000, 1_000_000), (100, 10_000, 200_000), (100, 4000)
_COVARIANCE_TYPES = {"VII": "spherical", "VVI": "diag", "EEE": "tied"}


class Cell(NamedTuple):
    calls: Callable[[Table], Calls]
    sizes: tuple[int, ...]
    most_columns: int


CELLS: dict[str, Cell] = {}


def cell(
    name: str, sizes: tuple[int, ...], calls: Callable[[Table], Calls], most_columns: int = 1000
) -> None:
    CELLS[name] = Cell(calls, sizes, most_columns)


def raced(task: str, X: Any, /, **inputs: Any) -> Calls:
    """By the main benchmark's contenders."""
    calls = {OURS: functools.partial(CONTENDERS[task][OURS].call, X, seed=0, **inputs)}
    for name, each in CONTENDERS[task].items():
        if (
            name not in (OURS, OURS_ALONE)
            and each.is_installed()
            and each.takes_start
            and not name.startswith("R ")
        ):
            calls[name] = lambda each=each: each.call(np.asarray(X), seed=0, **inputs)
    return calls


def two(ours: Callable[..., Any], theirs: Callable[..., Any], peer: str, *arguments: Any) -> Calls:
    return {OURS: functools.partial(ours, *arguments), peer: functools.partial(theirs, *arguments)}


def lloyd(table: Table, k: int) -> Calls:
    return raced("lloyd", table.X, start=table.start(k), k=len(table.start(k)), rounds=10)


def predicting(table: Table, call: str) -> Calls:
    theirs = cluster.KMeans(K, init=table.start(K), max_iter=1)
    vars(theirs).update(
        cluster_centers_=table.fit.centers.copy(),
        n_features_in_=table.X.shape[1],
        _n_threads=2,
        _n_features_out=K,
    )
    return two(getattr(table.fit, call), getattr(theirs, call), "scikit-learn", table.X)


def em(table: Table, model: str, k: int = 4) -> Calls:
    X, labels = table.values.astype(float), table.slices(k)
    parts = [X[labels == j] for j in range(k)]
    spreads = np.array(
        [np.atleast_2d(np.cov(part.T)) if model == "VVV" else part.var(axis=0) for part in parts]
    )
    means, shares = np.array([part.mean(axis=0) for part in parts]), np.bincount(labels) / len(X)
    return raced(
        "em",
        table.X,
        labels=labels,
        proportions=shares,
        means=means,
        spreads=spreads,
        k=k,
        model=model,
        rounds=5,
    )


def one_start(table: Table, model: str) -> Calls:
    """With scikit-learn's tolerance."""
    ours = functools.partial(cx.gaussian_mixture, k=4, model=model, n_init=1, tol=1e-3, rng=0)
    theirs = mixture.GaussianMixture(4, covariance_type=_COVARIANCE_TYPES[model], random_state=0)
    return two(ours, theirs.fit, "scikit-learn", table.X)


def classifying(ours: Callable[..., Any], theirs: Any, table: Table) -> Calls:
    return two(
        lambda X, y: ours(X, y).predict(X),
        lambda X, y: theirs().fit(X, y).predict(X),
        "scikit-learn",
        table.X,
        table.labels,
    )


def estimating(name: str, table: Table, **options: Any) -> Calls:
    module = next(each for each in (cluster, mixture, neighbors) if hasattr(each, name))
    fits = (getattr(side, name)(**options).fit for side in (estimators, module))
    return two(*fits, "scikit-learn", table.X)


def on_tree(table: Table, ours: Callable[..., Any], theirs: Callable[..., Any]) -> Calls:
    tree = cx.linkage(table.X, "single")
    return {OURS: lambda: ours(tree), "SciPy": lambda: theirs(tree.matrix.copy())}


def nearest(table: Table, k: int) -> Calls:
    X = table.X
    return raced("knn", X, k=k) | {"SciPy": lambda: cKDTree(X).query(X, k + 1, workers=-1)}


def querying(table: Table) -> Calls:
    X, query = table.values, table.values[-1:]
    calls: Calls = {
        OURS: lambda: cx.knn(X, 10, queries=query),
        "NumPy": lambda: np.argpartition(distance.cdist(query, X)[0], 10),
    }
    if X.dtype == np.float32 and (faiss := sys.modules.get("faiss")):
        calls["faiss"] = lambda: faiss.knn(query, X, 10)
    return calls


def fitted_neighbors(table: Table) -> Calls:
    ours = cx.knn_classifier(table.X, table.labels)
    theirs = neighbors.KNeighborsClassifier().fit(table.X, table.labels)
    return two(ours.predict, theirs.predict, "scikit-learn", table.X[:200])


def within(table: Table, radius: float) -> Calls:
    theirs = functools.partial(neighbors.radius_neighbors_graph, mode="distance")
    return two(cx.within_radius, theirs, "scikit-learn", table.X, radius)


def scoring(table: Table, name: str, k: int) -> Calls:
    theirs = getattr(metrics, f"{name}_score")
    return two(getattr(cx, name), theirs, "scikit-learn", table.X, table.slices(k))


def batch(table: Table) -> Calls:
    tables = np.split(table.values, max(len(table.values) // 50, 1))
    return {
        OURS: lambda: cx.batch.linkage(tables, "average"),
        "SciPy": lambda: [hierarchy.linkage(each, "average") for each in tables],
    }


for k in (2, K):
    cell(f"Lloyd, k {k}", LINEAR, functools.partial(lloyd, k=k))
cell("Lloyd, k 2000", (10_000, 200_000), functools.partial(lloyd, k=2000))
cell("kmeans", LINEAR, lambda t: raced("kmeans", t.X, k=K))
for call in ("predict", "transform"):
    cell(f"kmeans.{call}", LINEAR, functools.partial(predicting, call=call))
for metric in ("euclidean", "manhattan", "cosine"):
    cell(
        f"cdist {metric}",
        QUADRATIC,
        lambda t, m=metric: raced("cdist", t.X, Y=t.values.copy(), metric=m),
    )
for k in (1, K):
    cell(
        f"cdist to {k}",
        LINEAR,
        lambda t, k=k: raced("cdist", t.X, Y=t.start(k), metric="euclidean"),
    )
for metric in ("euclidean", "correlation", "chebyshev", "canberra", "mahalanobis"):
    cell(f"pdist {metric}", QUADRATIC, lambda t, m=metric: raced("pdist", t.X, metric=m), 100)
cell(
    "squareform",
    QUADRATIC,
    lambda t: two(cx.squareform, distance.squareform, "SciPy", cx.pdist(t.X)),
    1,
)
cell("similarity", QUADRATIC, lambda t: two(cx.similarity, np.corrcoef, "NumPy", t.X))
cell(
    "standardize",
    LINEAR,
    lambda t: two(
        cx.standardize, lambda X: ((X := np.asarray(X)) - X.mean(0)) / X.std(0), "NumPy", t.X
    ),
)
cell(
    "standardize rank",
    LINEAR,
    lambda t: two(
        lambda X: cx.standardize(X, "rank"), lambda X: stats.rankdata(X, axis=0), "SciPy", t.X
    ),
)
cell("linkage single", NEAR_LINEAR, lambda t: raced("linkage", t.X, method="single"))
for method in ("ward", "average", "complete", "centroid"):
    cell(f"linkage {method}", QUADRATIC, lambda t, m=method: raced("linkage", t.X, method=m))
    cell(
        f"linkage {method}, given",
        (4000,),
        lambda t, m=method: raced("linkage", cx.pdist(t.X), method=m),
        100,
    )
cell(
    "Tree.cut",
    NEAR_LINEAR,
    lambda t: on_tree(t, lambda tree: tree.cut(K), lambda Z: hierarchy.fcluster(Z, K, "maxclust")),
    4,
)
cell("Tree.cophenetic", QUADRATIC, lambda t: on_tree(t, cx.Tree.cophenetic, hierarchy.cophenet), 4)
cell(
    "cluster_variables",
    (100, 10_000),
    lambda t: two(
        cx.cluster_variables,
        lambda X: hierarchy.linkage(
            distance.squareform(1 - abs(np.corrcoef(np.asarray(X).T)), checks=False)
        ),
        "SciPy",
        t.X,
    ),
)
cell("batch.linkage", (10_000,), batch)
cell("EM VVV", LINEAR, functools.partial(em, model="VVV"), 100)
cell("EM VVI", LINEAR, functools.partial(em, model="VVI"))
cell("gaussian_mixture", NEAR_LINEAR, lambda t: raced("mixture", t.X, k=4), 100)
for model in _COVARIANCE_TYPES:
    cell(
        f"gaussian_mixture {model}, one start",
        NEAR_LINEAR,
        functools.partial(one_start, model=model),
        100,
    )
for n_init in (1, 10):
    cell(
        f"kmedoids, n_init {n_init}",
        QUADRATIC,
        lambda t, n_init=n_init: raced("medoids", cx.cdist(t.X, t.X), k=K, n_init=n_init),
    )
cell("knn", NEAR_LINEAR, functools.partial(nearest, k=5))
cell("within_radius", (100, 10_000), lambda t: within(t, t.eps))
cell("knn, 1 query", LINEAR, querying)
cell("knn_classifier.predict", (10_000, 200_000), fitted_neighbors)
cell("dbscan", NEAR_LINEAR, lambda t: raced("dbscan", t.X, eps=[t.eps], min_samples=8))
cell("hdbscan", NEAR_LINEAR, lambda t: raced("hdbscan", t.X, size=10))
cell("optics", QUADRATIC, lambda t: raced("optics", t.X, min_samples=5))
cell("silhouette", QUADRATIC, lambda t: raced("silhouette", t.X, labels=t.labels))
for name in ("calinski_harabasz", "davies_bouldin"):
    cell(name, LINEAR, functools.partial(scoring, name=name, k=K))
for name in ("sums_of_squares", "describe", "dunn"):
    cell(
        name,
        QUADRATIC if name == "dunn" else LINEAR,
        lambda t, name=name: two(getattr(cx, name), getattr(plain, name), "NumPy", t.X, t.labels),
    )
cell("shadow", LINEAR, lambda t: two(cx.shadow, plain.shadow, "NumPy", t.X, t.start(K)))
cell("compare", LINEAR, lambda t: raced("compare", t.labels, truth=t.fit.labels), 1)
cell(
    "centroid_classifier",
    LINEAR,
    functools.partial(classifying, cx.centroid_classifier, neighbors.NearestCentroid),
)
cell(
    "knn_classifier",
    (100, 10_000),
    functools.partial(classifying, cx.knn_classifier, neighbors.KNeighborsClassifier),
)
for name in ("bisecting_kmeans", "minibatch_kmeans"):
    cell(name, LINEAR, lambda t, name=name: raced(name, t.X, k=K))
cell("birch", (100, 10_000), lambda t: raced("birch", t.X, threshold=t.eps / 2, k=2), 100)
cell("leader", (100, 10_000), lambda t: raced("leader", t.X, threshold=3 * t.eps), 100)
cell("maxmin", NEAR_LINEAR, lambda t: raced("maxmin", t.X, theta=0.4))
cell("cure", (100, 2000), lambda t: raced("cure", t.X, k=3), 100)
cell("genetic_kmeans", (100, 2000), lambda t: raced("genetic_kmeans", t.X, k=K), 100)
cell("bayesian_mixture", (100, 2000), lambda t: raced("bayesian_mixture", t.X, k=3), 7)
cell("chameleon", (100, 2000), lambda t: raced("chameleon", t.X, k=3), 7)
cell("denclue", (100, 2000), lambda t: raced("denclue", t.X, bandwidth=0.7), 7)
for name in ("sting", "wavecluster"):
    cell(name, LINEAR, lambda t, name=name: raced(name, t.X, cell_size=0.5), 3)
cell("KMeans", LINEAR, lambda t: estimating("KMeans", t, random_state=0))
cell("MiniBatchKMeans", NEAR_LINEAR, lambda t: estimating("MiniBatchKMeans", t, random_state=0))
cell(
    "GaussianMixture",
    NEAR_LINEAR,
    lambda t: estimating("GaussianMixture", t, n_components=4, random_state=0),
    100,
)
cell("DBSCAN", (100, 10_000), lambda t: estimating("DBSCAN", t, eps=t.eps))
cell("AgglomerativeClustering", QUADRATIC, lambda t: estimating("AgglomerativeClustering", t))

for k in (2, MANY):
    for name in ("kmeans", "minibatch_kmeans", "bisecting_kmeans"):
        cell(f"{name}, k {k}", (10_000,), lambda t, name=name, k=k: raced(name, t.X, k=k), 100)
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        cell(f"{name}, k {k}", (4000,), functools.partial(scoring, name=name, k=k), 100)
    cell(f"EM VVI, k {k}", (10_000,), functools.partial(em, model="VVI", k=k), 100)
    cell(
        f"kmedoids, k {k}",
        (4000,),
        lambda t, k=k: raced("medoids", cx.cdist(t.X, t.X), k=k, n_init=1),
        100,
    )
    cell(f"knn, k {k}", (10_000,), functools.partial(nearest, k=k), 100)
cell(f"hdbscan, size {MANY}", (10_000,), lambda t: raced("hdbscan", t.X, size=MANY), 100)
cell(f"optics, {MANY} near", (4000,), lambda t: raced("optics", t.X, min_samples=MANY), 100)
cell(f"within_radius, {MANY} near", (4000,), lambda t: within(t, t.radius(MANY)), 100)
cell(
    f"dbscan, {MANY} near",
    (10_000,),
    lambda t: raced("dbscan", t.X, eps=[t.radius(MANY)], min_samples=MANY),
    100,
)
