"""The input's rows with their labels, in each kind of file."""

import contextlib
import csv
import io
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clusterx._base.extras import require
from clusterx._base.files import replacing
from clusterx._base.summaries import counted
from clusterx.cli._notation import ANY_NUMBER
from clusterx.cli._numbers import Numbers, as_text, matches
from clusterx.cli._sheet import Sheet, is_text, unused

_FORMULA = r"^\s*(?:=|[-+@].*\S)|^[\t\r]\S"
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_576, 16_384, 32_767


def write_sheet(
    path: str, sheet: Sheet, labels: Any, numbers: dict[int, Numbers], keeps_formulas: bool
) -> list[str]:
    """Returns notes. `labels` is an Arrow array, with nulls for the rows that were left out."""
    name, suffix = (
        unused("cluster", {name.lower() for name in sheet.names}),
        os.path.splitext(path)[1].lower(),
    )
    notes = [f"there already is a column 'cluster', so the new one is {name!r}"] * (
        name != "cluster"
    )
    header, columns = [*sheet.header, name], [*sheet.columns, labels]
    if suffix not in (".xlsx", ".parquet", ".npy"):
        plain = {place for place, own in numbers.items() if own.is_gap is None}
        header, columns, n_guarded = (
            (header, columns, 0) if keeps_formulas else _guarded(header, columns, plain)
        )
        if n_guarded:
            notes.append(
                f"{counted(n_guarded, 'cell')} that a spreadsheet would run as a formula got a "
                "leading apostrophe, which --keep-formulas turns off"
            )
    if path == "-":
        _write_text(sys.stdout.buffer, header, columns, ",")
        return notes
    with replacing(path) as file:
        if suffix == ".xlsx":
            _write_workbook(file, header, columns)
        elif suffix == ".parquet":
            typed = [
                pa.array(numbers[j].values, from_pandas=True)
                if j in numbers and is_text(column) and _loses_nothing(numbers[j])
                else column
                for j, column in enumerate(columns)
            ]
            require("pyarrow.parquet", "cli", "Parquet").write_table(
                pa.table(typed, [*sheet.names, name]), file
            )
        elif suffix == ".npy":
            if not pa.types.is_integer(labels.type):
                raise ValueError("a .npy file cannot hold these classes: write a CSV file")
            np.save(file, labels.fill_null(-1).to_numpy())
        else:
            _write_text(file, header, columns, "\t" if suffix == ".tsv" else ",")
    return notes


def _loses_nothing(numbers: Numbers) -> bool:
    return numbers.is_gap is None or bool((numbers.is_gap == np.isnan(numbers.values)).all())


def _is_number_type(column: Any) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def _guarded(
    header: list[str], columns: list[Any], plain: set[int]
) -> tuple[list[str], list[Any], int]:
    """With an apostrophe before each formula, and how many there were."""
    guarded, count = [], 0
    for place, column in enumerate([*columns, pa.array(header)]):
        if place not in plain and not _is_number_type(column):
            column = as_text(column)
            is_formula = pc.match_substring_regex(column, f"(?s){_FORMULA}")
            if pc.any(is_formula).as_py():
                is_formula = pc.and_not(
                    is_formula, matches(pc.utf8_trim_whitespace(column), ANY_NUMBER)
                )
                count += pc.sum(is_formula).as_py()
                column = pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        guarded.append(column)
    return guarded[-1].to_pylist(), guarded[:-1], count


def _write_text(file: BinaryIO, header: list[str], columns: list[Any], separator: str) -> None:
    """Arrow quotes all text or none, so a batch of rows gets quotes only if one cell needs them."""
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(header)
    file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    table = pa.table(
        [column if _is_number_type(column) else as_text(column) for column in columns], header
    )

    def lines(batch: Any) -> Any:
        for style in ("none", "needed"):
            stream = pa.BufferOutputStream()
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style=style
            )
            with contextlib.suppress(*[pa.ArrowInvalid] * (style == "none")):
                pyarrow.csv.write_csv(batch, stream, options)
                break
        return stream.getvalue()

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        file.writelines(pool.map(lines, table.to_batches(1 << 15)))


def _write_workbook(file: BinaryIO, header: list[str], columns: list[Any]) -> None:
    if len(columns[0]) >= _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
        raise ValueError(
            f"a sheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns: write a CSV file"
        )
    cells = [
        (column if _is_number_type(column) else as_text(column)).to_pylist() for column in columns
    ]
    with require("xlsxwriter", "cli", "Writing a workbook").Workbook(file) as book:
        sheet = book.add_worksheet()
        for row, values in enumerate([header, *zip(*cells, strict=True)]):
            for column, value in enumerate(values):
                if (
                    isinstance(value, int | float)
                    and math.isfinite(value)
                    and float(f"{value:.16g}") == value
                ):
                    sheet.write_number(row, column, value)
                elif value not in (None, "") and sheet.write_string(row, column, str(value)):
                    raise ValueError(
                        f"a sheet's cell holds {_EXCEL_TEXT:,} characters, and one in row "
                        f"{row + 1} has more: write a CSV file"
                    )
