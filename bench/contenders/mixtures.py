"""They return the means after given rounds, or a whole mixture as `checks.bic` reads it."""

from typing import Any

import numpy as np
from numpy import ndarray

from bench.contenders import r
from bench.contenders.registry import OURS, OURS_ALONE, contender


@contender("em", OURS_ALONE, "clusterx", n_threads=1)
@contender("em", OURS, "clusterx")
def our_em(
    X: ndarray,
    labels: ndarray,
    k: int,
    model: str,
    rounds: int,
    n_threads: int | None = None,
    **_: Any,
) -> ndarray:
    """One more round makes the parameters that the peers are given."""
    import clusterx as cx

    options = {"init": labels, "max_iter": rounds + 1, "tol": 0, "n_threads": n_threads}
    return cx.gaussian_mixture(X, k, model, **options).means


@contender("em", "daal4py", "daal4py")
def daal_em(
    X: ndarray,
    proportions: ndarray,
    means: ndarray,
    spreads: ndarray,
    k: int,
    model: str,
    rounds: int,
    **_: Any,
) -> ndarray:
    import daal4py

    storage = "full" if model == "VVV" else "diagonal"
    em = daal4py.em_gmm(k, maxIterations=rounds, accuracyThreshold=0, covarianceStorage=storage)
    return em.compute(X, proportions[None], means, [*map(np.atleast_2d, spreads)]).means


@contender("em", "scikit-learn", "sklearn")
def sklearn_em(
    X: ndarray,
    proportions: ndarray,
    means: ndarray,
    spreads: ndarray,
    k: int,
    model: str,
    rounds: int,
    **_: Any,
) -> ndarray:
    from sklearn.mixture import GaussianMixture

    return (
        GaussianMixture(
            k,
            covariance_type="full" if model == "VVV" else "diag",
            tol=0,
            max_iter=rounds,
            weights_init=proportions,
            means_init=means,
            precisions_init=np.linalg.inv(spreads) if model == "VVV" else 1 / spreads,
        )
        .fit(X)
        .means_
    )


def _packed(n_params: float, proportions: ndarray, means: ndarray, covariances: ndarray) -> ndarray:
    k = len(proportions)
    return np.column_stack([np.full(k, n_params), proportions, means, covariances.reshape(k, -1)])


@contender("mixture", OURS_ALONE, "clusterx", n_threads=1)
@contender("mixture", OURS, "clusterx")
def our_mixture(X: ndarray, k: int, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    fit = cx.gaussian_mixture(X, k, rng=seed, **options)
    return _packed(fit.n_params, fit.proportions, fit.means, fit.covariances)


@contender("mixture", "scikit-learn", "sklearn")
def sklearn_mixture(X: ndarray, k: int, seed: int) -> ndarray:
    from sklearn.mixture import GaussianMixture

    fit, d = GaussianMixture(k, random_state=seed).fit(X), X.shape[1]
    return _packed(k * (1 + d + d * (d + 1) // 2) - 1, fit.weights_, fit.means_, fit.covariances_)


@contender("select", OURS_ALONE, "clusterx", n_threads=1)
@contender("select", OURS, "clusterx")
def our_selection(X: ndarray, seed: int, **options: Any) -> ndarray:
    import clusterx as cx

    fit = cx.select_mixture(X, rng=seed, **options).best
    return _packed(fit.n_params, fit.proportions, fit.means, fit.covariances)


@contender("select", "R mclust", "numpy")
def mclust_selection(X: ndarray, seed: int) -> ndarray:
    code = (
        "suppressMessages(library(mclust)); m <- Mclust(X, verbose = FALSE); p <- m$parameters; "
        "rbind(m$df, p$pro, p$mean, matrix(p$variance$sigma, ncol = m$G))"
    )
    return r.evaluate(code, X).reshape(-1, 2 + X.shape[1] + X.shape[1] ** 2)
