"""First centres, drawn from rows that lie on workers."""

from typing import Any

import numpy as np

from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx.dask._spread import Part, Spread
from clusterx.partition._source import nearest_centers, open_source, squares_to
from clusterx.partition.kmeans import Settings, kmeans

_ROUNDS = 4
_DRAWS_PER_CENTER = 2  # in each round


def _nearest(
    part: Part, job: Job, centers: Array, is_cosine: bool, largest: float
) -> tuple[Array, Array]:
    """Labels, and squared distances in a unit that all parts share."""
    source = open_source(
        part.table._replace(largest=largest), len(centers), is_cosine, centers, job
    )
    labels = nearest_centers(source, scaled := source.scaled(centers), job)
    return labels, squares_to(source, scaled, labels, job)


def _drawn(
    part: Part, job: Job, count: int, seed: tuple[int, ...] | None, *near: Any
) -> tuple[Array, Array]:
    """The rows of the highest keys: over exponential numbers, that is a weighted draw."""
    keys = _nearest(part, job, *near)[1] if near else np.ones(part.table.n_rows)
    if seed is not None:
        keys *= 1 if part.weights is None else part.weights
        keys /= np.random.default_rng([*seed, part.number]).standard_exponential(len(keys)) + 1e-30
    rows = np.argpartition(keys, -count)[-count:] if 1 < count < len(keys) else np.arange(len(keys))
    rows = np.array([keys.argmax()]) if count == 1 else rows[keys[rows] > 0]
    return keys[rows], part.table.values[rows].astype(float)


def _shares(part: Part, job: Job, centers: Array, *others: Any) -> Array:
    return np.bincount(_nearest(part, job, centers, *others)[0], part.weights, len(centers))


def first_centers(spread: Spread, k: int, settings: Settings, start: int, job: Job) -> Array:
    """Equal ones may be among them, which Lloyd's rounds repair."""
    is_cosine = settings.metric == "cosine"
    units = is_cosine, spread.outline.largest

    def directed(rows: Array) -> Array:
        if not is_cosine:
            return rows
        rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + np.finfo(float).tiny)
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300))

    def draw(count: int, turn: int | None, *near: Any) -> Array:
        seed = None if turn is None else (settings.seed, start, turn)
        keys, rows = map(np.concatenate, zip(*spread.each(_drawn, count, seed, *near), strict=True))
        return directed(rows[np.argsort(-keys, kind="stable")[:count]])

    if settings.start == "first":
        return directed(spread.take(np.arange(k))[0].astype(float))
    if settings.start == "random" or k == 1:
        return draw(k, 0)
    if settings.start == "maxmin":
        centers = draw(1, 0 if start else None)
        while len(centers) < k:
            centers = np.vstack([centers, draw(1, None, centers, *units)])
        return centers
    # k-means|| (Bahmani et al. 2012), with a fixed number of draws, so that a round is one pass.
    candidates = draw(1, 0)
    for turn in range(1, _ROUNDS + 1):
        more = draw(_DRAWS_PER_CENTER * k, turn, candidates, *units)
        candidates = np.unique(np.vstack([candidates, more]), axis=0)
    weights = sum(spread.each(_shares, candidates, *units))
    try:
        options: Any = {
            "metric": settings.metric,
            "max_iter": 100,
            "n_threads": job.requested_threads,
        }
        return kmeans(candidates, k, weights=weights, rng=settings.seed ^ start, **options).centers
    except ValueError:  # under k distinct ones
        return np.resize(candidates, (k, candidates.shape[1]))
