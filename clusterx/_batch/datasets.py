"""The three ways to give many tables: a list, a 3-D array, or one table split by a key."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from clusterx._base import frames
from clusterx._base.cells import (
    Columns,
    NamedCells,
    as_cells,
    converted,
    float_type,
    numeric_cells,
)
from clusterx._base.labels import coded, grouped, label_array
from clusterx._base.sparse import is_sparse
from clusterx._base.summaries import counted
from clusterx._base.types import Array, TableLike


class Datasets:
    """`order` and `offsets` say which rows of a split table each item has."""

    def __init__(self, datasets: Any, by: Any, takes_text: bool) -> None:
        self.keys: Array | None = None
        self.order: Array | None = None
        self.columns: Columns = None
        self.row_names: tuple[Hashable, ...] | None = None
        self.offsets = np.zeros(1, np.int64)
        self._is_frame = False
        if by is not None:
            self._split(datasets, by, takes_text)
            return
        if isinstance(datasets, Mapping):
            self.keys = np.fromiter(datasets, object, len(datasets))
            datasets = datasets.values()
        is_array = isinstance(datasets, np.ndarray) and datasets.dtype != object
        if (
            frames.is_frame(datasets)
            or is_sparse(datasets)
            or isinstance(datasets, str)
            or not isinstance(datasets, Iterable)
            or (is_array and getattr(datasets, "ndim", 0) != 3)
        ):
            raise TypeError("datasets must be a list of tables, a 3-D array, or one table with by=")
        self._tables: Any = datasets if is_array else list(datasets)

    def _split(self, table: TableLike, by: Any, takes_text: bool) -> None:
        self.row_names = frames.row_names(table)
        if frames.is_frame(table):
            frame = frames.open_frame(table, "datasets")
            if np.ndim(by) == 0:
                if by not in frame.columns:
                    raise ValueError(f"by names column {by!r}, which datasets does not have")
                by, frame = frame.get_column(by).to_numpy(), frame.drop(by)
            self._is_frame, self._tables = takes_text, frame
            if not takes_text:
                self._tables, self.columns = numeric_cells(frame.to_native(), "datasets", True)
        elif np.ndim(by) == 0:
            raise TypeError("by must hold a key per row, since datasets has no column names")
        elif is_sparse(table):
            self._tables = table.tocsr()
        else:
            is_mixed = takes_text and not isinstance(table, np.ndarray)
            self._tables = as_cells(table, "datasets", object if is_mixed else None)
        codes, self.keys = coded(label_array(by, "by", self._tables.shape[0], "datasets"), "by")
        self.order, self.offsets = grouped(codes, len(self.keys))

    def __len__(self) -> int:
        return len(self._tables) if self.order is None else len(self.offsets) - 1

    def name(self, index: int) -> str:
        key = "" if self.keys is None else f" ({self.keys[index : index + 1].tolist()[0]!r})"
        return f"item {index}{key}"

    def rows_of(self, index: int) -> Array:
        assert self.order is not None
        return self.order[self.offsets[index] : self.offsets[index + 1]]

    def table(self, index: int) -> TableLike:
        if self.order is None:
            return self._tables[index]
        part = self._tables[self.rows_of(index)]
        if self._is_frame:
            return part.to_native()
        return part if self.columns is None else NamedCells(part, self.columns)

    def end_to_end(self) -> tuple[Array, Array] | None:
        """All rows and each item's offset, if they are plain numbers of one width and precision."""
        tables = self._tables
        if type(tables) is list:
            if not tables or any(type(table) is not np.ndarray for table in tables):
                return None
            kinds = {(table.dtype, table.shape[1:]) for table in tables}
            if len(kinds) > 1 or tables[0].ndim != 2 or not all(map(len, tables)):
                return None
            values, offsets = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
        elif not isinstance(tables, np.ndarray) or hasattr(tables, "mask") or not tables.size:
            return None
        elif self.order is None:
            values = np.asarray(tables).reshape(-1, tables.shape[2])
            offsets = np.arange(len(tables) + 1) * tables.shape[1]
        else:
            values, offsets = tables[self.order], self.offsets
        if values.dtype.kind not in "biuf" or not values.size:
            return None
        return converted(values, float_type(values.dtype)), offsets

    def per_item(self, values: Any, name: str) -> Any:
        """From a sequence in the items' order, or a mapping by their keys."""
        if isinstance(values, Mapping) and self.keys is not None:
            keys = self.keys.tolist()
            if absent := [key for key in keys if key not in values]:
                raise ValueError(f"{name} has no entry for {absent[0]!r}")
            return [values[key] for key in keys]
        if not hasattr(values, "__len__") or isinstance(values, Mapping | str):
            raise TypeError(f"{name} must hold one entry per item, not {values!r:.60}")
        if len(values) != len(self):
            raise ValueError(
                f"there are {counted(len(self), 'item')}, but {name} has {len(values):,}"
            )
        return values if isinstance(values, np.ndarray) else list(values)

    def per_row(self, values: Any, name: str) -> Any:
        """Each item's part: of one entry per row of a split table, and otherwise as given."""
        if values is None:
            return None
        if self.order is None:
            return self.per_item(values, name)
        cells = np.asarray(values)
        if cells.shape[:1] != self.order.shape:
            raise ValueError(f"{name} must hold one entry per row ({len(self.order):,})")
        return np.split(cells[self.order], self.offsets[1:-1])
