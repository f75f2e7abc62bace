"""EM from a given start: its steps, its structure and its objective."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clusterx as cx
from clusterx.mixture import gaussian
from clusterx.mixture._models import MODELS

import frozen
import naive

pytestmark = pytest.mark.kernel
each_model = pytest.mark.parametrize("model", MODELS)


def tilted(n, d, k, seed=0):
    """Overlapping clusters, each stretched in its own way."""
    generator = np.random.default_rng(seed)
    labels = np.arange(n) % k
    maps = np.eye(d) + generator.normal(size=(k, d, d)) * 0.5 / d**0.5
    X = np.einsum("ia,iab->ib", generator.normal(size=(n, d)), maps[labels])
    return X + 2 * generator.normal(size=(k, d))[labels] / d**0.25, labels


def complete_loglik(fit, X, labels):
    scores = naive.weighted_log_densities(X, fit.proportions, fit.means, fit.covariances)
    return scores[np.arange(len(X)), labels].sum()


@frozen.cases("mclust_em")
def test_equals_mclust(X, params, expected):
    k, model, labels = params["G"], params["model"], params["labels"]
    step = cx.gaussian_mixture(X, k, model, init=labels, max_iter=1)
    assert step.n_params == expected["n_params"]
    assert complete_loglik(step, X, labels) >= expected["step1_complete_loglik"] - 1e-6
    if model == "VVE":  # mclust's M-step stops short
        return
    assert step.loglik == pytest.approx(expected["step1_loglik"], rel=1e-6)
    theirs = np.reshape(expected["step1_covariances"], step.covariances.shape)
    np.testing.assert_allclose(step.covariances, theirs, 1e-3, 1e-5 * theirs.max())
    for tol in (0, 1e-7):
        fit = cx.gaussian_mixture(X, k, model, init=labels, tol=tol)
        assert fit.loglik == pytest.approx(expected["loglik"], rel=1e-6)
        assert fit.bic == pytest.approx(-expected["bic"], rel=1e-6)


@pytest.mark.parametrize("model", ["EII", "VII", "EEI", "VVI", "EEE", "VVV"])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [
        *[(40 * d + 23, d, 3) for d in (1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 38)],
        (5000, 3, 2),
        (2100, 12, 20),
    ],
)
def test_equals_naive(model, n, d, k):
    X, labels = tilted(n, d, k)
    X += 30 * (labels[:, None] % 5 == 2)  # some posteriors vanish
    weights, ridge = np.random.default_rng(0).random(n) + 0.1, 0.1 * (d % 2)
    fit = cx.gaussian_mixture(
        X, k, model, init=labels, max_iter=4, tol=0, weights=weights, ridge=ridge
    )
    expected = naive.em(X, np.eye(k)[labels], model, fit.n_iter, weights, ridge)
    for ours, theirs in zip(
        (fit.proportions, fit.means, fit.covariances, fit.loglik), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, 1e-9, 1e-10)


@pytest.mark.parametrize("model", ["EII", "VII", "EEI", "VVI"])
@pytest.mark.parametrize(("n", "d", "k"), [(90, 64, 1), (301, 67, 3), (700, 100, 4), (150, 300, 2)])
@pytest.mark.parametrize(("dtype", "has_constant"), [("f8", False), ("f4", False), ("f8", True)])
def test_long_rows_equal_naive(model, n, d, k, dtype, has_constant):
    generator, labels = np.random.default_rng(0), np.arange(n) % k
    X = (generator.normal(size=(n, d)) + 0.1 * labels[:, None] + 5).astype(dtype)
    weights, kept = generator.random(n) + 0.1, np.arange(d + has_constant) != d // 2 * has_constant
    kept[0] = True
    table = np.ones((n, len(kept)), dtype)
    table[:, kept] = X
    fit = cx.gaussian_mixture(table, k, model, init=labels, max_iter=3, tol=0, weights=weights)
    expected = naive.em(X.astype(float), np.eye(k)[labels], model, fit.n_iter, weights, 0)
    found = fit.proportions, fit.means[:, kept], fit.covariances[:, kept][..., kept], fit.loglik
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-9 if dtype == "f8" else 1e-6, 1e-10)
    np.testing.assert_array_equal(fit.predict_proba(table[5:]), fit.posterior[5:])


@each_model
@pytest.mark.parametrize(("n", "d", "dtype"), [(60, 1, "f8"), (100, 3, "f4"), (300, 2, "f8")])
@pytest.mark.parametrize("max_iter", [3, 900])
def test_one_step_gives_the_general_paths_bits(model, n, d, dtype, max_iter, monkeypatch):
    X, labels = tilted(n, d, 3)
    options = {"init": labels, "max_iter": max_iter, "tol": 1e-4}
    general = cx.gaussian_mixture(X.astype(dtype), 3, model, progress=None, **options)
    monkeypatch.delattr(gaussian, "mixture_steps")
    found = cx.gaussian_mixture(X.astype(dtype), 3, model, **options)
    for name in (field.name for field in dataclasses.fields(found)):
        np.testing.assert_equal(getattr(found, name), getattr(general, name))
    np.testing.assert_array_equal(found.posterior, general.posterior, strict=True)


def test_posteriors_are_a_start():
    X, _ = tilted(300, 3, 3)
    posterior = np.random.default_rng(0).dirichlet(np.ones(3), 300)
    fit = cx.gaussian_mixture(X, 3, init=posterior, max_iter=3, tol=0)
    assert fit.n_iter == 3
    np.testing.assert_array_equal(fit.labels, fit.posterior.argmax(axis=1))
    assert fit.loglik == pytest.approx(
        naive.em(X, posterior, "VVV", 3, np.ones(300))[-1], rel=1e-12
    )


@each_model
@given(
    d=st.integers(1, 5),
    k=st.integers(1, 4),
    seed=st.integers(0, 99),
    prior=st.booleans(),
    noise=st.booleans(),
    accelerate=st.booleans(),
)
def test_the_objective_never_falls(model, d, k, seed, **options):
    X, labels = tilted(60 * k + 40, d, k, seed)
    labels[::3] = np.roll(labels[::3], 1)
    objectives = [
        cx.gaussian_mixture(X, k, model, init=labels, max_iter=m, tol=0, **options).objective
        for m in range(1, 9)
    ]
    assert np.diff(objectives).min() > -1e-9


@each_model
@given(
    d=st.integers(2, 5), seed=st.integers(0, 99), prior=st.booleans(), ridge=st.sampled_from([0, 1])
)
def test_covariances_have_their_structure(model, d, seed, **options):
    X, _ = tilted(200, d, 3, seed)
    fit = cx.gaussian_mixture(X, 3, model, n_init=1, max_iter=12, rng=seed, **options)
    volumes = np.linalg.det(fit.covariances) ** (1 / d)
    shapes = fit.covariances / volumes[:, None, None]
    np.testing.assert_array_equal(shapes, shapes.transpose(0, 2, 1))
    spectra = np.linalg.eigvalsh(shapes)
    volume, shape, orientation = model
    assert (np.ptp(volumes) < 1e-9) == (volume == "E")
    assert (np.ptp(spectra, axis=0).max() < 1e-9) == (shape != "V")
    assert (np.ptp(spectra) < 1e-9) == (shape == "I")
    assert (shapes == shapes * np.eye(d)).all() == (orientation == "I")
    assert np.allclose(shapes @ shapes[0], shapes[0] @ shapes, 0, 1e-9) == (orientation != "V")


@each_model
def test_an_m_step_is_a_maximum(model):
    """No model does better than one that contains it."""
    X, labels = tilted(300, 4, 3)
    value = {
        other: complete_loglik(cx.gaussian_mixture(X, 3, other, init=labels, max_iter=1), X, labels)
        for other in MODELS
        if all("IEV".index(a) <= "IEV".index(b) for a, b in zip(other, model, strict=True))
    }
    assert max(value, key=value.get) == model


@each_model
def test_whole_weights_are_repeated_rows(model):
    X, labels = tilted(150, 3, 2)
    X[0], weights = 1e200, np.arange(150) % 4
    options = {"max_iter": 6, "tol": 0}
    fit = cx.gaussian_mixture(X, 2, model, init=labels, weights=weights, **options)
    repeated = cx.gaussian_mixture(
        X.repeat(weights, 0), 2, model, init=labels.repeat(weights), **options
    )
    for name in ("means", "covariances", "loglik", "bic", "icl"):
        np.testing.assert_allclose(getattr(fit, name), getattr(repeated, name), 1e-6, 1e-7)
    np.testing.assert_array_equal(fit.labels.repeat(weights), repeated.labels)
    assert fit.sizes.sum() == 150


def test_the_prior_is_fraley_and_rafterys():
    X, labels = tilted(40, 3, 2)
    fit = cx.gaussian_mixture(X, 2, init=labels, max_iter=1, prior=True)
    rows, scale = X[labels == 0], np.cov(X.T) / 2 ** (2 / 3)
    gap = rows.mean(axis=0) - X.mean(axis=0)
    scatter = scale + 0.01 * 20 / 20.01 * np.outer(gap, gap) + 19 * np.cov(rows.T)
    np.testing.assert_allclose(fit.covariances[0], scatter / (20 + 5 + 3 + 2))
    np.testing.assert_allclose(fit.means[0], X.mean(axis=0) + gap * 20 / 20.01)
    penalty = 0
    for mean, covariance in zip(fit.means - X.mean(axis=0), fit.covariances, strict=True):
        penalty += 10 * np.linalg.slogdet(covariance)[1]
        penalty += np.trace(np.linalg.solve(covariance, scale + 0.01 * np.outer(mean, mean)))
    assert fit.objective == pytest.approx(fit.loglik - penalty / 2)
    spelled = cx.MixturePrior(0.01, 5, X.mean(axis=0), scale)
    again = cx.gaussian_mixture(X, 2, init=labels, max_iter=1, prior=spelled)
    np.testing.assert_allclose(again.covariances, fit.covariances)


def test_acceleration_saves_rounds():
    X = np.random.default_rng(0).normal(size=(3000, 1)) + 1.5 * (np.arange(3000) % 3 == 0)[:, None]
    plain, quick = (
        cx.gaussian_mixture(X, 2, init=X.ravel() > 0, tol=1e-11, max_iter=10**5, accelerate=choice)
        for choice in (None, True)
    )
    assert quick.loglik == pytest.approx(plain.loglik, abs=1e-3)
    assert 5 * quick.n_iter < plain.n_iter
