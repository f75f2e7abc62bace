"""The gap statistic."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.cells import FLOAT64, converted
from clusterx._base.gate import Table, as_table
from clusterx._base.job import Job
from clusterx._base.moments import moments_of
from clusterx._base.result import Result
from clusterx._base.summaries import Summary, TextTable
from clusterx._base.types import Array, Bar, Floats, Seed, TableLike
from clusterx.distance._items import Items
from clusterx.partition.kmeans import KMeansResult
from clusterx.validation._labelled import with_labels
from clusterx.validation._methods import Method, checked_ks, checked_method, fits_for

_CELLS_AT_ONCE = 1 << 19  # of reference sets and their labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Gap(Result):
    """How much tighter the clusters are than those of uniform rows. Arrays are by `ks`.

    Attributes
    ----------
    k : int
        The least with gap(k) >= gap(next k) - se(next k), or failing any, the largest tried.
    gap : ndarray
        The reference sets' mean log within sum of squares, less `log_w`.
    se : ndarray
        Their standard deviation times sqrt(1 + 1 / n_refs).
    log_w : ndarray
        The log within sum of squares of X.
    ks : tuple of int
    range_too_short : bool
        Whether no k met the rule.
    """

    k: int
    gap: Floats
    se: Floats
    log_w: Floats
    ks: tuple[int, ...]
    range_too_short: bool

    def __repr__(self) -> str:
        return f"<Gap: {self._headline()}>"

    def summary(self) -> Summary:
        """The choice, and the curve."""
        curves = [
            (name, [f"{value:.4f}" for value in getattr(self, name)])
            for name in ("log_w", "gap", "se")
        ]
        table = TextTable([("k", [*map(str, self.ks)]), *curves])
        return Summary.of(f"Gap statistic: {self._headline()}", "", table)

    def _headline(self) -> str:
        return f"k = {self.k}" + ", but the range was too short" * self.range_too_short


def gap_statistic(
    X: TableLike,
    ks: int | Iterable[int] = range(1, 11),
    *,
    n_refs: int = 100,
    reference: str = "pca",
    method: Method = "kmeans",
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Gap:
    """Choose k by comparing the within sum of squares with that of rows without clusters.

    Parameters
    ----------
    X : table of shape (n, d)
    ks : iterable of int, or the largest
    n_refs : int
        Reference sets.
    reference : {"pca", "box"}
        They are uniform in the box of the rows' principal axes, or in that of their columns.
    method : str or callable
        ``"kmeans"``, ``"kmedoids"``, ``"gaussian_mixture"``, a linkage such as ``"ward"``, or a
        function of rows and k that returns labels or a result.
    rng : int or numpy.random.Generator, optional
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the reference sets done.

    Returns
    -------
    Gap

    References
    ----------
    R. Tibshirani, G. Walther and T. Hastie (2001), Estimating the number of clusters in a data set
    via the gap statistic.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(90, 2)) + 9 * (np.arange(90)[:, None] % 2)
    >>> cx.gap_statistic(X, range(1, 6), n_refs=20, rng=0)
    <Gap: k = 2>
    """
    job = Job(n_threads, progress)
    counts, method = checked_ks(ks), checked_method(method)
    n_refs = arguments.whole_number(n_refs, "n_refs", 2)
    arguments.one_of(reference, "reference", ("pca", "box"))
    seed = arguments.seed_of(rng)
    return gap_of(as_table(X, "X", job), counts, n_refs, reference, method, seed, job)


def gap_of(
    table: Table,
    ks: tuple[int, ...],
    n_refs: int,
    reference: str,
    method: Method,
    seed: int,
    job: Job,
    fits: list[Any] | None = None,
) -> Gap:
    """`fits` are those of the table, if they are at hand."""
    if ks[-1] >= table.n_rows:
        raise ValueError(
            f"the gap needs every k below the {table.n_rows:,} rows of X, not {ks[-1]}"
        )
    values = converted(table.values, FLOAT64)
    fits = fits or fits_for([values], ks, method, None, seed, job)[0]
    log_w = np.array([_log_within(values, fit, job) for fit in fits])
    if log_w[0] == -math.inf and ks[0] == 1:
        raise ValueError("X has only 1 distinct row")
    exponent = math.frexp(table.largest)[1]
    centered = np.ldexp(values, -exponent)
    centered -= centered[0]
    centered -= centered.mean(axis=0)
    axes = np.linalg.svd(centered, full_matrices=False)[2] if reference == "pca" else None
    if axes is not None:
        axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], 1))
    sides = np.ptp(centered if axes is None else centered @ axes.T, axis=0)

    generator = np.random.default_rng(seed)
    log_ws: list[list[float]] = []
    step = max(_CELLS_AT_ONCE // (table.n_rows * (table.width + len(ks))), 1)
    with job.showing("gap_statistic", "sets", n_refs):
        while len(log_ws) < n_refs:
            sets = generator.random((min(step, n_refs - len(log_ws)), table.n_rows, len(sides)))
            sets = (sets - 0.5) * sides if axes is None else (sets - 0.5) * sides @ axes
            if callable(method):  # which may depend on the units and the origin
                sets = np.ldexp(sets, exponent) + values.mean(axis=0)
            for rows, found in zip(sets, fits_for(sets, ks, method, None, seed, job), strict=True):
                log_ws.append([_log_within(rows, fit, job) for fit in found])
            job.advance(len(sets))
    simulated = np.array(log_ws) + (0 if callable(method) else exponent * math.log(4))
    gap = simulated.mean(axis=0) - log_w
    se = simulated.std(axis=0, ddof=1) * math.sqrt(1 + 1 / n_refs)
    is_enough = np.append(gap[:-1] >= gap[1:] - se[1:], True)
    first = int(np.argmax(is_enough))
    return Gap(ks[first], gap, se, log_w, ks, first == len(ks) - 1)


def _log_within(rows: Array, fit: Any, job: Job) -> float:
    if isinstance(fit, KMeansResult) and fit.metric == "euclidean" and 1e-200 < fit.inertia < 1e200:
        return math.log(fit.inertia)
    table = as_table(rows, "X", job)
    labelled = with_labels(Items(table, "euclidean"), fit, "the method's labels")
    moments = moments_of(table, labelled.codes, labelled.k, job)
    within = moments.squares.sum()
    return math.log(within) - 2 * math.log(moments.scale) if within else -math.inf
