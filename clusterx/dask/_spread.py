"""A table whose chunks lie on workers. Tasks keep no state, so a lost one is simply run again."""

import dataclasses
import functools
import math
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from clusterx._base.cells import FLOAT64, Columns, converted
from clusterx._base.gate import Table, as_table, magnitudes
from clusterx._base.job import Job
from clusterx._base.summaries import counted
from clusterx._base.types import Array
from clusterx.dask._workers import count_memory, count_threads, task_job

_KEPT_SHARE = 0.4  # of the workers' memory, up to which the chunks are kept there between rounds

Check = Callable[[Any, int, Job], Array]


class Part(NamedTuple):
    """A chunk's rows of positive weight."""

    number: int
    table: Table
    weights: Array | None
    start: Array | None  # of a mixture


class _Facts(NamedTuple):
    n_rows: int
    width: int
    columns: Columns
    dtype: np.dtype[Any]
    least: float
    largest: float
    total_weight: float
    heaviest: float


class _Sealed:
    """Keeps Dask from searching a task's arguments for keys, which a tuple or a text may equal."""

    def __init__(self, function: Callable[..., Any], /, **options: Any) -> None:
        self.call = functools.partial(function, **options)

    def __call__(self, *arguments: Any) -> Any:
        return self.call(*arguments)


def task(function: Callable[..., Any], /, *inputs: Any, **options: Any) -> Any:
    """`function(*inputs, **options)` on a worker, where only `inputs` may be delayed."""
    key = f"clusterx-{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    return dask.delayed(_Sealed(function, **options), key, traverse=False)(
        *inputs, dask_key_name=key + "-0"
    )


def computed(tasks: list[Any]) -> list[Any]:
    return list(dask.compute(*tasks, optimize_graph=False))


def chunks_of(X: Any, name: str) -> list[Any]:
    """Of whole rows."""
    if isinstance(X, da.Array):
        if X.ndim not in (1, 2):
            raise ValueError(f"{name} must have 1 or 2 dimensions, not shape {X.shape}")
        return list((X.rechunk({1: -1}) if X.numblocks[1:] > (1,) else X).to_delayed().ravel())
    if dask.is_dask_collection(X) and hasattr(X, "npartitions") and hasattr(X, "index"):
        return list(X.to_delayed())
    raise TypeError(f"{name} must be a Dask array or data frame, not a {type(X).__name__}")


def _table(chunk: Any, number: int) -> Table | None:
    return as_table(chunk, f"chunk {number} of X", Job(1)) if len(chunk) else None


def _part(table: Table, weights: Any, start: Any, number: int, check: Check | None) -> Part:
    job = Job(1)
    if start is not None and check is not None:
        try:
            start = check(start, table.n_rows, job)
        except ValueError as error:
            raise ValueError(f"in chunk {number}: {error}") from None
    if weights is not None:
        weights = converted(as_table(weights, f"chunk {number} of weights", job).values, FLOAT64)
        if weights.shape[1] != 1 or weights.min() < 0:
            raise ValueError("weights must hold one number per row, and none that is negative")
        rows, weights = np.flatnonzero(weights), weights.ravel()
        if len(rows) < table.n_rows:
            table, weights = table.take(rows), weights[rows]
            table = Table(*table[:4], *magnitudes(table.values, job))
            start = None if start is None else start.take(rows, axis=int(start.dtype.kind == "i"))
    return Part(number, table, weights, start)


def _facts(part: Part | Table | None) -> _Facts | None:
    table, weights = part[1:3] if isinstance(part, Part) else (part, None)
    if table is None or not table.n_rows:
        return None
    totals = (table.n_rows, 1) if weights is None else (weights.sum(), weights.max())
    return _Facts(table.n_rows, table.width, *table[2:6], *totals)


def _run(
    part: Part,
    function: Callable[..., Any],
    threads: tuple[Any, int],
    shared: tuple[Any, ...],
) -> Any:
    # A chunk that came back from disk or the network may be unaligned.
    table = part.table._replace(values=converted(part.table.values, part.table.dtype))
    return function(part._replace(table=table), task_job(*threads), *shared)


def _rows_at(part: Part, job: Job, rows: Array) -> tuple[Array, Array | None]:
    return part.table.values[rows], None if part.weights is None else part.weights[rows]


