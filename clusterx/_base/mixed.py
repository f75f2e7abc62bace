"""The gate's side door, for tables whose columns may hold text, categories and dates."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from clusterx._base import frames
from clusterx._base.cells import (
    FLOAT32,
    FLOAT64,
    Columns,
    as_cells,
    check_not_empty,
    float_type,
    is_missing,
    name_cell,
)
from clusterx._base.sparse import is_sparse
from clusterx._base.types import Array, TableLike


class Column(NamedTuple):
    """`number` and `boolean` cells are float64 with NaN; `text` cells are objects with None."""

    kind: str
    cells: Array
    order: list[Any] | None = None  # of ordered categories


class MixedTable(NamedTuple):
    by_column: list[Column]
    name: str
    columns: Columns
    dtype: np.dtype[Any]  # the precision of results

    @property
    def n_rows(self) -> int:
        return len(self.by_column[0].cells)

    def take(self, rows: Array) -> MixedTable:
        taken = [column._replace(cells=column.cells[rows]) for column in self.by_column]
        return self._replace(by_column=taken)


def as_mixed_table(table: TableLike, name: str) -> MixedTable:
    if is_sparse(table):
        raise TypeError(f"{name} is a sparse matrix, which the Gower metric cannot use")
    if frames.is_frame(table):
        mixed = _from_frame(table, name)
    else:
        cells = as_cells(table, name)
        if cells.dtype.kind in "UST":
            cells = as_cells(table, name, object)
        if cells.dtype.kind not in "biufO":
            raise TypeError(f"{name} must hold real numbers or text, not {cells.dtype}")
        mixed = MixedTable([_from_array(c) for c in cells.T], name, None, float_type(cells.dtype))
    for index, column in enumerate(mixed.by_column):
        if column.kind == "number" and (is_infinite := np.isinf(column.cells)).any():
            place = name_cell(name, mixed.columns, int(np.argmax(is_infinite)), index)
            raise ValueError(f"{place} is infinite")
    return mixed


def _from_array(cells: Array) -> Column:
    if cells.dtype.kind == "O":
        return _from_objects(cells.tolist())
    values = cells.astype(FLOAT64)
    if type(values) is not np.ndarray:
        values = np.ma.filled(values, math.nan)
    return Column("boolean" if cells.dtype.kind == "b" else "number", values)


def _as_text(cells: list[Any], order: list[Any] | None = None) -> Column:
    known = (None if is_missing(cell) else cell for cell in cells)
    return Column("text", np.fromiter(known, object, len(cells)), order)


def _from_objects(cells: list[Any]) -> Column:
    column = _as_text(cells)
    types = set(map(type, column.cells)) - {type(None)}
    if types and all(issubclass(kind, bool | np.bool_) for kind in types):
        return Column("boolean", column.cells.astype(FLOAT64))
    if all(not issubclass(kind, complex) and issubclass(kind, numbers.Number) for kind in types):
        return Column("number", column.cells.astype(FLOAT64))
    if all(hasattr(kind, "toordinal") for kind in types):
        dates = column.cells.astype("datetime64[us]")
        return Column("number", np.where(np.isnat(dates), math.nan, dates.astype(np.int64)))
    return column


def _from_frame(table: TableLike, name: str) -> MixedTable:
    import narwhals.stable.v2 as nw

    frame = frames.open_frame(table, name)
    check_not_empty(frame.shape, name)
    columns = []
    for series in frame.iter_columns():
        dtype = series.dtype
        if dtype in (nw.Categorical, nw.Enum):
            is_ordered = nw.is_ordered_categorical(series)
            order = series.cat.get_categories().to_list() if is_ordered else None
            columns.append(_as_text(series.to_list(), order))
        elif dtype == nw.String:
            columns.append(_as_text(series.to_list()))
        elif dtype.is_nested():
            raise TypeError(f"column {series.name!r} of {name} holds {dtype}, not single values")
        elif dtype.is_numeric() or dtype in (nw.Datetime, nw.Date, nw.Duration):
            if dtype == nw.Duration:
                series = series.dt.total_microseconds()
            elif dtype.is_temporal():
                series = series.dt.timestamp("us")
            columns.append(_from_array(series.cast(nw.Float64).to_numpy()))
        else:
            columns.append(_from_objects(series.to_list()))
    is_single = all(dtype == nw.Float32 for dtype in frame.schema.values())
    return MixedTable(columns, name, tuple(frame.columns), FLOAT32 if is_single else FLOAT64)
