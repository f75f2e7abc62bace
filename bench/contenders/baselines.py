"""The methods without a peer, as one would write them with NumPy. They return labels."""

import itertools

import numpy as np
from numpy import ndarray

from bench.contenders.registry import contender


def _squares(X: ndarray, Y: ndarray) -> ndarray:
    return np.maximum((X * X).sum(axis=1)[:, None] - 2 * X @ Y.T + (Y * Y).sum(axis=1), 0)


def _means(X: ndarray, labels: ndarray, k: int) -> ndarray:
    sums = np.column_stack([np.bincount(labels, column, k) for column in X.T])
    return sums / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]


def _lloyd(X: ndarray, centers: ndarray) -> tuple[float, ndarray, ndarray]:
    before = np.inf
    while True:
        squares = _squares(X, centers)
        labels = squares.argmin(axis=1)
        inertia, centers = squares[np.arange(len(X)), labels].sum(), _means(X, labels, len(centers))
        if inertia > before * (1 - 1e-7):
            return inertia, centers, labels
        before = inertia


def _seeds(X: ndarray, k: int, generator: np.random.Generator) -> ndarray:
    rows, nearest = [generator.integers(len(X))], np.inf
    while len(rows) < k:
        nearest = np.minimum(nearest, _squares(X, X[rows[-1:]])[:, 0])
        rows.append(generator.choice(len(X), p=nearest / nearest.sum()))
    return X[rows]


@contender("maxmin", "NumPy", "numpy")
def maxmin(X: ndarray, theta: float, seed: int) -> ndarray:
    nearest, labels = ((X - X[0]) ** 2).sum(axis=1), np.zeros(len(X), int)
    limit, count = theta**2 * nearest.max(), 1
    while nearest.max() > limit:
        squares = ((X - X[nearest.argmax()]) ** 2).sum(axis=1)
        labels[squares < nearest], count = count, count + 1
        nearest = np.minimum(nearest, squares)
    return labels


@contender("isodata", "NumPy", "numpy")
def isodata(X: ndarray, k: int, max_spread: float, min_distance: float, seed: int) -> ndarray:
    centers = _seeds(X, k, np.random.default_rng(seed))
    for _ in range(50):
        _, centers, labels = _lloyd(X, centers)
        spreads = np.sqrt(_means((X - centers[labels]) ** 2, labels, len(centers)))
        gaps = _squares(centers, centers) + np.diag(np.full(len(centers), np.inf))
        steps = (spreads == spreads.max(axis=1)[:, None]) * (spreads > max_spread) * spreads / 2
        if gaps.min() < min_distance**2:
            centers = np.delete(centers, gaps.min(axis=1).argmin(), axis=0)
        elif steps.any():
            centers = np.vstack([centers - steps, (centers + steps)[steps.any(axis=1)]])
        else:
            break
    return labels


@contender("genetic_kmeans", "NumPy", "scipy")
def genetic(X: ndarray, k: int, seed: int) -> ndarray:
    from scipy.optimize import linear_sum_assignment

    generator = np.random.default_rng(seed)
    living, n_idle = [_lloyd(X, _seeds(X, k, generator)) for _ in range(10)], 0
    while n_idle < 10:
        best = min(each[0] for each in living)
        for a, b in generator.integers(10, size=(10, 2, 2)).min(axis=2):
            one, other = living[a][1], living[b][1]
            other = other[linear_sum_assignment(_squares(one, other))[1]]
            child = np.where(generator.random((k, 1)) < 0.5, one, other)
            child[generator.integers(k)] = X[generator.integers(len(X))]
            living.append(_lloyd(X, child))
        living = sorted(living, key=lambda each: each[0])[:10]
        n_idle = 0 if living[0][0] < best * (1 - 1e-6) else n_idle + 1
    return living[0][2]