class Spread:
    """The rows of positive weight, in order."""

    def __init__(
        self,
        X: Any,
        weights: Any,
        n_threads: int | None,
        start: Any = None,
        check: Check | None = None,
    ) -> None:
        self._chunks, self._n_threads = chunks_of(X, "X"), n_threads
        tables = [task(_table, chunk, number=number) for number, chunk in enumerate(self._chunks)]
        room = _KEPT_SHARE * count_memory()
        is_kept = (
            isinstance(X, da.Array) and X.size * max(X.itemsize, 8 - 4 * (X.dtype == "f4")) < room
        )
        tables = list(dask.persist(*tables, optimize_graph=False)) if is_kept else tables
        found = computed([task(_facts, table) for table in tables])
        self.lengths = [facts.n_rows if facts else 0 for facts in found]
        numbers = [number for number, facts in enumerate(found) if facts]
        if not numbers:
            raise ValueError("X is empty: it has no rows")
        own = zip(numbers, self._split(weights, "weights"), self._split(start, "init"), strict=True)
        parts = [
            task(_part, tables[number], *extras, number=number, check=check)
            for number, *extras in own
        ]
        if (
            is_kept
            or sum(each.n_rows * each.width * each.dtype.itemsize for each in found if each) < room
        ):
            parts = list(dask.persist(*parts, optimize_graph=False))
        found = (
            [*filter(None, found)]
            if weights is None
            else computed([task(_facts, part) for part in parts])
        )
        self._parts = [part for part, facts in zip(parts, found, strict=True) if facts]
        if not self._parts:
            raise ValueError("weights are all 0")
        counts, widths, columns, dtypes, leasts, largests, totals, heaviest = zip(
            *filter(None, found), strict=True
        )
        if len(set(widths)) > 1 or len(set(columns)) > 1:
            raise ValueError("the chunks of X do not all have the same columns")
        self._offsets, dtype = np.cumsum([0, *counts]), np.result_type(*set(dtypes))
        self.total_weight, self.heaviest = math.fsum(totals), float(max(heaviest))
        self.is_weighted, self._share = (
            weights is not None,
            max(count_threads() // len(self._parts), 1),
        )
        # It has the shape and the extent of the rows, but none of their values.
        nothing = np.broadcast_to(np.array(np.nan, dtype), (sum(counts), widths[0]))
        self.outline = Table(nothing, "X", columns[0], dtype, min(leasts), max(largests), False)

    def _split(self, values: Any, name: str) -> list[Any]:
        """By the chunks that have rows."""
        lengths = tuple(filter(None, self.lengths))
        if values is None:
            return [None] * len(lengths)
        if dask.is_dask_collection(values) and not isinstance(values, da.Array):
            values = values.to_dask_array(lengths=True)
        elif isinstance(values, da.Array) and math.isnan(values.size):
            values = values.copy().compute_chunk_sizes()
        values = values if isinstance(values, da.Array) else np.asarray(values)
        if values.shape[:1] != (sum(lengths),):
            raise ValueError(
                f"{name} has shape {values.shape}, but X has {counted(sum(lengths), 'row')}"
            )
        chunks = (lengths, *values.shape[1:])
        if isinstance(values, da.Array):
            return chunks_of(values.rechunk(chunks), name)
        return chunks_of(da.from_array(values, chunks, name=False), name)

    def each(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        """`function(part, job, *shared)` for each part."""
        threads = self._n_threads, self._share
        return computed(
            [
                task(_run, part, function=function, threads=threads, shared=shared)
                for part in self._parts
            ]
        )

    def take(self, rows: Array) -> tuple[Array, Array | None]:
        """A few rows, in rising order, and their weights."""
        by_part = np.split(rows, np.searchsorted(rows, self._offsets[1:-1]))
        values, weights = zip(
            *computed(
                [
                    task(_run, part, function=_rows_at, threads=(1, 1), shared=(own - first,))
                    for part, own, first in zip(self._parts, by_part, self._offsets, strict=False)
                    if len(own)
                ]
            ),
            strict=True,
        )
        return np.vstack(values), np.concatenate(weights) if self.is_weighted else None

    def lazily(self, function: Callable[..., Array], dtype: Any, *width: int) -> Any:
        """A Dask array of `function(chunk, n_threads=...)`, for all rows."""
        return _by_row(self._chunks, self.lengths, function, self._n_threads, dtype, *width)


def _applied(
    chunk: Any, function: Callable[..., Array], threads: tuple[Any, int], empty: Array
) -> Array:
    return function(chunk, n_threads=task_job(*threads).requested_threads) if len(chunk) else empty


def _by_row(
    chunks: list[Any],
    lengths: Any,
    function: Callable[..., Array],
    n_threads: int | None,
    dtype: Any,
    *width: int,
) -> Any:
    threads, empty = (
        (n_threads, max(count_threads() // len(chunks), 1)),
        np.empty((0, *width), dtype),
    )
    tasks = (
        task(_applied, chunk, function=function, threads=threads, empty=empty) for chunk in chunks
    )
    return da.concatenate(
        [
            da.from_delayed(own, (n, *width), meta=empty)
            for own, n in zip(tasks, lengths, strict=True)
        ]
    )


def predict(fit: Any, X: Any, *, n_threads: int | None = None) -> Any:
    """Any result's ``predict`` on a Dask array or data frame, as a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> fit = cx.kmeans([0, 1, 10, 11], 2, init=[0, 10])
    >>> predict(fit, da.from_array([12, -3, 9], 2)).compute()
    array([1, 0, 1], dtype=int32)
    """
    chunks, job = chunks_of(X, "X"), Job(n_threads)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(chunks)
    if isinstance(getattr(fit, "labels", None), da.Array):  # or each task would hold their graph
        fit = without_rows(fit)
    dtype = fit.classes.dtype if hasattr(fit, "classes") else np.int32
    return _by_row(chunks, lengths, fit.predict, job.requested_threads, dtype)


def without_rows(fit: Any) -> Any:
    lazy = [
        field.name
        for field in dataclasses.fields(fit)
        if isinstance(getattr(fit, field.name), da.Array)
    ]
    return dataclasses.replace(fit, **dict.fromkeys(lazy))
