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


def cluster_distance(method, D, a, b):
    """From the definitions. A cluster is its rows, their weights, and their shares by depth."""
    block = D[np.ix_(a["rows"], b["rows"])]
    if method in ("single", "complete"):
        return block.min() if method == "single" else block.max()
    key = "shares" if method in ("weighted", "median") else "weights"
    u, v = (side[key] / side[key].sum() for side in (a, b))
    if method in ("average", "weighted"):
        return u @ block @ v
    square = u @ block**2 @ v
    if method != "rms":
        square -= u @ D[np.ix_(a["rows"], a["rows"])] ** 2 @ u / 2
        square -= v @ D[np.ix_(b["rows"], b["rows"])] ** 2 @ v / 2
    if method == "ward":
        square *= 2 / (1 / a["weights"].sum() + 1 / b["weights"].sum())
    return np.sqrt(max(square, 0))


def assert_merges_are_closest(matrix, D, method, weights=None):
    """Replay a linkage matrix, whichever way it broke ties."""
    n, D = len(D), np.asarray(D, np.longdouble)
    weights = np.ones(n) if weights is None else weights
    alive = {i: {"rows": [i], "weights": weights[[i]], "shares": np.ones(1)} for i in range(n)}
    between = np.full((2 * n, 2 * n), np.inf)
    for i in range(n):
        between[i, :i] = [cluster_distance(method, D, alive[i], alive[j]) for j in range(i)]
    slack = 1e-7 * D.max() if method in ("ward", "centroid", "median") else 0
    for step, (left, right, height, size) in enumerate(matrix):
        left, right = int(left), int(right)
        np.testing.assert_allclose([between[right, left], between.min()], height, 1e-10, slack)
        a, b = alive.pop(left), alive.pop(right)
        between[[left, right]] = between[:, [left, right]] = np.inf
        union = {key: np.concatenate([a[key], b[key]]) for key in a}
        union["shares"] /= 2
        assert len(union["rows"]) == size
        for node, other in alive.items():
            between[n + step, node] = cluster_distance(method, D, union, other)
        alive[n + step] = union


def clusters_of(matrix):
    members = [frozenset([row]) for row in range(len(matrix) + 1)]
    for left, right in matrix[:, :2].astype(int):
        members.append(members[left] | members[right])
    return set(members)


def weighted_log_densities(X, proportions, means, covariances):
    columns = []
    for proportion, mean, covariance in zip(proportions, means, covariances, strict=True):
        gaps = np.asarray(X, float) - mean
        squares = (gaps * np.linalg.solve(covariance, gaps.T).T).sum(axis=1)
        log_volume = np.linalg.slogdet(2 * np.pi * covariance)[1]
        columns.append(np.log(proportion) - (squares + log_volume) / 2)
    return np.column_stack(columns)


def em(X, posterior, model, n_rounds, weights, ridge=0):
    """For the models whose M-step is one line. Returns the parameters and the log-likelihood."""
    eye = np.eye(X.shape[1])
    for _ in range(n_rounds):
        shares = posterior * weights[:, None]
        counts = shares.sum(axis=0)
        means = shares.T @ X / counts[:, None]
        gaps = X[None] - means[:, None]
        own = np.einsum("ij,jia,jib->jab", shares / counts, gaps, gaps) + ridge * eye
        if model[0] == "E":
            own[:] = np.average(own, axis=0, weights=counts)
        if model[1] == "I":
            own = eye * np.einsum("jaa->j", own)[:, None, None] / len(eye)
        parameters = counts / counts.sum(), means, own * eye if model[2] == "I" else own
        scores = weighted_log_densities(X, *parameters)
        totals = np.logaddexp.reduce(scores, axis=1)
        posterior = np.exp(scores - totals[:, None])
    return *parameters, weights @ totals


def best_swap_cost(D, medoids, weights):
    """The least cost after replacing any one medoid by any row."""
    costs = []
    for place in range(len(medoids)):
        others = D[:, np.delete(medoids, place)].min(axis=1, initial=np.inf)
        costs.append((weights @ np.minimum(others[:, None], D)).min())
    return min(costs)


def silhouettes(D, labels):
    values = np.full(len(D), np.nan)
    for row in np.flatnonzero(labels != -1):
        own = labels == labels[row]
        a = D[row, own].sum() / max(own.sum() - 1, 1)
        b = min(D[row, labels == other].mean() for other in set(labels) - {labels[row], -1})
        values[row] = (b - a) / max(a, b) if own.sum() > 1 and max(a, b) > 0 else 0
    return values


def by_first_row(labels):
    numbers = {-1: -1}
    return np.array([numbers.setdefault(label, len(numbers) - 1) for label in labels.tolist()])


def components(is_linked):
    """Each node's lowest reachable one."""
    labels = np.arange(len(is_linked))
    while (lower := np.where(is_linked, labels, labels[:, None]).min(axis=1) < labels).any():
        labels = np.where(lower, np.where(is_linked, labels, len(labels)).min(axis=1), labels)
    return labels


def dbscan(D, eps, min_samples, weights):
    core = ((eps >= D) @ weights >= min_samples) & (weights > 0)
    clusters = components((eps >= D) & core & core[:, None])
    to_core = np.where(core, D, np.inf)
    labels = np.where(to_core.min(axis=1) <= eps, clusters[to_core.argmin(axis=1)], -1)
    return by_first_row(labels), core


def optics(D, min_samples, max_eps=np.inf):
    cores = np.sort(D, axis=1)[:, min_samples - 1]
    cores[cores > max_eps] = np.inf
    reach, order, left = np.full(len(D), np.inf), [], list(range(len(D)))
    while left:
        order.append(row := left.pop(int(np.argmin(reach[left]))))
        offered = np.where(D[row, left] <= max_eps, np.maximum(D[row, left], cores[row]), np.inf)
        reach[left] = np.minimum(reach[left], offered)
    return order, reach, cores


def hdbscan(D, least_size, min_samples, takes_leaves):
    """From the top: remove all the longest edges of a cluster at once, and see what is left."""
    cores = np.sort(D, axis=1)[:, min_samples - 1]
    reach = np.maximum(D, np.maximum(cores, cores[:, None]))

    def parts_of(rows):
        block = reach[np.ix_(rows, rows)]
        levels = np.unique(block)
        low, high = 0, len(levels) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if components(block <= levels[middle]).any() else (low, middle)
            )
        parts = components(block < levels[low])
        return levels[low], [rows[parts == part] for part in np.unique(parts)]

    def best(rows, birth):
        stability, left = 0, rows
        while True:
            height, parts = parts_of(left)
            large = [part for part in parts if len(part) >= least_size]
            n_staying = len(large[0]) if len(large) == 1 else 0
            stability += (len(left) - n_staying) * ((1 / height if height else np.inf) - 1 / birth)
            if not n_staying:
                break
            left = large[0]
        below = [best(part, height) for part in large]
        total = sum(value for value, _ in below)
        if birth < np.inf and not (below and (takes_leaves or total * (1 - 1e-12) > stability)):
            return stability, [rows]
        return total, [cluster for _, clusters in below for cluster in clusters]

    labels = np.full(len(D), -1)
    for number, rows in enumerate(best(np.arange(len(D)), np.inf)[1]):
        labels[rows] = number
    return by_first_row(labels)
