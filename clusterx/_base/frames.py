"""Data frames, read through Narwhals."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from clusterx._base.types import Array


def is_frame(table: Any) -> bool:
    """Without importing Narwhals, which array users need not wait for."""
    kind = type(table)
    return hasattr(kind, "columns") and hasattr(kind, "__getitem__") and not issubclass(kind, tuple)


def open_frame(table: Any, name: str) -> Any:
    import narwhals.stable.v2 as nw

    try:
        return nw.from_native(table, eager_only=True)
    except TypeError:
        raise TypeError(
            f"{name} is a {type(table).__name__}, which is not a table in memory: "
            "collect it into a pandas, Polars or Arrow table first"
        ) from None


def _shared_cells(table: Any) -> Array | None:
    """pandas 3 locks a view of its own cells, which then have one type: `dtypes` takes 10 us."""
    # Only a hint that asking will cost no copy, so pandas is free to drop it.
    if not getattr(getattr(table, "_mgr", None), "is_single_block", False):
        return None
    cells: Array = table.values
    is_plain = type(cells) is np.ndarray and cells.ndim == 2 and cells.dtype.kind in "biuf"
    is_shared = is_plain and cells.shape[1] > 1 and not cells.flags.writeable
    return cells if is_shared and table.columns.is_unique else None


def plain_pandas_cells(table: Any) -> Array | None:
    """If all its columns are NumPy numbers. Narwhals would take 150 us."""
    if not hasattr(type(table), "iloc"):
        return None
    if (cells := _shared_cells(table)) is not None:
        return cells
    if not (hasattr(table, "to_numpy") and table.columns.is_unique):
        return None
    kinds = set(table.dtypes.values)
    if kinds and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return np.asarray(table.to_numpy(float if len(kinds) > 1 else None))
    return None


def bare(table: Any) -> Any:
    """A pandas frame's cells, for a call to which names mean nothing; or else the table."""
    if type(table) is np.ndarray or not hasattr(type(table), "iloc"):
        return table
    cells = _shared_cells(table)
    return table if cells is None else cells


def bare_pair(table: Any, other: Any) -> tuple[Any, Any]:
    """Two frames keep their names, by which their columns are matched."""
    if type(other) is np.ndarray or other is None:
        return table if type(table) is np.ndarray else bare(table), other
    return table, bare(other) if type(table) is np.ndarray else other


def frame_cells(table: Any, name: str) -> tuple[Array, tuple[Hashable, ...]]:
    """The cells of a frame of numbers, with NaN where one is missing, and the column names."""
    if (plain := plain_pandas_cells(table)) is not None:
        return plain, tuple(table.columns)
    import narwhals.stable.v2 as nw

    frame = open_frame(table, name)
    schema = frame.schema
    dtypes = set(schema.values())
    untyped = {dtype for dtype in dtypes if dtype in (nw.Object, nw.Unknown)}
    for column, dtype in schema.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean or dtype in untyped):
            raise TypeError(
                f"column {column!r} of {name} holds {_describe(dtype)}, not numbers. Leave it "
                'out, or use metric="gower" where a function takes it.'
            )
    if not schema:
        return np.empty((len(frame), 0)), ()
    if untyped or (len(dtypes) == 1 and not next(iter(dtypes)).is_decimal()):
        return frame.to_numpy(), tuple(schema)
    cells = np.empty((len(schema), len(frame)))
    for cell_row, series in zip(cells, frame.iter_columns(), strict=True):
        cell_row[:] = series.cast(nw.Float64).to_numpy()
    return cells.T, tuple(schema)


def row_names(table: Any) -> tuple[Hashable, ...] | None:
    """A pandas index, unless it only counts the rows."""
    index = getattr(table, "index", None)
    if index is None or not hasattr(index, "tolist"):
        return None
    is_count = (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)
    if is_count or (index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))):
        return None
    return tuple(index.tolist())


def _describe(dtype: Any) -> str:
    import narwhals.stable.v2 as nw

    if dtype == nw.String:
        return "text"
    return "categories" if dtype in (nw.Categorical, nw.Enum) else f"{dtype.base_type()} values"
