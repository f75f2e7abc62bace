"""Choosing the number of clusters."""

import collections
import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.result import Result, frozen, with_input
from clusterx._base.summaries import Summary, TextTable, format_numbers, noted
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx.distance._items import Items, as_items
from clusterx.distance.metrics import Metric
from clusterx.validation._labelled import Geometry, Labelled, geometry_of, with_labels
from clusterx.validation._methods import Method, checked_ks, checked_method, fits_for
from clusterx.validation._sampling import drawn_rows, sampled
from clusterx.validation.gap import Gap, gap_of
from clusterx.validation.indices import sums_of, variance_ratio, worst_overlap
from clusterx.validation.silhouette import silhouette_of

# In the order in which they break a tied vote.
CRITERIA = ("silhouette", "calinski_harabasz", "davies_bouldin", "bic", "gap", "elbow")
_ON_ROWS = ("gap", "bic")
LOWER_IS_BETTER = ("davies_bouldin", "bic")
_PAIR_ROWS = 10_000
_GAP_ROWS = 2000
_MEDOID_ROWS = 20_000
_N_REFS = 20
_CLEAR_ERRORS = 4  # standard errors, by which some gap must exceed that of k = 1
_SHAPE_GAP = 0.2  # over d: about what a uniform disc or triangle gains on a box


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """A number of clusters, and the evidence for it.

    Attributes
    ----------
    k : int
    best : result
        The fit with that k.
    ks : tuple of int
    table : dict of arrays
        ``"k"``, and each criterion by k; NaN where it is undefined. The elbow's is the log of
        the within sum of squares. ``pandas.DataFrame`` takes it.
    explained : ndarray
        By k, the share of the total sum of squares that lies between the clusters.
    picks : dict
        Each criterion's own k.
    rule : str
        How `k` follows from those.
    notes : tuple of str
        What was sampled.
    """

    k: int
    best: Any
    ks: tuple[int, ...]
    table: dict[str, Array]
    explained: Array
    picks: dict[str, int]
    rule: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Choice: k = {self.k}>"

    def summary(self) -> Summary:
        """The rule, and the table with each criterion's pick marked."""
        columns = [("k", [*map(str, self.ks)])]
        for name, values in list(self.table.items())[1:]:
            marks = ["*" if k == self.picks.get(name) else " " for k in self.ks]
            texts = format_numbers(values)
            columns.append(
                (f"{name} ", [text + mark for text, mark in zip(texts, marks, strict=True)])
            )
        verdict, table = f"k = {self.k}: {self.rule}.", TextTable(columns)
        return Summary.of(verdict, "", table, "", "* its own pick", *noted(self.notes))


