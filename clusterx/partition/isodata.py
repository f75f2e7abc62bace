"""ISODATA."""

import dataclasses
import math

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.moments import moments_of, weighted_median
from clusterx._base.result import warn_if_cut_short, with_input
from clusterx._base.steps import run
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx.distance.neighbors import within_radius
from clusterx.partition._family import checked_rows, plain_steps
from clusterx.partition.kmeans import KMeansResult, given_centers

_MOST_ROUNDS = 200
_SIZE_SHARE = 0.02  # of n / k
_SPREADS = 3  # typical ones
_SPREADS_APART = 2


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class IsodataResult(KMeansResult):
    """As `KMeansResult`, with `n_iter` counting the rounds that dropped, split or merged.

    Attributes
    ----------
    min_size, max_spread, min_distance
        As given, or as drawn from the data.
    """

    min_size: int
    max_spread: float
    min_distance: float

    def _title(self) -> str:
        return "ISODATA"


def isodata(
    X: TableLike,
    k: int,
    *,
    min_size: int | None = None,
    max_spread: float | None = None,
    min_distance: float | None = None,
    init: str | TableLike = "k-means++",
    max_iter: int | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> IsodataResult:
    """k-means that drops small clusters, splits wide ones and merges near ones.

    Parameters
    ----------
    X : table of shape (n, d)
    k : int
        The desired number of clusters, from which it starts.
    min_size : int, optional
        Smaller clusters are dropped. The default is 2% of n / k.
    max_spread : float, optional
        A cluster is split along its widest column if the standard deviation there is larger. The
        default is 3 typical spreads: the median, over rows, of that deviation at the start.
    min_distance : float, optional
        Nearer centres are merged. The default is 2 typical spreads.
    init, rng, n_threads
        As in `kmeans`.
    max_iter : int, optional
        The default is 200 rounds, with a warning if that is reached.
    progress : bool or tqdm bar
        Show the rounds.

    Returns
    -------
    IsodataResult

    References
    ----------
    G. H. Ball and D. J. Hall (1965), ISODATA, a novel method of data analysis and pattern
    classification.

    Examples
    --------
    >>> cx.isodata([0, 1, 10, 11, 20, 21], 1, max_spread=2, min_distance=2).k
    3
    """
    job = Job(n_threads, progress)
    limit = arguments.whole_number(_MOST_ROUNDS if max_iter is None else max_iter, "max_iter", 0)
    table, k, _, scale = checked_rows(X, k, None, job, takes_sparse=False)
    if min_size is None:
        min_size = math.ceil(_SIZE_SHARE * table.n_rows / k)
    min_size = arguments.whole_number(min_size, "min_size", 1, table.n_rows)
    widest, nearest = (
        None if value is None else arguments.length(value, name) * scale
        for value, name in ((max_spread, "max_spread"), (min_distance, "min_distance"))
    )
    start = (
        init if isinstance(init, str) else given_centers(init, k, table, "euclidean", job) * scale
    )
    quiet, n_iter = job.quiet(), 0
    # Typical spreads are only right in a good start; given limits repair a poor one.
    refines = None if widest is None or nearest is None else False
    fit = run(plain_steps(table, k, quiet, init=start, refine=refines, rng=rng), quiet)
    spreads = _spreads(table, fit, quiet)
    typical = weighted_median(spreads.max(axis=1), fit.sizes)
    widest = _SPREADS * typical if widest is None else widest
    nearest = _SPREADS_APART * typical if nearest is None else nearest
    tried: set[bytes] = set()
    with job.showing("isodata", "rounds"):
        while True:
            job.advance(1)
            centers = _changed(fit, spreads, min_size, widest, nearest, tried)
            if centers is None or n_iter == limit:
                break
            fit, n_iter = (
                run(plain_steps(table, len(centers), quiet, init=centers), quiet),
                n_iter + 1,
            )
            spreads = _spreads(table, fit, quiet)
    result = IsodataResult(
        fit.labels, fit.k, fit.centers / scale, fit.inertia / scale / scale, n_iter,
        centers is None, "euclidean", table.columns, min_size, widest / scale, nearest / scale,
    )  # fmt: skip
    warn_if_cut_short(result, max_iter, "ISODATA")
    return with_input(result, X)


def _spreads(table: Table, fit: KMeansResult, job: Job) -> Array:
    moments = moments_of(table, fit.labels, fit.k, job)
    spreads: Array = np.sqrt(moments.squares / fit.sizes[:, None]) / moments.scale
    return spreads


def _changed(
    fit: KMeansResult,
    spreads: Array,
    min_size: int,
    widest: float,
    nearest: float,
    tried: set[bytes],
) -> Array | None:
    """The centres after the first of the three rules that applies, or None."""
    centers, sizes = fit.centers.astype(float), fit.sizes
    if sizes.min() < min_size:
        return centers[(sizes >= min_size) | (np.arange(fit.k) == sizes.argmax())]  # type: ignore[no-any-return]
    if (merged := _merged(centers, sizes, nearest)) is not None:
        return merged
    steps = np.zeros_like(centers)
    for j in np.flatnonzero((spreads.max(axis=1) > widest) & (sizes >= 2 * min_size)):
        members = np.flatnonzero(fit.labels == j)
        if (key := np.array([len(members), members[0], members.sum()]).tobytes()) not in tried:
            tried.add(key)  # if it comes back, the other rules have undone this split
            steps[j, spreads[j].argmax()] = spreads[j].max() / 2
    is_split = steps.any(axis=1)
    return np.vstack([centers - steps, (centers + steps)[is_split]]) if is_split.any() else None


def _merged(centers: Array, sizes: Array, nearest: float) -> Array | None:
    """The nearest pairs first, and each centre at most once."""
    near = within_radius(centers, nearest, metric="euclidean", n_threads=1)
    owners = np.repeat(np.arange(len(centers)), np.diff(near.offsets))
    is_free, is_kept = np.ones((2, len(centers)), bool)
    for pair in np.argsort(near.distances, kind="stable"):
        both = [owners[pair], near.indices[pair]]
        if near.distances[pair] < nearest and is_free[both].all():
            centers[both[0]] = np.average(centers[both], axis=0, weights=sizes[both])
            is_free[both], is_kept[both[1]] = False, False
    return None if is_kept.all() else centers[is_kept]
