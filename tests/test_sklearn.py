import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.mixture
import sklearn.neighbors
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import clusterx as cx
import clusterx.sklearn as ours

import naive

X, TRUTH = (data := cx.datasets.clustered(300, 3, 4, rng=2)).X, data.labels
NEW = X[::3] + 0.37
THEIRS = {
    name: getattr(module, name)
    for module in (sklearn.cluster, sklearn.mixture, sklearn.neighbors)
    for name in ours.__all__
    if hasattr(module, name)
}
RANDOM_STARTS = (ours.KMeans, ours.MiniBatchKMeans, ours.BisectingKMeans)


def expected_failures(estimator):
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(names if isinstance(estimator, RANDOM_STARTS) else (), "random starts")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ours.__all__)
def test_check_estimator(name):
    estimator = getattr(ours, name)()
    estimator_checks.check_estimator(estimator, expected_failed_checks=expected_failures(estimator))
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_set_output_transform_pandas(name, estimator)
        estimator_checks.check_transformer_get_feature_names_out(name, estimator)


@pytest.mark.parametrize("name", THEIRS)
def test_parameters_and_methods_are_scikit_learns(name):
    own, theirs = getattr(ours, name), THEIRS[name]
    signatures = [
        [
            (each.name, each.kind, each.default)
            for each in inspect.signature(kind).parameters.values()
        ]
        for kind in (own, theirs)
    ]
    assert signatures[0] == signatures[1]
    assert {name for name in dir(theirs) if name[0] != "_"} <= set(dir(own))


def both(name, rows=X, y=None, fit=None, **options):
    with warnings.catch_warnings(action="ignore"):
        return [
            kind(**options).fit(rows, y, **fit or {})
            for kind in (getattr(ours, name), THEIRS[name])
        ]


def assert_alike(own, theirs, calls=(), but=(), rows=NEW):
    for name, value in vars(theirs).items():
        if name.endswith("_") and name[0] != "_" and name not in but:
            if np.asarray(value).dtype.kind == "f":
                np.testing.assert_allclose(getattr(own, name), value, 1e-7, 1e-9, err_msg=name)
            else:
                np.testing.assert_array_equal(getattr(own, name), value, name)
    for call in calls:
        np.testing.assert_allclose(
            getattr(own, call)(rows), getattr(theirs, call)(rows), 1e-6, 1e-7, err_msg=call
        )


@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"tol": 0.05}, {"max_iter": 2}])
@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)])
def test_kmeans_from_given_centres(rows, options):
    fit = {"sample_weight": np.arange(len(X)) % 3 + 0.5}
    assert_alike(
        *both("KMeans", rows, fit=fit, n_clusters=6, init=X[:6], **options),
        ("predict", "transform", "score"),
    )


@pytest.mark.parametrize("kind", [ours.KMeans, ours.BisectingKMeans, ours.KMedoids])
def test_too_few_distinct_rows_give_a_warning(kind):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        fit = kind(3).fit([[0], [5]] * 6)
    assert (fit.cluster_centers_.shape, len(set(fit.labels_)), fit.inertia_) == ((3, 1), 2, 0)


@pytest.mark.parametrize("name", ["MiniBatchKMeans", "BisectingKMeans"])
def test_random_methods_are_as_good(name):
    rows = cx.datasets.clustered(5000, 5, 10).X
    inertias = [
        [fit.inertia_ for fit in both(name, rows, n_clusters=10, random_state=seed)]
        for seed in range(12)
    ]
    own, theirs = np.mean(inertias, axis=0)
    assert own < 1.03 * theirs


def test_partial_fits():
    own, theirs = (
        kind(4, init=X[:4], reassignment_ratio=0)
        for kind in (ours.MiniBatchKMeans, THEIRS["MiniBatchKMeans"])
    )
    trees = [kind(n_clusters=None) for kind in (ours.Birch, ours.Birch)]
    for part in np.split(X, 3):
        assert_alike(own.partial_fit(part), theirs.partial_fit(part))
        trees[0] = pickle.loads(pickle.dumps(trees[0].partial_fit(part)))
    assert_alike(trees[0], trees[1].fit(X), but=["labels_"])


@pytest.mark.parametrize(("epsilon", "k"), [(2, 3), (4, 2), (99, 2)])
def test_hdbscan_joins_clusters_that_split_under_epsilon(epsilon, k):
    rows = np.add.outer([0, 4, 50], np.linspace(0, 1, 9)).reshape(-1, 1)
    assert ours.HDBSCAN(cluster_selection_epsilon=epsilon).fit(rows).labels_.max() + 1 == k


