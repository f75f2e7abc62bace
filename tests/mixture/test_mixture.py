import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets

import clusterx as cx
from clusterx.mixture._models import MODELS

import frozen
import naive

each_model = pytest.mark.parametrize("model", MODELS)
TRUTH = np.arange(200) % 2
X2 = np.random.default_rng(0).normal(size=(200, 2)) + 8 * TRUTH[:, None] * [1, 0]
IRIS = cx.datasets.iris().X


def least_eigenvalue(fit, X):
    spreads = np.std(X, axis=0)
    return np.linalg.eigvalsh(fit.covariances / spreads / spreads[:, None]).min()


@pytest.mark.kernel
class TestResult:
    @each_model
    def test_everything_follows_from_the_parameters(self, model):
        fit = cx.gaussian_mixture(IRIS, 3, model, rng=0)
        scores = naive.weighted_log_densities(IRIS, fit.proportions, fit.means, fit.covariances)
        totals = np.logaddexp.reduce(scores, axis=1)
        posterior = np.exp(scores - totals[:, None])
        np.testing.assert_allclose(fit.log_density(IRIS), totals, 0, 1e-11)
        np.testing.assert_allclose(fit.posterior, posterior, 1e-9, 1e-300)
        np.testing.assert_array_equal(fit.predict_proba(IRIS), fit.posterior)
        np.testing.assert_array_equal(fit.labels, posterior.argmax(axis=1))
        np.testing.assert_array_equal(fit.predict(IRIS), fit.labels)
        np.testing.assert_allclose(fit.uncertainty, 1 - posterior.max(axis=1), 0, 1e-12)
        bic = -2 * totals.sum() + fit.n_params * np.log(150)
        icl = bic - 2 * np.log(posterior.max(axis=1)).sum()
        expected = totals.sum(), bic, 2 * fit.n_params - 2 * totals.sum(), icl
        np.testing.assert_allclose((fit.loglik, fit.bic, fit.aic, fit.icl), expected, 1e-11)

    @pytest.mark.parametrize("model", ["VVI", "EEE", "VVV"])
    def test_samples_have_the_parameters(self, model):
        fit = cx.gaussian_mixture(np.column_stack([IRIS, IRIS.sum(axis=1)]), 2, model, rng=0)
        rows, labels = fit.sample(60_000, 0, return_labels=True)
        np.testing.assert_array_equal(fit.sample(60_000, 0), rows)
        np.testing.assert_allclose(np.bincount(labels) / 60_000, fit.proportions, atol=0.01)
        for j in range(2):
            np.testing.assert_allclose(rows[labels == j].mean(axis=0), fit.means[j], atol=0.03)
            np.testing.assert_allclose(np.cov(rows[labels == j].T), fit.covariances[j], 0.05, 0.01)
        np.testing.assert_allclose(rows[:, :4].sum(axis=1), rows[:, 4])

    def test_a_far_row_has_a_posterior(self):
        fit = cx.gaussian_mixture(X2, 2, rng=0)
        np.testing.assert_allclose(fit.predict_proba([[1e9, 0], [1e300, -1e300]]).sum(axis=1), 1)

    def test_the_posterior_needs_the_unchanged_rows(self):
        X = X2.copy()
        fit = cx.gaussian_mixture(X, 2, rng=0)
        copy = pickle.loads(pickle.dumps(fit))
        assert len(pickle.dumps(fit)) < 2 * X.nbytes
        np.testing.assert_array_equal(copy.predict_proba(X), fit.predict_proba(X))
        with pytest.raises(ValueError, match=r"predict_proba\(X\)"):
            _ = copy.posterior
        X[3] = [4, 0]
        with pytest.raises(ValueError, match="changed since the fit"):
            _ = fit.posterior

    def test_columns_are_matched_by_name(self):
        frame = pd.DataFrame(X2, columns=["a", "b"])
        fit = cx.gaussian_mixture(frame, 2, "EVI", rng=0)
        np.testing.assert_array_equal(fit.predict(frame[["b", "a"]]), fit.labels)
        assert "along the columns, of equal volume and varying shape" in fit.summary()


