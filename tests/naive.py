"""Slow, obvious twins of the kernels, in extended precision where it matters."""

import numpy as np


def distances(X, Y, metric, p=None):
    x = np.asarray(X, np.longdouble)[:, None, :]
    y = np.asarray(Y, np.longdouble)[None, :, :]
    gaps = np.abs(x - y)
    if "correlation" in metric:
        x, y = x - x.mean(axis=2, keepdims=True), y - y.mean(axis=2, keepdims=True)
    if "correlation" in metric or "cosine" in metric:
        x, y = (v / np.sqrt((v * v).sum(axis=2, keepdims=True)) for v in (x, y))
        if metric == "sqrt_correlation":
            return np.sqrt(((x - y) ** 2).sum(axis=2))
        r = (x * y).sum(axis=2)
        return 1 - (np.abs(r) if metric.startswith("abs") else r)
    if metric == "canberra":
        return (gaps / np.where(gaps > 0, np.abs(x) + np.abs(y), 1)).sum(axis=2)
    if metric == "jaccard":
        return ((x != 0) ^ (y != 0)).sum(axis=2) / np.maximum(((x != 0) | (y != 0)).sum(axis=2), 1)
    if metric == "haversine":
        a = np.sin(gaps[..., 0] / 2) ** 2
        a += np.cos(x[..., 0]) * np.cos(y[..., 0]) * np.sin(gaps[..., 1] / 2) ** 2
        return 2 * np.arcsin(np.sqrt(np.minimum(a, 1)))
    if metric == "mahalanobis":
        inverse = np.linalg.inv(np.atleast_2d(np.cov(np.asarray(Y, float).T)))
        return np.sqrt(np.einsum("ijk,kl,ijl->ij", x - y, inverse, x - y))
    return {
        "euclidean": lambda: np.sqrt((gaps**2).sum(axis=2)),
        "sqeuclidean": lambda: (gaps**2).sum(axis=2),
        "manhattan": lambda: gaps.sum(axis=2),
        "chebyshev": lambda: gaps.max(axis=2),
        "hamming": lambda: (gaps > 0).mean(axis=2),
        "minkowski": lambda: (gaps**p).sum(axis=2) ** (1 / np.longdouble(p)),
    }[metric]()


def skipping_missing(x, y, metric, p=None):
    usable = ~np.isnan(x + y)
    if not usable.any():
        return np.nan
    power = {"euclidean": 2, "minkowski": p}.get(metric, 1)
    scale = 1 if metric in ("chebyshev", "jaccard", "hamming") else len(x) / usable.sum()
    return distances([x[usable]], [y[usable]], metric, p)[0, 0] * scale ** (1 / power)


def squares_to(X, centers):
    X = np.asarray(X, float)
    return np.stack([((X - center) ** 2).sum(axis=1) for center in centers.astype(float)], axis=1)


def unit(X):
    X = np.asarray(X, float)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def lloyd(X, centers, n_rounds, weights=None, spherical=False):
    """Labels and centres, or None if a cluster runs empty."""
    dtype = X.dtype
    X = unit(X) if spherical else X.astype(float)
    weights = np.ones(len(X)) if weights is None else weights
    centers = (unit(centers) if spherical else centers).astype(dtype)
    for n_done in range(n_rounds + 1):
        labels = squares_to(X, centers).argmin(axis=1)
        totals = np.bincount(labels, weights, len(centers))
        if not totals.all():
            return None
        if n_done < n_rounds:
            sums = np.zeros(centers.shape, np.longdouble)
            np.add.at(sums, labels, X * weights[:, None].astype(np.longdouble))
            means = (sums / totals[:, None]).astype(float)
            centers = (unit(means) if spherical else means).astype(dtype)
    return labels, centers


def objective(X, labels, weights, spherical=False):
    total = 0
    for label in np.unique(labels):
        rows, own = X[labels == label], weights[labels == label]
        if spherical:
            total += own.sum() - np.linalg.norm(own @ unit(rows))
        else:
            total += own @ ((rows - own @ rows / own.sum()) ** 2).sum(axis=1)
    return total


def maxmin_rows(X, k):
    chosen = [0]
    while len(chosen) < k:
        chosen.append(int(squares_to(X, X[chosen]).min(axis=1).argmax()))
    return chosen


def same_partition(labels, others):
    pairs = set(zip(np.asarray(labels).tolist(), np.asarray(others).tolist(), strict=True))
    return len(pairs) == len(set(labels)) == len(set(others))