def test_weightless_rows_and_graphs_of_neighbours():
    own, theirs = both("DBSCAN", fit={"sample_weight": np.arange(300) % 3}, eps=0.7)
    np.testing.assert_array_equal(own.core_sample_indices_, theirs.core_sample_indices_)
    graphs = sklearn.neighbors.KNeighborsTransformer(n_neighbors=7)
    own, theirs = both("KNeighborsClassifier", graphs.fit_transform(X), TRUTH, metric="precomputed")
    assert_alike(own, theirs, ["predict_proba", "kneighbors"], rows=graphs.transform(NEW))
    np.testing.assert_array_equal(own.kneighbors(), theirs.kneighbors())


def test_birch():
    own, theirs = both("Birch", threshold=1.5, n_clusters=4)
    np.testing.assert_allclose(own.subcluster_centers_, theirs.subcluster_centers_)
    assert naive.same_partition(own.predict(NEW), theirs.predict(NEW))


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 17},
        {"n_clusters": None, "distance_threshold": 6, "linkage": "complete", "metric": "l1"},
        {"linkage": "average", "metric": "braycurtis", "compute_distances": True},
    ],
)
def test_agglomerative(options):
    own, theirs = both("AgglomerativeClustering", np.abs(X), **options)
    assert_alike(own, theirs)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("options", [{}, {"max_iter": 3, "tol": 0, "reg_covar": 0}])
@pytest.mark.parametrize("width", [1, 3])
def test_a_mixture_from_given_parameters(kind, options, width):
    precisions = {
        "full": [np.eye(width) + 0.2] * 3,
        "tied": np.eye(width) + 0.2,
        "diag": np.ones((3, width)),
        "spherical": [1, 2, 3],
    }[kind]
    options |= {
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[:3, :width],
        "precisions_init": precisions,
    }
    fits = both(
        "GaussianMixture",
        X[:, :width],
        n_components=3,
        covariance_type=kind,
        warm_start=True,
        **options,
    )
    calls = ("predict", "predict_proba", "score_samples", "score", "bic", "aic")
    assert_alike(*fits, calls, rows=NEW[:, :width])
    with warnings.catch_warnings(action="ignore"):
        assert_alike(*(fit.fit(X[:, :width]) for fit in fits))


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
def test_a_mixtures_own_starts(start):
    options = {"init_params": start, "n_init": 25, "tol": 1e-6, "max_iter": 999, "random_state": 0}
    own, theirs = both("GaussianMixture", n_components=2, **options)
    assert own.lower_bound_ > theirs.lower_bound_ - 1e-3
    rows, labels = own.sample(40_000)
    np.testing.assert_allclose(np.cov(rows[labels == 0].T), own.covariances_[0], atol=0.4)
    assert np.isfinite(ours.GaussianMixture(3, **options).fit([[0], [5]] * 6).score([[1]]))


GRAPH = sklearn.neighbors.radius_neighbors_graph(X, 1, mode="distance")


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {"eps": 0.7}),
        (X, {"eps": 0.9, "metric": "minkowski", "p": 1.5}),
        (X, {"min_samples": 999}),
        (sparse.csr_array(X), {"eps": 1, "metric": "manhattan"}),
        (np.vstack([X, [[0, 0, 0]]]), {"eps": 0.002, "metric": "cosine"}),
        (GRAPH, {"eps": 0.7, "metric": "precomputed"}),
        (cx.cdist(X, X), {"eps": 30}),
    ],
)
def test_dbscan(rows, options):
    own, theirs = both("DBSCAN", rows, **options)
    core = theirs.core_sample_indices_
    np.testing.assert_array_equal(own.core_sample_indices_, core)
    np.testing.assert_array_equal(own.labels_[core], theirs.labels_[core])
    np.testing.assert_array_equal(own.labels_ < 0, theirs.labels_ < 0)
    assert own.components_.shape == theirs.components_.shape


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples": 0.03, "min_cluster_size": 0.1, "xi": 0.02, "max_eps": 2},
        {"predecessor_correction": False, "metric": "chebyshev"},
        {"cluster_method": "dbscan", "eps": 0.8},
    ],
)
def test_optics(options):
    assert_alike(*both("OPTICS", **options))


@pytest.mark.parametrize(
    "options",
    [
        {"store_centers": "both"},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 40},
        {"allow_single_cluster": True, "min_cluster_size": 140},
        {"alpha": 0.5, "min_samples": 2},
    ],
)
def test_hdbscan(options):
    """With one neighbour, no two edges are equally long."""
    rows = np.vstack([X, [[np.inf, 0, 0], [np.nan, 0, 0]]])
    own, theirs = both(
        "HDBSCAN",
        rows[: 300 if "store_centers" in options else None],
        **{"min_samples": 1, "min_cluster_size": 8} | options,
    )
    assert naive.same_partition(own.labels_, theirs.labels_)
    np.testing.assert_array_equal(np.minimum(own.labels_, 0), np.minimum(theirs.labels_, 0))
    np.testing.assert_allclose(own.probabilities_, theirs.probabilities_)
    assert naive.same_partition(own.dbscan_clustering(0.7), theirs.dbscan_clustering(0.7))
    for name in ("centroids_", "medoids_") if "store_centers" in options else ():
        np.testing.assert_allclose(*(np.sort(getattr(fit, name), axis=0) for fit in (own, theirs)))


