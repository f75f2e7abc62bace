"""Genetic k-means."""

import bisect
import dataclasses
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.extras import require
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.result import warn_if_cut_short, with_input
from clusterx._base.steps import run, together, with_defaults
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx.distance.pairwise import cdist
from clusterx.partition._family import checked_rows, counted_rows
from clusterx.partition.kmeans import KMeansResult, kmeans, kmeans_steps

_MOST_GENERATIONS = 500
_CANDIDATES = 32  # rows, among which a mutation draws a centre's new place
_SAME_INERTIA = 1e-9  # relatively
_LEAST_GAIN = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GeneticResult(KMeansResult):
    """As `KMeansResult`, with `n_iter` counting generations.

    Attributes
    ----------
    history : tuple of floats
        The best inertia among the founders, and after each generation.
    """

    history: tuple[float, ...]

    def _title(self) -> str:
        return "Genetic k-means"


def genetic_kmeans(
    X: TableLike,
    k: int,
    *,
    population: int = 10,
    patience: int = 10,
    weights: Any = None,
    max_iter: int | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> GeneticResult:
    """Breed k-means solutions, for the lowest inertia that some more time can buy. Needs SciPy.

    A child takes one centre from each matched pair of its parents' centres, has one centre moved,
    and is polished by k-means. The best distinct solutions survive.

    Parameters
    ----------
    X, k, weights, rng, n_threads
        As in `kmeans`.
    population : int
        The survivors, and the children per generation.
    patience : int
        Stop after this many generations without a gain.
    max_iter : int, optional
        Generations. The default is 500, with a warning if that is reached.
    progress : bool or tqdm bar
        Show the generations.

    Returns
    -------
    GeneticResult

    References
    ----------
    D. Gribel and T. Vidal (2019), HG-means: a scalable hybrid genetic algorithm for minimum
    sum-of-squares clustering.

    Examples
    --------
    >>> round(cx.genetic_kmeans(cx.datasets.iris().X, 5, rng=0).inertia, 4)
    46.4462
    """
    job, generator = Job(n_threads, progress), np.random.default_rng(arguments.seed_of(rng))
    size = arguments.whole_number(population, "population", 2)
    patience = arguments.whole_number(patience, "patience", 1)
    limit = arguments.whole_number(
        _MOST_GENERATIONS if max_iter is None else max_iter, "max_iter", 0
    )
    table, k, weights, scale = checked_rows(X, k, weights, job)
    pool, quiet = counted_rows(table, weights), job.quiet()

    def polished(starts: list[Any], refines: bool) -> list[KMeansResult]:
        options = with_defaults(kmeans, weights=weights, refine=refines, n_init=1)
        seeds = generator.integers(2**64, size=len(starts), dtype=np.uint64).tolist()
        steps = [
            kmeans_steps(table, k, quiet, **options | {"init": start, "rng": seed})
            for start, seed in zip(starts, seeds, strict=True)
        ]
        return run(together(steps), quiet)

    living = _survivors(polished(["k-means++"] * size, True), size)
    history, n_idle = [living[0].inertia], 0
    with job.showing("genetic_kmeans", "generations"):
        while len(history) <= limit and n_idle < patience:
            parents = generator.integers(len(living), size=(size, 2, 2)).min(axis=2)  # tournaments
            couples = np.array([fit.centers for fit in living])[parents.T]
            mutants = list(
                _mutated(crossed(couples[0], couples[1], generator), table, pool, generator)
            )
            born = _survivors(polished(mutants, False), size)
            living = _survivors(living + born + polished([born[0].centers], True), size)
            n_idle = 0 if living[0].inertia < history[-1] * (1 - _LEAST_GAIN) else n_idle + 1
            history.append(living[0].inertia)
            job.advance(1)
    best, unscaled = living[0], tuple(inertia / scale / scale for inertia in history)
    fit = GeneticResult(
        best.labels, k, best.centers / scale, unscaled[-1], len(history) - 1, n_idle >= patience,
        "euclidean", table.columns, unscaled,
    )  # fmt: skip
    warn_if_cut_short(fit, max_iter, "Genetic k-means")
    return with_input(fit, X)


def _survivors(fits: list[KMeansResult], size: int) -> list[KMeansResult]:
    """The best first. Of clones the oldest stays, so that rounding does not choose among them."""
    distinct: list[KMeansResult] = []
    inertias: list[float] = []
    for fit in fits:
        margin = _SAME_INERTIA * fit.inertia
        place = bisect.bisect_left(inertias, fit.inertia - margin)
        if place == len(inertias) or inertias[place] > fit.inertia + margin:
            distinct.insert(place, fit)
            inertias.insert(place, fit.inertia)
    return distinct[:size]


def crossed(centers: Array, others: Array, generator: np.random.Generator) -> Array:
    """By couple: one of each pair, in the matching with the least sum of squared distances."""
    match = require("scipy.optimize", "sparse", "genetic_kmeans").linear_sum_assignment
    partners = [
        match(cdist(one, other, "sqeuclidean", n_threads=1))[1]
        for one, other in zip(centers.astype(float), others.astype(float), strict=True)
    ]
    matched = others[np.arange(len(others))[:, None], partners]
    return np.where(generator.random((*centers.shape[:2], 1)) < 0.5, centers, matched)


def _mutated(children: Array, table: Table, pool: Array, generator: np.random.Generator) -> Array:
    """One centre each goes to a row, drawn partly evenly and partly by its gap from the others."""
    n, k = children.shape[:2]
    moved: Array = generator.integers(k, size=(n,))
    drawn = pool[generator.integers(len(pool), size=(n, _CANDIDATES))]
    gaps = np.array(
        [
            cdist(centers, table.take(rows).dense().astype(float, copy=False), n_threads=1)
            for centers, rows in zip(children.astype(float, copy=False), drawn, strict=True)
        ]
    )
    gaps[np.arange(n), moved] = gaps.max(axis=(1, 2))[:, None]
    chances = gaps.min(axis=1)
    share, place = generator.random((2, n, 1))
    totals = (share * chances + (1 - share) * chances.mean(axis=1, keepdims=True)).cumsum(axis=1)
    chosen = np.argmax(totals >= place * totals[:, -1:], axis=1)
    children[np.arange(n), moved] = table.take(drawn[np.arange(n), chosen]).dense()
    return children
