"""The indices without a peer, as one would write them with NumPy. They return what ours do."""

from typing import Any

import numpy as np
from numpy import ndarray
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances


def _moments(X: Any, labels: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    X, sizes = np.asarray(X), np.bincount(labels)
    means, squares = np.empty((2, len(sizes), X.shape[1]))
    for j in range(len(sizes)):
        means[j] = (rows := X[labels == j]).mean(axis=0)
        squares[j] = ((rows - means[j]) ** 2).sum(axis=0)
    return sizes, means, squares


def sums_of_squares(X: Any, labels: ndarray) -> tuple[Any, ...]:
    sizes, means, squares = _moments(X, labels)
    between = sizes @ ((means - sizes @ means / len(labels)) ** 2).sum(axis=1)
    return squares.sum(axis=1), between, ((means - means.mean(axis=0)) ** 2).sum()


def describe(X: Any, labels: ndarray) -> tuple[Any, ...]:
    sizes, means, squares = _moments(X, labels)
    gaps, radii = means - sizes @ means / len(labels), np.sqrt(squares.sum(axis=1) / sizes)
    contrasts = gaps / np.sqrt((squares.sum(axis=0) + sizes @ gaps**2) / (len(labels) - 1))
    return means, radii, sizes / radii, contrasts, np.argsort(-abs(contrasts))


def dunn(X: Any, labels: ndarray) -> float:
    distances, are_apart = pairwise_distances(X), labels != labels[:, None]
    return distances[are_apart].min() / distances[~are_apart].max()


def shadow(X: Any, centers: ndarray) -> tuple[Any, ...]:
    distances, k = cdist(X, centers), len(centers)
    nearest = np.argpartition(distances, 1)[:, :2]
    near, far = np.take_along_axis(distances, nearest, 1).T
    values, sizes = 2 * near / (near + far), np.bincount(nearest[:, 0], minlength=k)
    sums = np.bincount(nearest[:, 0] * k + nearest[:, 1], values, k * k).reshape(k, k)
    return values, sums.sum(axis=1) / sizes, sums / sizes[:, None]