def test_no_buffer_of_n_by_k():
    X = cx.datasets.clustered(400_000, 10, 20).X
    cx.gaussian_mixture(X[:500], 2)
    tracemalloc.start()
    cx.gaussian_mixture(X, 20, "VVI", max_iter=3, rng=0, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes  # such a buffer would be twice X


class TestStarts:
    @pytest.mark.parametrize("init", ["auto", "kmeans", "hierarchy", "random"])
    def test_each_finds_the_clusters(self, init):
        assert naive.same_partition(cx.gaussian_mixture(X2, 2, init=init, rng=0).labels, TRUTH)

    @frozen.cases("mclust_em")
    def test_the_default_reaches_mclusts_optimum(self, X, params, expected):
        fit = cx.gaussian_mixture(X, params["G"], params["model"], rng=0)
        assert fit.loglik > expected["loglik"] - 1e-3
        assert least_eigenvalue(fit, X) > 1e-6

    def test_a_result_is_a_start_and_keeps_its_numbering(self):
        start = cx.kmeans(X2, 2, init=[[8, 0], [0, 0]])
        np.testing.assert_array_equal(cx.gaussian_mixture(X2, 2, init=start).labels, start.labels)

    def test_a_large_table_starts_from_a_sample(self):
        truth = np.sort(np.random.default_rng(0).choice(3, 50_000, p=[0.9, 0.095, 0.005]))
        X = np.random.default_rng(1).normal(size=(50_000, 2)) + 15 * truth[:, None]
        np.testing.assert_array_equal(cx.gaussian_mixture(X, 3, rng=0).labels, truth)

    def test_the_default_limit_warns(self):
        X = np.random.default_rng(0).normal(size=2000)
        with pytest.warns(cx.ConvergenceWarning, match="1000 rounds"):
            assert not cx.gaussian_mixture(X, 3, init=np.digitize(X, [-0.5, 0.5]), tol=0).converged


class TestNoise:
    X = np.vstack([X2, np.random.default_rng(1).uniform(-40, 40, (30, 2))])

    def test_outliers_get_minus_one(self):
        fit = cx.gaussian_mixture(self.X, 2, noise=True, rng=0)
        assert (fit.labels[200:] == -1).sum() >= 28
        assert (fit.labels[:200] == TRUTH).mean() > 0.98
        assert fit.proportions.sum() + fit.noise_proportion == pytest.approx(1)
        assert (fit.n_params, fit.posterior.shape) == (13, (230, 3))
        assert "Noise: " in fit.summary()

    def test_its_density_is_one_over_its_volume(self):
        fit = cx.gaussian_mixture(self.X, 2, noise=6400, rng=0)
        scores = naive.weighted_log_densities(self.X, fit.proportions, fit.means, fit.covariances)
        densities = np.exp(scores).sum(axis=1) + fit.noise_proportion / 6400
        assert fit.loglik == pytest.approx(np.log(densities).sum())
        assert fit.posterior[:, -1].mean() == pytest.approx(fit.noise_proportion, abs=1e-4)


@pytest.mark.kernel
class TestHardData:
    @each_model
    def test_timestamps(self, model):
        fit = cx.gaussian_mixture(np.array([0, 1, 2, 10, 11, 12]) + 1.7e9, 2, model, rng=0)
        assert (fit.labels.tolist(), fit.model, fit.notes) == ([0, 0, 0, 1, 1, 1], model[0], ())
        np.testing.assert_allclose(fit.covariances, 2 / 3)

    @each_model
    @pytest.mark.parametrize("unit", [1e-9, 1e9])
    def test_units(self, model, unit):
        fit, expected = (cx.gaussian_mixture(X2 * u, 2, model, rng=0) for u in (unit, 1))
        np.testing.assert_array_equal(fit.labels, expected.labels)
        assert fit.loglik + 400 * np.log(unit) == pytest.approx(expected.loglik)

    @pytest.mark.parametrize("model", ["EEI", "VVI", "EEE", "VEE", "EVV", "VVV"])
    def test_each_column_may_have_its_own_unit(self, model):
        fit = cx.gaussian_mixture(X2 * [1e-40, 1e40], 2, model, rng=0)
        assert fit.loglik == pytest.approx(cx.gaussian_mixture(X2, 2, model, rng=0).loglik)

    @each_model
    @pytest.mark.parametrize("gap", [1e4, 1e9])
    def test_tight_clusters_far_apart_are_real(self, model, gap):
        fit = cx.gaussian_mixture(X2 + gap * TRUTH[:, None], 2, model, rng=0)
        near = cx.gaussian_mixture(X2 + 50 * TRUTH[:, None], 2, model, rng=0)
        assert fit.notes == ()
        np.testing.assert_allclose(fit.covariances, near.covariances, atol=1e-3)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize(
        ("extra", "note"),
        [
            (np.full(200, 0.1), "column 'c' is constant"),
            (X2.sum(axis=1), "column 'c' follows from the others"),
            (X2.sum(axis=1).round(7) / 3 + 100, "column 'c' follows from the others"),
        ],
    )
    def test_a_degenerate_column_is_named(self, extra, note, dtype):
        frame = pd.DataFrame({"a": X2[:, 0], "b": X2[:, 1], "c": extra}, dtype=dtype)
        search = cx.select_mixture(frame, range(1, 5), rng=0)
        assert search.best.k == 2
        assert note in search.summary()
        assert search.best.bic == pytest.approx(cx.select_mixture(X2, 2, rng=0).best.bic, rel=1e-5)
        expected = [extra[search.best.labels == j].mean() for j in range(2)]
        np.testing.assert_allclose(search.best.means[:, 2], expected, atol=0.01)

    @each_model
    def test_duplicates_get_a_weak_prior_or_an_error(self, model):
        X = np.repeat([[0.1, 0.7], [5.3, 0.2], [2.9, 6.1]], 30, axis=0)
        fit = cx.gaussian_mixture(X, 3, model, rng=0)
        assert fit.sizes.tolist() == [30, 30, 30]
        assert "weak prior" in fit.notes[0]
        assert np.isfinite(fit.loglik)
        with pytest.raises(ValueError, match=r"collapsed.*prior=True"):
            cx.gaussian_mixture(X, 3, model, prior=False, rng=0)
        with pytest.raises(ValueError, match=r"collapsed.*another start"):
            cx.gaussian_mixture(X, 3, model, init=np.arange(90) // 30)

    @pytest.mark.parametrize("jitter", [0, 1e-5])
    def test_a_spike_never_wins(self, jitter):
        X = np.vstack([X2, np.tile([4.0, 4.0], (25, 1))])
        X[-3:] += jitter * X2[:3]
        search = cx.select_mixture(X, range(1, 5), rng=0)
        assert least_eigenvalue(search.best, X) > 1e-6
        assert (
            "collapsed" in search.status[2, MODELS.index("VVV")]
            or search.table[2, -1] > search.best.bic
        )

    def test_a_small_component_may_share_its_covariance(self):
        fit = cx.gaussian_mixture(np.vstack([X2, [[1e7, 1e7]]]), 3, "EEE", prior=False, rng=0)
        assert fit.sizes.tolist() == [100, 100, 1]

    def test_one_wild_row_leaves_the_clusters(self):
        fit = cx.gaussian_mixture(np.vstack([X2, [[1e9, -1e9]]]), 3, rng=0)
        assert fit.sizes.tolist() == [100, 100, 1]

    @each_model
    def test_more_columns_than_rows(self, model):
        X = np.random.default_rng(0).normal(size=(16, 24)) + 6 * TRUTH[:16, None]
        fit = cx.gaussian_mixture(X, 2, model, n_init=2, rng=0)
        assert naive.same_partition(fit.labels, TRUTH[:16])
        assert least_eigenvalue(fit, X) > 1e-6

    def test_digits(self):
        X, digits = sklearn.datasets.load_digits(return_X_y=True)
        fit = cx.gaussian_mixture(X, 10, rng=0)
        assert "column 0, column 32, column 39 are constant" in fit.notes[0]
        assert np.isfinite(fit.posterior).all()
        assert sum(np.bincount(digits[fit.labels == j]).max() for j in range(10)) > 0.7 * len(X)

    def test_a_ridge_keeps_every_column(self):
        fit = cx.gaussian_mixture(np.column_stack([X2, np.ones(200)]), 2, ridge=0.5, rng=0)
        assert fit.notes == ()
        np.testing.assert_allclose(fit.covariances[:, 2, 2], 0.5)


class TestSelection:
    @frozen.cases("mclust_bic")
    @pytest.mark.parametrize("seed", range(3))
    def test_no_worse_than_mclust(self, X, params, expected, seed):
        search = cx.select_mixture(X, rng=seed)
        assert search.models == tuple(params["models"])
        assert search.best.bic < 0.5 - expected["best_bic"]
        assert search.best.bic == pytest.approx(np.nanmin(search.table))
        assert least_eigenvalue(search.best, X) > 1e-6
        np.testing.assert_allclose(search.table[0], np.negative(expected["bic"][0]), 1e-7)

    @pytest.mark.parametrize("criterion", ["bic", "aic", "icl"])
    def test_the_criterion_fills_the_table(self, criterion):
        search = cx.select_mixture(IRIS, [3, 2], models=["VVV", "EII"], criterion=criterion, rng=0)
        single = cx.gaussian_mixture(IRIS, 2, "EII", rng=0)
        assert search.table[1, 1] == pytest.approx(getattr(single, criterion), abs=0.1)
        assert getattr(search.best, criterion) == search.table.min()

    def test_failed_cells_say_why(self):
        search = pickle.loads(pickle.dumps(cx.select_mixture([0, 0, 1, 1, 5, 5], range(1, 5))))
        assert search.status[:, 0].tolist()[::3] == ["ok", "X has only 3 distinct rows"]
        assert "collapsed" in search.status[2, 0]
        np.testing.assert_array_equal(np.isnan(search.table), search.status != "ok")
        assert "cells failed" in search.summary()

    def test_the_summary_has_the_top_three_in_words(self):
        lines = cx.select_mixture(IRIS, range(1, 5), rng=0).summary().splitlines()
        assert [line.split()[:2] for line in lines[3:]] == [
            ["VEV", "2"],
            ["VEV", "3"],
            ["VVV", "2"],
        ]
        assert lines[3].endswith("varying volume, equal shape and varying orientation")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"X": [0] * 6 + [5] * 6, "k": 3}, "only 2 distinct rows"),
        ({"X": np.ones((20, 2)), "k": 1}, "only 1 distinct row"),
        ({"X": X2 * [1e-160, 1]}, "column 0 of X varies"),
        ({"model": "VVX"}, "model must be one of"),
        ({"model": "V"}, "for one column"),
        ({"init": "ward"}, "init must be one of"),
        ({"init": TRUTH[:9]}, "init has 9 rows"),
        ({"init": TRUTH + 1}, "row 1 has 2"),
        ({"init": TRUTH / 2}, "row 1 has 0.5"),
        ({"init": TRUTH * 0}, "component 1 no row"),
        ({"init": np.ones((200, 2))}, "row 0 of init is no posterior"),
        ({"init": np.ones((200, 4)) / 4}, "in 2 columns"),
        ({"prior": "weak"}, "prior must be"),
        ({"prior": cx.MixturePrior(dof=1)}, "dof must be"),
        ({"prior": cx.MixturePrior(mean=[1, 2, 3])}, r"mean must have shape \(2,\)"),
        ({"prior": cx.MixturePrior(scale=np.ones((2, 2)) - 2 * np.eye(2))}, "positive definite"),
        ({"ridge": -1}, "ridge must be"),
        ({"noise": 1e-200, "prior": True}, "left without rows"),
        ({"X": np.vstack([X2, [[1e15, 1e15]]]), "k": 1, "prior": True}, "far from all others"),
        ({"noise": -1}, "positive volume"),
        ({"max_iter": 0}, "max_iter must be at least 1"),
        ({"weights": np.zeros(200)}, "all 0"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cx.gaussian_mixture(**{"X": X2, "k": 2, **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": []}, "ks is empty"),
        ({"ks": [1, 0]}, "each of ks"),
        ({"models": ["EII", "x"]}, "each of models"),
        ({"criterion": "gap"}, "criterion must be one of"),
        ({"ks": 201}, "no cell could be fitted.*200 distinct rows"),
    ],
)
def test_a_bad_search_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        cx.select_mixture(X2, **options)
