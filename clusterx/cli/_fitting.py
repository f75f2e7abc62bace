"""Methods as the command runs them: on one table or on its groups, and always to labels."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import clusterx as cx
from clusterx._base.cells import NamedCells
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import with_input
from clusterx._base.steps import ITEM_ERRORS
from clusterx._base.types import Array
from clusterx.distance.scaling import Scaling
from clusterx.hierarchy.tree import TreeCut


class Part(NamedTuple):
    """The whole table, or one group of its rows."""

    key: str | None
    rows: Array  # of the sheet
    X: Any
    weights: Array | None = None
    names: list[str] | None = None


@dataclasses.dataclass
class Fit:
    part: Part
    result: Any = None  # what is summarised and saved
    labels: Array | None = None
    scaling: Scaling | None = None
    error: Exception | None = None
    cut: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def clustering(self) -> Any:
        """With the labels, and the rows that they came from."""
        own = getattr(self.result, "best", self.result)
        if isinstance(own, cx.Clustering) or self.labels is None:
            return own
        return cx.Clustering(self.labels, int(self.labels.max()) + 1)

    @property
    def stored(self) -> Any:
        """A search is stored as its best fit, which can predict."""
        own = getattr(self.result, "best", self.result)
        return self.error or (own if self.scaling is None else cx.ScaledResult(own, self.scaling))


def fit_parts(
    function: Callable[..., Any],
    parts: list[Part],
    options: dict[str, Any],
    cut: dict[str, Any],
    scaling: str | None,
) -> list[Fit]:
    """A part's error is kept in its place."""
    fits, job = [Fit(part, cut=cut) for part in parts], Job(options["n_threads"])
    tables = [_scaled(fit, scaling, job) if scaling else fit.part.X for fit in fits]
    extras = [
        {name: value for name in ("weights", "names") if (value := getattr(part, name)) is not None}
        for part in parts
    ]
    batched = getattr(cx.batch, function.__name__, None)
    if batched is not None and len(parts) > 1:
        listed = {name: [own[name] for own in extras] for name in extras[0]}
        results = [
            ValueError(str(each).partition(": ")[2]) if isinstance(each, Exception) else each
            for each in batched(tables, errors="keep", **options, **listed)  # without "item 3: "
        ]
    else:
        results = [
            _attempt(function, X, **options, **own) for X, own in zip(tables, extras, strict=True)
        ]
    for fit, X, result in zip(fits, tables, results, strict=True):
        outcome = result if isinstance(result, Exception) else _attempt(_labelled, result, cut)
        if isinstance(outcome, Exception):
            fit.error = outcome
        else:
            fit.result, fit.labels = outcome
            with_input(getattr(fit.result, "best", fit.result), X, options.get("metric"))
    return fits


def _attempt(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except ITEM_ERRORS as error:
        return error


def _scaled(fit: Fit, method: str, job: Job) -> NamedCells:
    table = as_table(fit.part.X, "X", job)
    fit.scaling = Scaling.of(table, method, job)
    return NamedCells(fit.scaling.apply(table, "X", job), table.columns)


def _labelled(result: Any, cut: dict[str, Any]) -> tuple[Any, Array | None]:
    if isinstance(result, cx.OPTICSResult):
        return result, result.cut(**cut)
    if not isinstance(result, cx.Tree):
        return result, getattr(result, "best", result).labels
    if not cut:
        return result, None
    labels = result.cut(**cut)
    return TreeCut(labels, int(labels.max()) + 1, result), labels


def predict_parts(saved: Any, parts: list[Part], n_threads: int | None) -> list[Fit]:
    """By one result, or by a batch's item of the same key."""
    is_batch = isinstance(saved, cx.batch.Batch)
    items = {str(key): index for index, key in enumerate(saved.keys)} if is_batch else {}
    fits = []
    for part in parts:
        model = saved
        if is_batch:
            model = (
                saved[items[part.key]]
                if part.key in items
                else ValueError("the saved batch has no such group")
            )
        labels = (
            model
            if isinstance(model, Exception)
            else _attempt(model.predict, part.X, n_threads=n_threads)
        )
        fits.append(
            Fit(part, error=labels) if isinstance(labels, Exception) else Fit(part, labels=labels)
        )
    return fits
