"""Whether answers agree. No contender's own account of its result is trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from bench.contenders import Contender, classical
from bench.contenders.registry import Inputs

_SAMPLE = 20_000
_SAME_START = 0.01  # rounding and ties send Lloyd's rounds down slightly different paths
_OWN_START = 0.1
_NO_WORSE = 1e-3
_GAP_ERROR = 0.05  # the reference sets are random, and so are the starts
_BIC_SLACK = 0.5
_RAND_SLACK = 0.01
_DISTANCE_ERROR = 1e-3  # of a typical distance; peers' dot-product forms lose digits


class Verdict(NamedTuple):
    counts: bool
    note: str


def inertia(X: ndarray, centers: ndarray) -> float:
    """In float64, with NumPy alone."""
    origin = centers.mean(axis=0, dtype=np.float64)
    centers = centers - origin
    squares = (centers**2).sum(axis=1)
    total = 0.0
    for start in range(0, len(X), 4096):
        rows = X[start : start + 4096] - origin
        nearest = (squares - 2 * rows @ centers.T).argmin(axis=1)
        total += float(((rows - centers[nearest]) ** 2).sum())
    return total


def digest(task: str, answer: ndarray) -> ndarray:
    """The part of an answer that leaves the contender's process."""
    if task in ("linkage", "optics"):
        return np.sort(answer)
    if task in ("dbscan", "hdbscan"):
        return np.asarray(answer) < 0
    if task not in ("cdist", "pdist", "knn"):
        return np.asarray(answer)
    return answer.ravel()[np.random.default_rng(0).integers(answer.size, size=_SAMPLE)]


def _ratio(theirs: float, ours: float) -> float:
    return theirs / ours if ours else (1.0 if theirs == 0 else np.inf)


def _same_descent(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    ratio = _ratio(inertia(inputs["X"], theirs[0]), inertia(inputs["X"], ours[0]))
    allowed = _SAME_START if peer.takes_start else _OWN_START
    note = f"inertia {ratio:.5f} of ours" + ("" if peer.takes_start else ", from its own start")
    return Verdict(abs(ratio - 1) <= allowed, note)


def _no_worse(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    """Each round has its own seed, so the medians are compared."""
    our_sums, their_sums = ([inertia(inputs["X"], c) for c in side] for side in (ours, theirs))
    ratio = _ratio(float(np.median(their_sums)), float(np.median(our_sums)))
    note = f"inertia {min(their_sums):.6g} to {max(their_sums):.6g}"
    return Verdict(ratio >= 1 - _NO_WORSE, note)


def _same_distances(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    error = float(np.abs(theirs[0] - ours[0]).max() / (np.abs(ours[0]).mean() or 1))
    return Verdict(error <= _DISTANCE_ERROR, f"differs by {error:.0e}")


def _same_means(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    error = float(np.abs(theirs[0] - ours[0]).max() / inputs["X"].std())
    return Verdict(error <= _DISTANCE_ERROR, f"means differ by {error:.0e}")


def bic(X: ndarray, mixture: ndarray) -> float:
    """From a row per component: the model's parameter count, proportion, mean and covariance."""
    d, loglik = X.shape[1], 0.0
    roots = np.linalg.cholesky(mixture[:, 2 + d :].reshape(-1, d, d))
    peaks = np.log(mixture[:, 1]) - np.linalg.slogdet(roots)[1] - d * np.log(2 * np.pi) / 2
    inverses = np.linalg.inv(roots).transpose(0, 2, 1)
    for start in range(0, len(X), 4096):
        whitened = (X[start : start + 4096] - mixture[:, None, 2 : 2 + d]) @ inverses
        scores = peaks[:, None] - np.einsum("jia,jia->ji", whitened, whitened) / 2
        tops = scores.max(axis=0)
        loglik += float((tops + np.log(np.exp(scores - tops).sum(axis=0))).sum())
    return mixture[0, 0] * np.log(len(X)) - 2 * loglik


def _bic_no_worse(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    our_bics, their_bics = ([bic(inputs["X"], fit) for fit in side] for side in (ours, theirs))
    note = f"BIC {min(their_bics):.1f} to {max(their_bics):.1f}"
    return Verdict(bool(np.median(our_bics) <= np.median(their_bics) + _BIC_SLACK), note)


def _within_sums(X: ndarray, labels: ndarray) -> float:
    """Of all the tables in a batch."""
    cells = X.reshape(-1, X.shape[2])
    keys = labels + (labels.max() + 1) * np.repeat(np.arange(len(X)), X.shape[1])
    sums = np.array([np.bincount(keys, column) for column in cells.T])
    return float((cells**2).sum() - (sums**2 / np.maximum(np.bincount(keys), 1)).sum())


def _as_good(cost: Callable[[ndarray, ndarray], float]) -> Callable[..., Verdict]:
    """For methods that take their own random starts."""

    def check(
        inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
    ) -> Verdict:
        our_cost, their_cost = (
            np.median([cost(inputs["X"], each) for each in side]) for side in (ours, theirs)
        )
        ratio = _ratio(float(their_cost), float(our_cost))
        return Verdict(ratio >= 1 - _SAME_START, f"cost {ratio:.4f} of ours")

    return check


def _same_gaps(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    error = float(np.median(np.abs(theirs[0] - ours[0])))
    return Verdict(error <= _GAP_ERROR, f"gaps differ by {error:.3f}")


def _same_rows(share: float, what: str) -> Callable[..., Verdict]:
    """For masks of rows, some of which ties may turn."""

    def check(
        inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
    ) -> Verdict:
        error = float(np.mean(ours[0] != theirs[0]))
        return Verdict(error <= share, f"{what} differs in {error:.3%} of the rows")

    return check


def adjusted_rand(labels: ndarray, truth: ndarray) -> float:
    def pairs(keys: ndarray) -> float:
        counts = np.unique(keys, return_counts=True)[1].astype(float)
        return float(counts @ (counts - 1)) / 2

    both, one, other = map(pairs, (labels * (truth.max() + 1.0) + truth, labels, truth))
    chance = one * other / (len(truth) * (len(truth) - 1) / 2)
    return (both - chance) / ((one + other) / 2 - chance)


def _as_true(
    inputs: Inputs, ours: list[ndarray], theirs: list[ndarray], peer: Contender
) -> Verdict:
    our_index, their_index = (
        np.median([adjusted_rand(labels, inputs["_truth"]) for labels in side])
        for side in (ours, theirs)
    )
    return Verdict(bool(our_index >= their_index - _RAND_SLACK), f"adjusted Rand {their_index:.3f}")


CHECKS: dict[str, Callable[[Inputs, list[ndarray], list[ndarray], Contender], Verdict]] = {
    "lloyd": _same_descent,
    "kmeans": _no_worse,
    "cdist": _same_distances,
    "pdist": _same_distances,
    "linkage": _same_distances,
    "silhouette": _same_distances,
    "compare": _same_distances,
    "knn": _same_distances,
    "optics": _same_distances,
    "dbscan": _same_rows(1e-4, "noise"),
    "hdbscan": _same_rows(0.01, "noise"),
    **dict.fromkeys(classical.TASKS, _as_true),
    **dict.fromkeys(
        ("bisecting_kmeans", "minibatch_kmeans", "genetic_kmeans"),
        _as_good(lambda X, labels: _within_sums(X[None], labels)),
    ),
    "gap": _same_gaps,
    "batch": _as_good(_within_sums),
    "medoids": _as_good(lambda D, medoids: D[medoids].min(axis=0).sum()),
    "em": _same_means,
    "mixture": _bic_no_worse,
    "select": _bic_no_worse,
}
