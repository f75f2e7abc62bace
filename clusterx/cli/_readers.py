"""A sheet from each kind of file."""

import datetime
import io
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from clusterx._base.cells import as_cells
from clusterx._base.extras import require
from clusterx._base.summaries import listed
from clusterx.cli._delimited import read_delimited
from clusterx.cli._header import HEAD_ROWS, Row, checked_start, sheet_of, text_columns, title_notes
from clusterx.cli._request import Reading
from clusterx.cli._sheet import Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheet(path: str, reading: Reading) -> Sheet:
    """Binary formats are known by their first bytes, so that they can come through a pipe."""
    if path == "-":
        data = sys.stdin.buffer.read()
    else:
        with open(path, "rb") as file:
            data = file.read()
    if data.startswith(b"\x1f\x8b"):
        data = pa.input_stream(pa.py_buffer(data), compression="gzip").read()
    if data.startswith(_WORKBOOKS):
        return _read_workbook(data, reading)
    if data.startswith(b"\x93NUMPY"):
        cells = as_cells(np.load(io.BytesIO(data), allow_pickle=False), "the array")
        if cells.dtype.kind not in "biuf":
            raise ValueError(f"it holds {cells.dtype}, not numbers")
        dtype = (
            np.float32 if cells.dtype.char == "f" else int if cells.dtype.kind in "bi" else float
        )
        columns = [*map(pa.array, cells.T.astype(dtype, order="C"))]
        return Sheet([f"x{j}" for j in range(len(columns))], columns, _row)
    if data.startswith(b"PAR1") and b"\0" in data:
        table = (
            require("pyarrow.parquet", "cli", "Parquet").ParquetFile(pa.BufferReader(data)).read()
        )
        if not (table.num_rows and table.num_columns):
            raise ValueError("it is empty")
        return Sheet(table.column_names, table.columns, _row)
    return read_delimited(data, reading)


def _row(row: int) -> str:
    return f"row {row + 1}"


def _read_workbook(data: bytes, reading: Reading) -> Sheet:
    calamine = require("python_calamine", "cli", "Reading a workbook")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if reading.sheet is not None and reading.sheet not in book.sheet_names:
            raise ValueError(
                f"there is no sheet {reading.sheet!r}, only {listed(book.sheet_names)}"
            )
        shown = [
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = map(book.get_sheet_by_name, [reading.sheet] if reading.sheet else shown)
        found = next((sheet for sheet in sheets if sheet.height), None)
        values = [] if found is None else found.to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise ValueError(f"it is no workbook that can be read: {error}") from None
    rows = [
        Row(line, [*map(_as_text, cells)])
        for line, cells in enumerate(values, 1)
        if line > reading.skip_lines
    ]
    rows = [row for row in rows if "".join(row.cells).strip()]
    start = checked_start(rows[:HEAD_ROWS], reading)
    body, notes = rows[start.first :], title_notes(rows, start)
    columns = []
    for texts, cells in zip(
        text_columns(body, start),
        zip(*(values[row.line - 1] for row in body), strict=True),
        strict=True,
    ):
        is_numeric = any(texts) and all(type(cell) in (int, float) or cell == "" for cell in cells)
        columns.append(_numbers(cells) if is_numeric else pa.array(texts, pa.large_string()))
    if found is not None and len(shown) > 1 and reading.sheet is None:
        notes.append(f"this is sheet {found.name!r} of {len(shown)}, and --sheet picks another")
    return sheet_of(start, columns, lambda row: f"row {body[row].line}", None, notes)


def _numbers(cells: tuple[Any, ...]) -> Any:
    """Whole ones as such, or a long one would be written with an exponent."""
    numbers = pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    try:
        return numbers.cast(pa.int64())
    except ValueError:
        return numbers


def _as_text(cell: Any) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
