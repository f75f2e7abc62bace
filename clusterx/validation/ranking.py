"""Several clusterings of the same rows, side by side."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from clusterx._base import arguments
from clusterx._base.job import Job
from clusterx._base.labels import label_array
from clusterx._base.result import Result, frozen
from clusterx._base.summaries import Summary, TextTable, format_numbers, noted
from clusterx._base.types import Array, Bar, Seed, TableLike
from clusterx.distance._items import Items, as_items
from clusterx.distance.metrics import Metric
from clusterx.validation._labelled import geometry_of, with_labels
from clusterx.validation._sampling import drawn_rows, sampled
from clusterx.validation.indices import sums_of
from clusterx.validation.silhouette import silhouette_of

_PAIR_ROWS = 20_000
_COUNTS = ("k", "n_noise")
_MEASURES = ("within", "between", "balance", "silhouette", "score")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Candidates in the order given, and the best of them.

    Attributes
    ----------
    best : object
        The candidate with the highest score.
    best_name : object
        Its key, or its place in a list.
    table : dict of arrays
        ``name``, ``k``, ``n_noise``, ``within``, ``between``, ``balance``, ``silhouette`` and
        ``score``: the silhouette with each noise row as 0, so that dropping hard rows gains
        nothing. ``pandas.DataFrame`` takes it.
    order : ndarray
        The candidates' places, from best to worst.
    notes : tuple of str
    """

    best: Any
    best_name: Any
    table: dict[str, Array]
    order: Array
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Ranking: {self.best_name!r} is the best of {len(self.order):,}>"

    def summary(self) -> Summary:
        """The table, from best to worst."""
        columns = [
            (
                name,
                format_numbers(values[self.order])
                if name in _MEASURES
                else [*map(str, values[self.order])],
            )
            for name, values in self.table.items()
        ]
        title = "By silhouette, with noise as 0:"
        return Summary.of(title, "", TextTable(columns), *noted(self.notes))


def rank(
    X: TableLike,
    candidates: Iterable[Any] | Mapping[Any, Any],
    *,
    metric: Metric | None = None,
    rng: Seed = 0,
    n_threads: int | None = None,
    progress: bool | Bar = False,
) -> Ranking:
    """Lay clusterings of the same rows side by side, and pick one by its silhouette.

    Parameters
    ----------
    X : table of shape (n, d), or distances
    candidates : list or mapping of results or labels
    metric : str or metric object, optional
    rng : int or numpy.random.Generator
        For the sample of 20,000 rows that silhouettes are taken on, if there are more.
    n_threads : int, optional
        By default, as many as this process may use.
    progress : bool or tqdm bar
        Show the candidates done.

    Examples
    --------
    >>> cx.rank([[0], [1], [10], [11]], {"odd": [0, 1, 0, 1], "near": [0, 0, 1, 1]})
    <Ranking: 'near' is the best of 2>
    """
    job = Job(n_threads, progress)
    if not isinstance(candidates, Iterable) or isinstance(candidates, str):
        raise TypeError(
            f"candidates must be a list or mapping of results or labels, not {candidates!r}"
        )
    named = dict(candidates if isinstance(candidates, Mapping) else enumerate(candidates))
    if not named:
        raise ValueError("candidates is empty")
    items = as_items(X, metric, job, keeps_float32=True)
    labellings = [
        label_array(each, f"candidate {name!r}", items.n_rows) for name, each in named.items()
    ]
    rows, lines = drawn_rows(items.n_rows, _PAIR_ROWS, arguments.seed_of(rng)), []
    with job.showing("rank", "candidates", len(named)):
        for name, labels in zip(named, labellings, strict=True):
            lines.append(_measured(items, labels, f"candidate {name!r}", rows, job.quiet()))
            job.advance(1)
    table = {"name": np.fromiter(named, object, len(named))}
    table |= {
        name: frozen(np.array(column))
        for name, column in zip(_COUNTS + _MEASURES, zip(*lines, strict=True), strict=True)
    }
    if np.isnan(table["score"]).all():
        raise ValueError("no candidate has 2 clusters, so none has a silhouette")
    order = np.argsort(-table["score"], kind="stable")
    notes = () if rows is None else (f"silhouettes are from a sample of {len(rows):,} rows",)
    return Ranking(named[table["name"][order[0]]], table["name"][order[0]], table, order, notes)


def _measured(
    items: Items, labels: Array, name: str, rows: Array | None, job: Job
) -> tuple[float, ...]:
    if labels.dtype.kind in "if" and (labels == -1).all():
        return 0, len(labels), *[math.nan] * len(_MEASURES)
    labelled = with_labels(items, labels, name)
    sums, score = sums_of(labelled, geometry_of(labelled, "", job)), math.nan
    if (rows is None or labelled.codes[rows].max() >= 0) and (few := sampled(labelled, rows)).k > 1:
        score = silhouette_of(few, job).score
    balance = labelled.sizes.min() / labelled.sizes.max()
    kept = 1 - labelled.n_noise / len(labels)
    return labelled.k, labelled.n_noise, sums.within, sums.between, balance, score, score * kept
