"""Delimited text. Arrow reads a regular body quickly, and the csv module reads any other."""

import codecs
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clusterx.cli._header import (
    HEAD_ROWS,
    Row,
    checked_start,
    commonest,
    sheet_of,
    text_columns,
    title_notes,
)
from clusterx.cli._notation import is_number
from clusterx.cli._request import Reading
from clusterx.cli._sheet import Sheet

_SEPARATORS = "\t;|, "  # in the order that breaks a tie
_NO_SEPARATOR = "\x1f"
_END = "\0"  # which no text holds
_HEAD_LENGTH = 1 << 16
_LEAST_HEAD_LINES = 20
_LONGEST_CELL = 2**31 - 1
_DECLARED = re.compile(r'"?sep=(.)"?[,;]*\r?\n')  # Excel's
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")


def read_delimited(data: bytes, reading: Reading) -> Sheet:
    text = _decoded(data, reading.encoding)
    csv.field_size_limit(_LONGEST_CELL)
    declared = _DECLARED.match(text)
    n_skipped = max(reading.skip_lines, int(bool(declared)))
    top = _after_lines(text, n_skipped)
    head_end = max(
        _after_lines(text, n_skipped + _LEAST_HEAD_LINES),
        text.find("\n", top + _HEAD_LENGTH) + 1 or len(text),
    )
    head = text[top:head_end]
    separator = reading.separator or (declared[1] if declared else _separator_of(head))
    has_quotes = '"' in text
    skips_spaces = separator == " " or (
        has_quotes and bool(re.search(f'{re.escape(separator)} +"', text))
    )

    def rows() -> Iterator[Row]:
        return _rows(text[top:], separator, skips_spaces, n_skipped)

    try:
        first_rows = [*itertools.islice(_rows(head, separator, skips_spaces, n_skipped), HEAD_ROWS)]
    except ValueError:  # the head may end within quotes
        first_rows = []
    first_rows = first_rows if len(first_rows) > 1 else [*itertools.islice(rows(), HEAD_ROWS)]
    start = checked_start(first_rows, reading)
    columns = None
    if not skips_spaces:
        above = text[: _after_lines(text, first_rows[start.first].line - 1)].encode()
        encoded = (
            data.removeprefix(codecs.BOM_UTF8) if reading.encoding == "utf-8" else text.encode()
        )
        if has_quotes and not encoded.endswith(b"\n"):
            encoded += b"\n"  # an open quote then holds a line end, and is noticed
        columns = _regular_columns(
            pa.py_buffer(encoded)[len(above) :], separator, start.width, has_quotes
        )
    if columns is None or len(start.header or ()) > start.width:
        columns = text_columns([*itertools.islice(rows(), start.first, None)], start)
        columns = [pa.array(cells, pa.large_string()) for cells in columns]

    def place(row: int) -> str:
        return f"line {next(itertools.islice(rows(), start.first + row, None)).line}"

    return sheet_of(start, columns, place, separator, title_notes(first_rows, start))


def _decoded(data: bytes, encoding: str) -> str:
    advice = "name its encoding with --encoding, such as cp1252 or utf-16"
    try:
        text = data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding} text: {advice}") from None
    if _END in text:
        raise ValueError(
            f"it is not {encoding} text, as it holds zero bytes: if it is a table, {advice}"
        )
    return text


def _after_lines(text: str, count: int) -> int:
    return max((line.end() for line in itertools.islice(_LINE.finditer(text), count)), default=0)


def _separator_of(head: str) -> str:
    """The one that gives the most rows of one width, and the most numbers in them."""

    lines = [*itertools.islice(io.StringIO(head, newline=""), HEAD_ROWS)]

    def score(separator: str) -> float:
        """Also line by line, in case a stray quote swallows the rest."""
        read = functools.partial(csv.reader, delimiter=separator, skipinitialspace=True)
        apart = (row for line in lines for row in read([line]))
        return max(score_of(separator, read(lines)), score_of(separator, apart))

    def score_of(separator: str, reader: Iterator[list[str]]) -> float:
        rows = [
            row[: len(row) - (separator == " " and not row[-1])]
            for row in reader
            if "".join(row).strip()
        ]
        width = commonest([len(row) for row in rows[len(rows) // 2 :]] or [0])
        cells = [row for row in rows if len(row) == width]
        numbers = [is_number(cell) for row in cells[1:] or cells for cell in row[:100]]
        share = sum(numbers) / max(len(numbers), 1)
        if separator == _NO_SEPARATOR:
            return 2 * len(cells) * share + 0.5 * (not share)
        return (width > 1) * len(cells) * (share + (0.4 if separator == " " else 1))

    return max(_SEPARATORS + _NO_SEPARATOR, key=score)


def _rows(text: str, separator: str, skips_spaces: bool, n_skipped: int) -> Iterator[Row]:
    """Those that are not empty. A stray quote would swallow the lines after it, and is an error."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in itertools.chain(io.StringIO(text, newline=""), [_END]):
            taken.append(line.strip(" \r\n") + "\n" if separator == " " else line)
            yield taken[-1]

    line = n_skipped + 1
    for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=skips_spaces):
        if len(taken) > 1:
            try:
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error:
                raise ValueError(f"line {line} opens a quote that is not closed") from None
        if "".join(cells).strip(f" \t\N{NO-BREAK SPACE}{_END}"):
            yield Row(line, cells)
        line += len(taken)
        taken.clear()


def _regular_columns(
    body: pa.Buffer, separator: str, width: int, has_quotes: bool
) -> list[pa.Array] | None:
    """None unless each line is one row of the same width, and none is blank but empty lines."""
    names = [*map(str, range(width))]
    try:
        columns: list[pa.Array] = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, 4096 * width)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ).columns
    except ValueError:
        return None
    if has_quotes and any(
        pc.any(pc.match_substring_regex(each, "[\r\n]")).as_py() for each in columns
    ):
        return None
    is_blank = None
    for column in columns:
        is_empty = pc.equal(pc.binary_length(pc.utf8_trim(column, " \t\N{NO-BREAK SPACE}")), 0)
        is_blank = is_empty if is_blank is None else pc.and_(is_blank, is_empty)
        if not pc.any(is_blank).as_py():
            return columns
    return [column.filter(pc.invert(is_blank)) for column in columns]