def choose_k(
    X: TableLike,
    ks: int | Iterable[int] = range(1, 11),
    *,
    method: Method = "kmeans",
    criteria: str | Iterable[str] | None = None,
    metric: Metric | None = None,
    rng: Seed = None,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Choice:
    """Fit each k, and let several criteria vote.

    The answer is 1, if that is among `ks`, where no gap clearly exceeds that of one cluster.
    Otherwise it is the k that most criteria pick.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    ks : iterable of int, or the largest
    method : str or callable
        As in `gap_statistic`. A linkage builds one tree for all k.
    criteria : iterable of str, optional
        Among ``"elbow"``, ``"calinski_harabasz"``, ``"silhouette"``, ``"davies_bouldin"``,
        ``"gap"`` and ``"bic"``. The default is all that apply: the last two need Euclidean rows.
    metric : str or metric object, optional
        For the method and the criteria.
    rng, n_threads
        As in `gap_statistic`.
    progress : bool or tqdm bar
        Show the ks judged.

    Returns
    -------
    Choice

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 9 * np.eye(3)[np.arange(90) % 3]
    >>> cx.choose_k(X, range(1, 7), rng=0).k
    3
    """
    job = Job(n_threads, progress)
    counts, method, seed = checked_ks(ks), checked_method(method), arguments.seed_of(rng)
    takes_distances = method not in ("kmeans", "gaussian_mixture")
    items = as_items(
        X, metric or (None if takes_distances else "euclidean"), job, keeps_float32=True
    )
    table = items.dense_table if items.metric == "euclidean" else None
    names = _checked_criteria(criteria, table is not None)
    options, notes = {}, []
    if method == "kmedoids" and items.n_rows > _MEDOID_ROWS:
        options["method"] = "clarans"
        notes.append("k-medoids was fitted by CLARANS, which samples")
    rows = drawn_rows(items.n_rows, _PAIR_ROWS, seed)
    if rows is not None and (table is None or "silhouette" in names):
        what = "every criterion is" if table is None else "the silhouette is"
        notes.append(f"{what} from a sample of {len(rows):,} rows")

    curves: dict[str, list[float]] = collections.defaultdict(list)
    gap = None
    with job.showing("choose_k", "ks", len(counts)):
        [fits] = fits_for([X], counts, method, metric, seed, job, **options)
        for fit in fits:
            for name, value in _judged(items, fit, names, rows, job.quiet()).items():
                curves[name].append(value)
            job.advance(1)
    if table is not None and "gap" in names:
        gap = _gap(table, counts, method, fits, seed, notes, job.quiet())
        curves["gap"] = gap.gap.tolist()
    columns = {"k": np.array(counts)} | {name: frozen(np.array(curves[name])) for name in names}
    explained = np.array(curves["explained"])
    picks = {name: _pick(name, counts, columns[name], gap) for name in names}
    known = {name: k for name, k in picks.items() if k is not None}
    k, rule = _verdict(counts, known, gap, table.width if table else 0)
    if k == counts[-1] > counts[0]:
        notes.append("that is the largest k tried, so a larger one may be better")
    best = fits[counts.index(k)]
    best = with_input(best, X, metric) if isinstance(best, Result) else best
    return Choice(k, best, counts, columns, explained, known, rule, tuple(notes))


def _checked_criteria(criteria: str | Iterable[str] | None, has_rows: bool) -> list[str]:
    if criteria is None:
        return [name for name in CRITERIA if has_rows or name not in _ON_ROWS]
    asked = [criteria] if isinstance(criteria, str) else list(criteria)
    for name in asked:
        if arguments.one_of(name, "each of criteria", CRITERIA) in _ON_ROWS and not has_rows:
            raise ValueError(f'the criterion "{name}" needs dense rows and the Euclidean metric')
    if not asked:
        raise ValueError("criteria is empty")
    return [name for name in CRITERIA if name in asked]


def _judged(
    items: Items, fit: Any, names: list[str], rows: Array | None, job: Job
) -> dict[str, float]:
    labelled = with_labels(items, fit, "the method's labels")
    few = sampled(labelled, rows)
    if items.dense_table is None or items.metric != "euclidean":
        labelled = few
    geometry = geometry_of(labelled, "", job, "davies_bouldin" in names)
    within = geometry.within.sum()
    values = dict.fromkeys(CRITERIA, math.nan)
    values["elbow"] = math.log(within) - 2 * math.log(geometry.scale) if within else -math.inf
    values["explained"] = sums_of(labelled, geometry).explained
    if labelled.k > 1 and "calinski_harabasz" in names:
        values["calinski_harabasz"] = variance_ratio(labelled, geometry)
    if labelled.k > 1 and "davies_bouldin" in names:
        values["davies_bouldin"] = worst_overlap(labelled, geometry, job)
    if few.k > 1 and "silhouette" in names:
        values["silhouette"] = silhouette_of(few, job).score
    if "bic" in names:
        values["bic"] = getattr(fit, "bic", None) or _bic(labelled, geometry, values["elbow"])
    return values


def _bic(labelled: Labelled, geometry: Geometry, log_within: float) -> float:
    """Of the partition as spheres of equal volume, each row wholly in its own."""
    sizes, n, d = labelled.sizes, int(labelled.sizes.sum()), np.shape(geometry.centers)[1]  # type: ignore[arg-type]
    deviance = n * d * (log_within + math.log(2 * math.pi / (n * d)) + 1)
    return float(deviance - 2 * sizes @ np.log(sizes / n) + labelled.k * (d + 1) * math.log(n))


def _gap(
    table: Table,
    ks: tuple[int, ...],
    method: Method,
    fits: list[Any],
    seed: int,
    notes: list[str],
    job: Job,
) -> Gap:
    rows = drawn_rows(table.n_rows, max(_GAP_ROWS, 20 * ks[-1]), seed)
    if rows is not None and len(np.unique(table.values[rows], axis=0)) > ks[-1]:
        notes.append(f"the gap is from a sample of {len(rows):,} rows")
        return gap_of(table.take(rows), ks, _N_REFS, "pca", method, seed, job)
    return gap_of(table, ks, _N_REFS, "pca", method, seed, job, fits)


def _pick(name: str, ks: tuple[int, ...], values: Array, gap: Gap | None) -> int | None:
    if gap is not None and name == "gap":
        return gap.k
    if name == "elbow" and np.isfinite(values).all():
        values = np.interp(ks, [ks[0], ks[-1]], values[[0, -1]]) - values  # below the chord
        return ks[int(values.argmax())] if len(ks) > 2 else None
    values = -values if name in (*LOWER_IS_BETTER, "elbow") else values
    return None if np.isnan(values).all() else ks[int(np.nanargmax(values))]


def _verdict(
    ks: tuple[int, ...], picks: dict[str, int], gap: Gap | None, d: int
) -> tuple[int, str]:
    if len(ks) == 1:
        return ks[0], "it is the only k tried"
    if gap is not None and ks[0] == 1 and len(picks) > 1:
        margins = np.maximum(_CLEAR_ERRORS * np.hypot(gap.se, gap.se[0]), _SHAPE_GAP / d)
        if not (gap.gap - gap.gap[0] > margins).any():
            return 1, "no gap clearly exceeds that of one cluster, so the rows show no clusters"
    if not picks:
        raise ValueError("none of the criteria is defined for these ks: the elbow needs three")
    [(k, n_votes)] = collections.Counter(picks.values()).most_common(1)
    voters = ", ".join(name for name, pick in picks.items() if pick == k)
    return k, f"the most criteria pick it, {n_votes} of {len(picks)} ({voters})"