@contender("chameleon", "NumPy", "numpy")
def chameleon(X: ndarray, k: int, seed: int) -> ndarray:
    """On a dense graph, with spectral bisection."""
    squares = _squares(X, X) + np.diag(np.full(len(X), np.inf))
    near, graph = np.argpartition(squares, 10)[:, :10], np.zeros_like(squares)
    own = np.take_along_axis(squares, near, 1)
    np.put_along_axis(graph, near, 1 / (own / np.median(own) + 0.1), 1)
    graph += graph.T

    def halves(rows: ndarray) -> list[ndarray]:
        if len(rows) == 1:
            return [rows, rows]
        block = graph[np.ix_(rows, rows)] + 1e-3 / squares[np.ix_(rows, rows)]  # to connect it
        vector = np.linalg.eigh(np.diag(block.sum(axis=1)) - block)[1][:, 1]
        order = np.argsort(vector)
        ends = slice(len(rows) // 8, 7 * len(rows) // 8)
        return np.split(rows[order], [ends.start + 1 + np.diff(vector[order])[ends].argmax()])

    def cut(rows: ndarray, others: ndarray) -> tuple[float, float]:
        block = graph[np.ix_(rows, others)]
        return block.sum() + 1e-9, (block.sum() + 1e-9) / max(np.count_nonzero(block), 1)

    parts = [np.arange(len(X))]
    while len(parts) < max(len(X) // 30, 4 * k):
        parts += halves(parts.pop(np.argmax([*map(len, parts)])))
    inner, scores = [cut(*halves(rows)) for rows in parts], np.zeros((len(parts), len(parts)))

    def score(a: int, b: int) -> None:
        (weight, mean), sizes = cut(parts[a], parts[b]), [len(parts[a]), len(parts[b])]
        closeness = mean / np.average([inner[a][1], inner[b][1]], weights=sizes)
        scores[a, b] = scores[b, a] = 2 * weight / (inner[a][0] + inner[b][0]) * closeness**2

    for pair in itertools.combinations(alive := set(range(len(parts))), 2):
        score(*pair)
    labels = np.empty(len(X), int)
    while len(alive) > k:
        a, b = np.unravel_index(scores.argmax(), scores.shape)
        parts[a], scores[b], scores[:, b] = np.append(parts[a], parts[b]), 0, 0
        inner[a], alive = cut(*halves(parts[a])), alive - {b}
        for other in alive - {a}:
            score(a, other)
    for cluster in alive:
        labels[parts[cluster]] = cluster
    return labels


@contender("denclue", "NumPy", "numpy")
def denclue(X: ndarray, bandwidth: float, seed: int) -> ndarray:
    """Every row climbs on all rows. No paths are sought."""
    ends, before, moving = X.copy(), np.zeros(len(X)), np.arange(len(X))
    while len(moving):
        kernels = np.exp(_squares(ends[moving], X) / (-2 * bandwidth**2))
        densities = kernels.sum(axis=1)
        ends[moving] = kernels @ X / densities[:, None]
        rises, before[moving] = densities - before[moving] > 1e-4 * densities, densities
        moving = moving[rises]
    return (_squares(ends, ends) < 4 * bandwidth**2).argmax(axis=1)


@contender("wavecluster", "NumPy", "scipy", transforms=True)
@contender("sting", "NumPy", "scipy", transforms=False)
def dense_grid(X: ndarray, cell_size: float, seed: int, transforms: bool) -> ndarray:
    """A full array of cells, labelled by SciPy. STING's cells have their statistics."""
    from scipy import ndimage

    cells = ((X - X.min(axis=0)) / cell_size).astype(int)
    grid = np.zeros(cells.max(axis=0) + 2)
    np.add.at(grid, tuple(cells.T), 1)
    if transforms:
        for axis in range(X.shape[1]):
            smooth = ndimage.convolve1d(grid, [-0.25, 0.5, 1.5, 0.5, -0.25], axis, mode="constant")
            grid = smooth.take(range(0, grid.shape[axis], 2), axis)
        cells = (cells + 1) // 2
    else:
        for fold, values in ((np.add, X), (np.add, X * X), (np.minimum, X), (np.maximum, X)):
            fold.at(np.zeros((*grid.shape, X.shape[1])), tuple(cells.T), values)
    at_rows = tuple(cells.T)
    touching = np.ones((3,) * X.shape[1])
    return ndimage.label(grid >= 0.1 * np.median(grid[at_rows]), touching)[0][at_rows] - 1


@contender("clique", "NumPy", "scipy")
def clique(X: ndarray, n_intervals: int, min_count: float, seed: int) -> ndarray:
    """A histogram per subspace. It labels the clusters of the last subspace that has any."""
    from scipy import ndimage

    cells = np.minimum((X - X.min(axis=0)) / np.ptp(X, axis=0) * n_intervals, n_intervals - 1)
    cells, level = cells.astype(int).T.copy(), [(column,) for column in range(X.shape[1])]
    labels = np.full(len(X), -1)
    while level:
        dense = set()
        for subspace in level:
            keys = np.ravel_multi_index(
                cells[list(subspace)], shape := (n_intervals,) * len(subspace)
            )
            is_dense = np.bincount(keys, minlength=np.prod(shape)) >= min_count
            if is_dense.any():
                dense.add(subspace)
                labels = ndimage.label(is_dense.reshape(shape))[0].ravel()[keys] - 1
        joins = [
            (*a, b[-1]) for a, b in itertools.combinations(sorted(dense), 2) if a[:-1] == b[:-1]
        ]
        level = [s for s in joins if dense.issuperset(itertools.combinations(s, len(s) - 1))]
    return labels


@contender("bayesian_mixture", "NumPy", "numpy")
def gibbs(X: ndarray, k: int, seed: int) -> ndarray:
    """As many sweeps as ours, in one chain. Label switching is left as it is."""
    generator, (n, d) = np.random.default_rng(seed), X.shape
    labels = min((_lloyd(X, _seeds(X, k, generator)) for _ in range(5)), key=lambda fit: fit[0])[2]
    votes, scores = np.zeros((k, n)), np.empty((k, n))
    for sweep in range(1400):
        shares = generator.dirichlet(np.bincount(labels, minlength=k) + 1)
        for j in range(k):
            rows = X[labels == j]
            mean = rows.sum(axis=0) / (len(rows) + 0.01)
            root = np.linalg.cholesky(np.linalg.inv(np.eye(d) + (rows - mean).T @ (rows - mean)))
            triangle = np.tril(generator.normal(size=(d, d)), -1)
            root = root @ (
                triangle + np.diag(generator.chisquare(len(rows) + d + 2 - np.arange(d)) ** 0.5)
            )
            mean += np.linalg.solve(root.T, generator.normal(size=d)) / (len(rows) + 0.01) ** 0.5
            whitened = (X - mean) @ root
            scores[j] = np.log(shares[j] * root.diagonal().prod())
            scores[j] -= np.einsum("ia,ia->i", whitened, whitened) / 2
        totals = np.exp(scores - scores.max(axis=0)).cumsum(axis=0)
        labels = (totals < generator.random(n) * totals[-1]).sum(axis=0)
        votes[labels, np.arange(n)] += sweep >= 400
    return votes.argmax(axis=0)
