"""The results of a batch, field by field."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np

from clusterx._base.result import Result, Storable, frozen
from clusterx._base.summaries import MAX_ROWS_SHOWN, Summary, TextTable, counted
from clusterx._base.types import Array, Labels


class Ragged(NamedTuple):
    """Arrays that lie end to end."""

    values: Array
    offsets: Array

    def item(self, index: int) -> Array:
        return self.values[self.offsets[index] : self.offsets[index + 1]]


class Shared(NamedTuple):
    """What is the same for all items."""

    value: Any

    def item(self, index: int) -> Any:
        return self.value


class Listed(NamedTuple):
    values: list[Any]

    def item(self, index: int) -> Any:
        return self.values[index]


def _packed(values: list[Any], is_fitted: Array) -> Any:
    """One field of the fitted items, with gaps for the others."""
    first = values[0]
    if all(value is first for value in values):
        return Shared(first)
    if type(first) in (bool, int, float):
        column = np.zeros(len(is_fitted), type(first))
        column[is_fitted] = values
        return column
    if isinstance(first, np.ndarray) and all(
        isinstance(value, np.ndarray)
        and (value.dtype, value.shape[1:]) == (first.dtype, first.shape[1:])
        for value in values
    ):
        lengths = np.zeros(len(is_fitted) + 1, np.int64)
        lengths[1:][is_fitted] = [len(value) for value in values]
        return Ragged(frozen(np.concatenate(values)), lengths.cumsum())
    remaining = iter(values)
    return Listed([next(remaining) if is_there else None for is_there in is_fitted])


def packed_fields(results: list[Any]) -> dict[str, Any]:
    fits = [result for result in results if isinstance(result, Result)]
    is_fitted = np.array([isinstance(result, Result) for result in results])
    names = vars(fits[0]) if fits else ()
    return {name: _packed([vars(fit)[name] for fit in fits], is_fitted) for name in names}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Batch[Fit: Result](Storable, Sequence[Fit]):
    """A sequence of results, each of which is made from packed arrays when it is asked for.

    Attributes
    ----------
    keys : ndarray or None
        Each item's key, sorted, if a table was split `by` them; or those of a mapping.
    errors : dict
        The exception of each item that failed, by its index.
    """

    keys: Array | None
    errors: dict[int, Exception]
    _length: int
    _kind: type[Fit]
    _fields: dict[str, Any]
    _order: Array | None  # the rows of a split table, item by item
    _offsets: Array

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Fit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Fit]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(self._length)[index]]
        index = range(self._length)[operator.index(index)]
        if index in self.errors:
            return self.errors[index]
        fit = object.__new__(self._kind)
        vars(fit).update({name: frozen(field.item(index)) for name, field in self._fields.items()})
        return fit

    def __iter__(self) -> Iterator[Fit]:
        return map(self.__getitem__, range(self._length))

    def _stored(self) -> Self:
        """As for one result, only the fields are kept, and never the rows that they refer to."""
        names = {field.name for field in dataclasses.fields(self._kind)}
        kept = {name: field for name, field in self._fields.items() if name in names}
        return dataclasses.replace(self, _fields=kept)

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, tuple(vars(self._stored()).values())

    def _repr_html_(self) -> str:
        shown = range(min(self._length, MAX_ROWS_SHOWN))
        names = [str(index if self.keys is None else self.keys[index]) for index in shown]
        table = TextTable([("item", names)], ("result", [repr(self[index]) for index in shown]))
        return Summary.of(repr(self).strip("<>"), table)._repr_html_()

    def __repr__(self) -> str:
        failed = f", {len(self.errors):,} failed" if self.errors else ""
        return f"<Batch: {counted(self._length, 'item')} of {self._kind.__name__}{failed}>"

    def collect(self, name: str) -> Array:
        """A number of each item, such as ``"inertia"``, as floats. A failed item's is NaN."""
        field = self._fields.get(name)
        field = field.value if isinstance(field, Shared) else field
        if self._fields and not (
            isinstance(field, np.ndarray | int | float) and np.ndim(field) <= 1
        ):
            raise ValueError(f"{self._kind.__name__} has no number called {name!r}")
        values = np.full(self._length, field, float)
        values[list(self.errors)] = np.nan
        return values

    @property
    def labels(self) -> Labels:
        """Of all rows: in a split table's order, with -1 in failed items; otherwise end to end."""
        names = {field.name for field in dataclasses.fields(self._kind)}
        if "labels" not in names and not hasattr(self._kind, "labels"):
            raise AttributeError("trees have no labels until they are cut: call cut(k)")
        field = self._fields.get("labels")
        if isinstance(field, Ragged) and not self.errors:
            return self._in_row_order(field.values)
        fits: Iterator[Any] = iter(self)
        return self._joined([None if isinstance(fit, Exception) else fit.labels for fit in fits])

    def cut(self, k: int | None = None, *, height: float | None = None) -> Labels:
        """The labels from cutting each tree alike, laid out as `labels` are."""
        parts: list[Array | None] = []
        trees: Iterator[Any] = iter(self)
        for index, tree in enumerate(trees):
            try:
                parts.append(None if index in self.errors else tree.cut(k, height=height))
            except ValueError as error:
                raise ValueError(f"item {index}: {error}") from None
        return self._joined(parts)

    def _joined(self, parts: list[Array | None]) -> Labels:
        lengths = np.zeros(len(parts), int) if self._order is None else np.diff(self._offsets)
        filled = [
            np.full(length, -1, np.int32) if part is None else part
            for part, length in zip(parts, lengths, strict=True)
        ]
        return self._in_row_order(np.concatenate([np.empty(0, np.int32), *filled]))

    def _in_row_order(self, labels: Labels) -> Labels:
        if self._order is None:
            return labels
        by_row = np.empty_like(labels)
        by_row[self._order] = labels
        return by_row