@pytest.mark.parametrize(
    "options", [{}, {"metric": "manhattan"}, {"shrink_threshold": 2}, {"priors": "empirical"}]
)
@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)])
@pytest.mark.parametrize("y", [TRUTH, TRUTH % 2])
def test_nearest_centroid(rows, y, options):
    calls = ["predict", *["decision_function", "predict_proba"] * ("metric" not in options)]
    assert_alike(*both("NearestCentroid", rows, y, **options), calls)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 4},
        {"weights": "distance", "p": 1},
        {"weights": lambda distances: np.exp(-distances), "metric": "cosine"},
        {"metric": "mahalanobis", "metric_params": {"VI": np.eye(3) + 0.3}},
        {"metric": lambda a, b: np.abs(a - b).sum()},
    ],
)
@pytest.mark.parametrize("y", [TRUTH, np.column_stack([TRUTH % 2, TRUTH // 2])])
def test_neighbors(y, options):
    own, theirs = both("KNeighborsClassifier", X[:99], y[:99], **options)
    assert_alike(
        own,
        theirs,
        ("predict", "predict_proba", "kneighbors"),
        ["effective_metric_params_"],
        X[90:130],
    )
    np.testing.assert_array_equal(
        own.kneighbors_graph().toarray(), theirs.kneighbors_graph().toarray()
    )


@pytest.mark.parametrize("init", ["heuristic", "k-medoids++", "random", "build", X[:4] + 0.01])
def test_kmedoids_is_a_fixed_point_of_alternating(init):
    distances = cx.cdist(X, X, "manhattan")
    fit = ours.KMedoids(4, "manhattan", init=init, random_state=0).fit(X)
    for label, medoid in enumerate(fit.medoid_indices_):
        sums = distances[:, fit.labels_ == label].sum(axis=1)
        assert sums[medoid] == pytest.approx(sums[fit.labels_ == label].min())
    np.testing.assert_array_equal(fit.transform(X), distances[:, fit.medoid_indices_])
    assert fit.inertia_ == pytest.approx(fit.transform(X).min(axis=1).sum())
    start = ours.KMedoids(4, "precomputed", max_iter=0).fit(distances)
    assert set(start.medoid_indices_) == set(distances.sum(axis=0).argsort()[:4])


@pytest.mark.parametrize(
    ("estimator", "rows", "fault"),
    [
        (ours.AgglomerativeClustering(connectivity=GRAPH), X, "connectivity must be None"),
        (ours.BisectingKMeans(init=print), X, "init must be one of"),
        (ours.OPTICS(metric="precomputed"), GRAPH, "cannot use a sparse graph"),
        (ours.KMeans(algorithm="fast"), X, "algorithm must be one of"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(estimator, rows, fault):
    with pytest.raises((ValueError, TypeError), match=fault):
        estimator.fit(rows)


@pytest.mark.parametrize("dtypes", ["f8", "f4", {"a": "f8", "b": "i8", "c": "f4"}])
def test_a_frames_names_are_kept_and_checked(dtypes):
    frame = pd.DataFrame(X, columns=list("abc")).astype(dtypes)
    fit, theirs = (side.KMeans(4, random_state=0).fit(frame) for side in (ours, sklearn.cluster))
    np.testing.assert_array_equal(fit.feature_names_in_, theirs.feature_names_in_, strict=True)
    assert fit.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    np.testing.assert_array_equal(fit.predict(frame), fit.labels_)
    with pytest.raises(ValueError, match="feature names should match"):
        fit.predict(frame[list("cab")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        fit.predict(X)
    assert not hasattr(fit.fit(X), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        fit.predict(frame)


def test_a_search_over_a_pipeline_in_two_processes():
    frame = pd.DataFrame(X, columns=list("abc"))
    steps = StandardScaler(), ours.KMeans(random_state=0), ours.KNeighborsClassifier()
    pipeline = make_pipeline(*steps).set_output(transform="pandas")
    searches = [
        GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 4]}, cv=2, n_jobs=n).fit(frame, TRUTH)
        for n in (1, 2)
    ]
    assert searches[0].best_score_ == searches[1].best_score_ > 0.9
    assert searches[1].best_estimator_[-1].feature_names_in_.tolist() == [
        f"kmeans{j}" for j in range(4)
    ]


def test_a_kept_tree_follows_the_precision_and_survives_pickling():
    rows, queries = np.random.default_rng(0).normal(size=(2, 1000, 3)).astype(np.float32)
    model = ours.KNeighborsClassifier().fit(rows, rows[:, 0] > 0)
    for each in (queries, queries.astype(float), queries):
        expected = cx.knn(rows, 5, queries=each).indices
        np.testing.assert_array_equal(model.kneighbors(each)[1], expected)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).kneighbors(queries)[1], expected
    )
