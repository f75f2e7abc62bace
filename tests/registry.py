"""Every public function that takes a table. A line here puts it under all the promises' tests."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pytest

import clusterx as cx


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str  # the public name, then any variant
    call: Callable  # of a table and the shared keywords; returns an array or a result
    degree: int = 1  # an array result scales with this power of the units
    ignores_origin: bool = True
    takes_sparse: bool = False
    takes_missing: bool = False
    takes_text: bool = False
    has_progress: bool = True
    is_quadratic: bool = False  # its result
    is_on_all_pairs: bool = False  # its time
    keeps_float32: bool = True
    copies: float = 1.5  # of the input, in memory at once
    slow: Callable | None = None  # a call that runs for seconds

    def rows(self, n_linear, n_quadratic):
        return n_quadratic if self.is_quadratic or self.is_on_all_pairs else n_linear


def noise(n, d):
    return np.random.default_rng(0).random((n, d), np.float32)


def pairwise(metric, degree, **traits):
    return Entry(
        f"pdist {metric}",
        lambda X, **shared: cx.pdist(X, metric, **shared),
        degree,
        is_quadratic=True,
        **traits,
    )


def kmeans(variant, k=3, traits=None, **options):
    return Entry(
        f"kmeans {variant}",
        lambda X, **shared: cx.kmeans(X, k, rng=1, **options, **shared),
        **{"takes_sparse": True, **(traits or {})},
    )


def slow_kmeans(n, d, k, **options):
    return {"slow": lambda: cx.kmeans(noise(n, d), k, rng=0, tol=0, **options)}


def linkage(method, metric=None, slow_shape=None, degree=1, **traits):
    def call(X, **shared):
        return cx.linkage(X, method, metric=metric or "euclidean", cache_bytes=10**6, **shared)

    return Entry(
        f"linkage {method} {metric or ''}".strip(),
        call,
        degree,
        is_on_all_pairs=True,
        keeps_float32=False,
        copies=12,
        slow=slow_shape and (lambda: call(noise(*slow_shape))),
        **{"takes_sparse": metric is None, **traits},
    )


def mixture(model, slow_shape=None, **options):
    def call(X, k=3, **shared):
        return cx.gaussian_mixture(X, k, model, max_iter=20, rng=1, **options, **shared)

    return Entry(
        " ".join(["gaussian_mixture", model, *options]),
        call,
        slow=slow_shape and (lambda: call(noise(*slow_shape[:2]), slow_shape[2])),
    )


def mixture_method(name):
    def call(X, **shared):
        fit = cx.gaussian_mixture(X, 2, init="random", n_init=1, max_iter=2, rng=1, **shared)
        result = getattr(fit, name)(X, **shared)
        # Units shift a log density, and leave its upper half the same.
        return (result > np.median(result)).astype(np.int32) if name == "log_density" else result

    return Entry(f"MixtureResult.{name}", call, 0, has_progress=False)


def kmedoids(method, metric="euclidean", slow_shape=None, **traits):
    def call(X, k=3, **shared):
        return cx.kmedoids(X, k, method=method, metric=metric, rng=1, **shared)

    return Entry(
        f"kmedoids {method} {metric}",
        call,
        is_on_all_pairs=True,
        slow=slow_shape and (lambda: call(noise(*slow_shape), 50)),
        **{"takes_sparse": metric == "euclidean", **traits},
    )


def count_rows(X):
    """Of what may be no table at all, which is then for the function under test to say."""
    shape = getattr(X, "shape", None) or (len(X) if isinstance(X, list) else 1,)
    return shape[0]


def index(name, field=None, degree=0, has_metric=True, **traits):
    """Of three clusters that take turns, and some noise."""

    def call(X, **shared):
        labels = np.resize([0, 1, 2, 0, 1, 2, -1], count_rows(X))
        result = getattr(cx, name)(
            X, labels, **{"metric": "euclidean"} if has_metric else {}, **shared
        )
        return result if field is None else getattr(result, field)

    slow = (lambda: call(noise(200_000, 20))) if traits.get("is_on_all_pairs") else None
    return Entry(name, call, degree, slow=slow, takes_sparse=has_metric, **traits)


def shadows(X, **shared):
    return cx.shadow(X, fitted(X, **shared), **shared).values


def ranked(X, **shared):
    candidates = [np.arange(count_rows(X)) % k for k in (2, 3)]
    return float(cx.rank(X, candidates, metric="euclidean", **shared).table["score"].sum())


def radius_of(X, **shared):
    """One that follows the units, and lies between two distances."""
    near = cx.knn(X, 2, metric="euclidean", n_threads=shared.get("n_threads")).distances
    return 1.0001 * float(np.median(near)) or 1.0


def density(name, variant, call, slow_shape, **traits):
    slow = slow_shape and (lambda: call(noise(*slow_shape)))
    usual = {"takes_sparse": True, "is_on_all_pairs": True, "copies": 8, "slow": slow}
    return Entry(f"{name} {variant}".strip(), call, **usual | traits)


def classifier(name, takes_sparse=False, **options):
    def call(X, **shared):
        y = np.resize([0, 1, 2], count_rows(X)).astype(np.int32)
        return getattr(cx, name)(X, y, metric="euclidean", **options, **shared).predict(X, **shared)

    return Entry(
        name, call, 0, takes_sparse=takes_sparse, has_progress=False, is_on_all_pairs=takes_sparse
    )


def classical(name, call, slow=None, **traits):
    return Entry(name, call, slow=slow, **{"copies": 6} | traits)


def seeded(name, k=3, slow_shape=None, traits=None, **options):
    def call(X, k=k, **shared):
        return getattr(cx, name)(X, k, rng=1, **options, **shared)

    slow = slow_shape and (lambda: call(noise(*slow_shape[:2]), slow_shape[2]))
    return classical(name, call, slow, **traits or {})


def reach_of(X, **shared):
    """A length that follows the units."""
    n_threads = shared.get("n_threads")
    return 0.4321 * cx.maxmin(X, 1, metric="euclidean", n_threads=n_threads).threshold or 1.0


def narrow(name):
    """Of a wide table, a grid method gets the first columns."""

    def call(X, **shared):
        is_wide = type(X) is np.ndarray and X.ndim == 2 and X.shape[1] > 4
        return getattr(cx, name)(X[:, :3] if is_wide else X, **shared)

    return classical(name, call, has_progress=False, keeps_float32=False)


def plain_tree(X):
    return cx.linkage(X, metric="euclidean")


def fitted(X, n_threads=None):
    """Centres that follow the table, and so its units, without being fitted by this call."""
    return cx.kmeans(X, 3, init="maxmin", refine=False, max_iter=0, n_threads=n_threads)


ON_DISTANCES = ["silhouette", "calinski_harabasz", "davies_bouldin"]
ENTRIES = [
    pairwise("euclidean", 1, takes_sparse=True),
    pairwise("sqeuclidean", 2, takes_sparse=True),
    pairwise("manhattan", 1),
    pairwise("chebyshev", 1),
    pairwise("canberra", 0, ignores_origin=False),
    pairwise("cosine", 0, ignores_origin=False, takes_sparse=True),
    pairwise("abs_cosine", 0, ignores_origin=False),
    pairwise("correlation", 0),
    pairwise("abs_correlation", 0),
    pairwise("sqrt_correlation", 0),
    pairwise("jaccard", 0, ignores_origin=False),
    pairwise("hamming", 0),
    pairwise("mahalanobis", 0),
    pairwise("gower", 0, takes_missing=True, takes_text=True),
    pairwise(cx.Minkowski(2.5), 1, slow=lambda: cx.pdist(noise(3000, 2000), cx.Minkowski(2.5))),
    pairwise(cx.SkipMissing(), 1, takes_missing=True),
    Entry(
        "cdist",
        lambda X, **shared: cx.cdist(X, X, **shared),
        takes_sparse=True,
        is_quadratic=True,
        slow=lambda: cx.cdist(noise(4000, 10_000), noise(4000, 10_000), "canberra"),
    ),
    Entry("similarity", cx.similarity, 0, is_quadratic=True),
    Entry("standardize sd", cx.standardize, 0, has_progress=False),
    Entry(
        "standardize range", lambda X, **s: cx.standardize(X, "range", **s), 0, has_progress=False
    ),
    Entry("standardize rank", lambda X, **s: cx.standardize(X, "rank", **s), 0, has_progress=False),
    kmeans("default", traits=slow_kmeans(200_000, 30, 500)),
    kmeans("many clusters", k=14, traits=slow_kmeans(100_000, 200, 3000, init="first")),
    kmeans("restarts", init="random", n_init=5, traits=slow_kmeans(30_000, 10, 300, n_init=99)),
    kmeans("maxmin", init="maxmin", traits=slow_kmeans(200_000, 50, 2000, init="maxmin")),
    kmeans("lloyd", refine=False, traits=slow_kmeans(2_000_000, 3, 2000, init="first")),
    kmeans("cosine", metric="cosine", traits={"ignores_origin": False}),
    Entry(
        "KMeansResult.predict",
        lambda X, **shared: fitted(X, **shared).predict(X, **shared),
        0,
        takes_sparse=True,
        has_progress=False,
    ),
    Entry(
        "KMeansResult.transform",
        lambda X, **shared: fitted(X, **shared).transform(X, **shared),
        takes_sparse=True,
        has_progress=False,
    ),
    linkage("single", slow_shape=(100_000, 60)),
    linkage("single", "manhattan", slow_shape=(400_000, 12)),
    linkage("complete"),
    linkage("average", slow_shape=(100_000, 10)),
    linkage("average", "gower", degree=0, takes_missing=True, takes_text=True),
    linkage("weighted"),
    linkage("rms"),
    linkage("ward", slow_shape=(100_000, 100)),
    linkage("centroid", slow_shape=(1_000_000, 4)),
    linkage("median"),
    Entry(
        "cluster_variables",
        cx.cluster_variables,
        0,
        copies=4,
        keeps_float32=False,
        slow=lambda: cx.cluster_variables(noise(200, 60_000)),
    ),
    Entry(
        "cophenetic",
        lambda X, **shared: plain_tree(X).cophenetic(**shared),
        takes_sparse=True,
        is_on_all_pairs=True,
        keeps_float32=False,
    ),
    Entry(
        "cophenetic_correlation",
        lambda X, **shared: plain_tree(X).cophenetic_correlation(X, metric="euclidean", **shared),
        0,
        takes_sparse=True,
        is_on_all_pairs=True,
        slow=lambda: plain_tree(X := noise(100_000, 2)).cophenetic_correlation(X, metric=None),
    ),
    mixture("VII"),
    mixture("VEI", noise=True),
    mixture("EEE", prior=True),
    mixture("VVE", slow_shape=(3000, 400, 2)),
    mixture("VEV", slow_shape=(2000, 500, 2)),
    mixture("VVV", slow_shape=(500_000, 30, 40)),
    *map(mixture_method, ("predict", "predict_proba", "log_density")),
    Entry(
        "select_mixture",
        lambda X, **s: cx.select_mixture(X, [1, 2, 3], models=["EII", "EEE"], rng=1, **s).best,
        slow=lambda: cx.select_mixture(noise(20_000, 12)),
    ),
    kmedoids("fasterpam", slow_shape=(100_000, 10)),
    kmedoids("pam", "manhattan", slow_shape=(30_000, 10)),
    kmedoids("clara"),
    kmedoids("clarans", "mahalanobis", slow_shape=(500_000, 4)),
    index("silhouette", "by_cluster", is_on_all_pairs=True),
    index("dunn", is_on_all_pairs=True),
    index("calinski_harabasz", has_progress=False),
    index("davies_bouldin", has_progress=False),
    index("sums_of_squares", "explained", has_progress=False),
    index("describe", "contrasts", has_metric=False, has_progress=False),
    density(
        "knn", "", lambda X, **s: cx.knn(X, 3, metric="euclidean", **s).distances, (200_000, 40)
    ),
    density(
        "knn",
        "queries",
        lambda X, **s: cx.knn(X, 9, queries=X, metric="euclidean", **s).distances,
        (2_000_000, 9),
    ),
    density(
        "within_radius",
        "",
        lambda X, **s: cx.within_radius(X, radius_of(X, **s), metric="euclidean", **s).distances,
        None,
    ),
    density("k_distances", "", lambda X, **s: cx.k_distances(X, metric="euclidean", **s).eps, None),
    density(
        "dbscan",
        "",
        lambda X, **s: cx.dbscan(X, radius_of(X, **s), min_samples=3, metric="euclidean", **s),
        None,
        slow=lambda: cx.dbscan(noise(300_000, 16), 0.7),
    ),
    density("hdbscan", "", lambda X, **s: cx.hdbscan(X, metric="euclidean", **s), (500_000, 10)),
    density(
        "optics",
        "",
        lambda X, **s: cx.optics(X, metric="euclidean", **s).core_distances,
        (200_000, 2),
        keeps_float32=False,
    ),
    classifier("centroid_classifier"),
    classifier("prototype_classifier", rng=1),
    classifier("average_distance_classifier", takes_sparse=True),
    classifier("knn_classifier", takes_sparse=True),
    seeded("bisecting_kmeans", 4, (400_000, 30, 2000), {"takes_sparse": True}),
    seeded("minibatch_kmeans", 3, (200_000, 100, 4000), {"takes_sparse": True}),
    seeded(
        "genetic_kmeans",
        3,
        (100_000, 10, 100),
        {"takes_sparse": True, "is_on_all_pairs": True},
        population=3,
        patience=2,
    ),
    seeded("isodata", 3, (200_000, 30, 500)),
    seeded("cure", 3, (100_000, 40, 500)),
    seeded(
        "chameleon",
        3,
        (100_000, 2, 3),
        {"takes_sparse": True, "is_on_all_pairs": True, "copies": 20},
        metric="euclidean",
    ),
    seeded(
        "bayesian_mixture", 2, (20_000, 60, 2), {"is_on_all_pairs": True}, n_draws=16, burn_in=400
    ),
    classical(
        "leader",
        lambda X, **s: cx.leader(X, reach_of(X, **s), metric="euclidean", **s),
        lambda: cx.leader(noise(100_000, 20), 0.1),
    ),
    classical(
        "leader fixed",
        lambda X, **s: cx.leader(X, reach_of(X, **s), fixed=True, metric="euclidean", **s),
        lambda: cx.leader(noise(100_000, 20), 0.1, fixed=True),
        takes_sparse=True,
    ),
    classical(
        "maxmin",
        lambda X, **s: cx.maxmin(X, 0.7, metric="euclidean", **s),
        lambda: cx.maxmin(noise(100_000, 20), 0.01),
        takes_sparse=True,
    ),
    classical(
        "birch",
        lambda X, **s: cx.birch(X, reach_of(X, **s) / 2, **s),
        lambda: cx.birch(noise(500_000, 30), 0.5),
    ),
    classical("denclue", cx.denclue, lambda: cx.denclue(noise(50_000, 10)), is_on_all_pairs=True),
    narrow("sting"),
    narrow("wavecluster"),
    classical(
        "clique", cx.clique, lambda: cx.clique(noise(100_000, 200)), is_on_all_pairs=True, copies=60
    ),
    Entry("shadow", shadows, 0, takes_sparse=True, has_progress=False),
    Entry("rank", ranked, 0, takes_sparse=True, is_on_all_pairs=True),
    Entry(
        "gap_statistic",
        lambda X, **shared: cx.gap_statistic(X, 3, n_refs=3, rng=1, **shared).gap,
        0,
        is_on_all_pairs=True,
        keeps_float32=False,
        slow=lambda: cx.gap_statistic(noise(50_000, 10)),
    ),
    Entry(
        "choose_k",
        lambda X, **shared: cx.choose_k(X, [2, 3], criteria=ON_DISTANCES, rng=1, **shared).best,
        takes_sparse=True,
        is_on_all_pairs=True,
        copies=15,
        slow=lambda: cx.choose_k(noise(500_000, 10)),
    ),
]

# Public functions that take no table of rows, and are tested on their own.
WITHOUT_ROWS = {
    "compare",
    "graph_distances",
    "graph_jaccard",
    "get_include",
    "load",
    "show_config",
    "squareform",
    "tree_distance",
}


def each_entry(keep=lambda entry: True):
    chosen = [entry for entry in ENTRIES if keep(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=[entry.name for entry in chosen])


def arrays_of(result):
    """All the numbers of a result, by name."""
    if isinstance(result, np.ndarray | float):
        return {"result": np.asarray(result)}
    values = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {
        name: np.asarray(value)
        for name, value in values.items()
        if isinstance(value, np.ndarray | int | float)
    }


def assert_same_bits(result, other):
    for name, values in arrays_of(result).items():
        np.testing.assert_array_equal(values, arrays_of(other)[name], name, strict=True)
