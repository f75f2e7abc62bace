"""Where a table starts among a file's first rows, and whether it has a header."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from clusterx.cli._notation import is_number, is_word
from clusterx.cli._request import Reading
from clusterx.cli._sheet import Sheet, is_text

HEAD_ROWS = 200
_LONGEST_TITLE = 50  # rows
_YEARS = range(1800, 2200)
_ROWS_TO_TELL = 5


class Row(NamedTuple):
    line: int  # its first, from 1
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Start(NamedTuple):
    header: list[str] | None
    n_title_rows: int
    width: int

    @property
    def first(self) -> int:
        return self.n_title_rows + (self.header is not None)


def commonest(counts: Sequence[int]) -> int:
    """The largest of any that tie."""
    return max(collections.Counter(counts).items(), key=lambda pair: pair[::-1])[0]


def _find_start(rows: list[Row], has_header: bool | None) -> Start:
    """Among rows that are not empty."""
    body = rows[min(len(rows) // 2, _LONGEST_TITLE) :]
    width, n_filled = (
        commonest([len(row.cells) for row in body]),
        commonest([row.n_filled for row in body]),
    )
    by_column = list(itertools.zip_longest(*(row.cells for row in body), fillvalue=""))[:width]
    numeric = [
        j
        for j, cells in enumerate(by_column)
        if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]

    def cells_of(row: Row) -> list[str]:
        """In the numeric columns. R writes no title for its row names."""
        cells = [""] * (len(row.cells) == width - 1) + row.cells + [""] * width
        return [cells[j].strip() for j in numeric]

    def is_header(row: Row) -> bool:
        return not numeric or _names_columns(
            cells_of(row), [cells_of(other) for other in body if other is not row]
        )

    first = next(place for place, row in enumerate(rows) if row.n_filled >= n_filled)
    if n_filled == 1:  # nothing but the numbers tells a title from the table
        first = max(
            next((i for i, row in enumerate(rows) if any(map(is_number, row.cells))), 0) - 1, 0
        )
    for place in range(first + 1, len(rows) // 2):  # a wide title, set apart by an empty line
        if not (
            numeric and all(map(is_word, cells_of(rows[place]))) and is_header(rows[place - 1])
        ):
            break
        first = place if rows[place].line > rows[place - 1].line + 1 else first
    if not is_header(rows[first]):
        while (
            first
            and len(rows[first - 1].cells) == width
            and not is_header(rows[first - 1])
            and any(map(is_number, cells_of(rows[first - 1])))
        ):
            first -= 1  # rows with gaps
        above = rows[first - 1]
        is_unnamed = not above.cells[0].strip() or len(above.cells) == width - 1
        if (
            first
            and has_header is not False
            and is_header(above)
            and (2 * above.n_filled > n_filled or (is_unnamed and above.n_filled + 1 == n_filled))
        ):
            first -= 1
    if not (is_header(rows[first]) if has_header is None else has_header):
        return Start(None, first, width)
    header = rows[first].cells
    is_short = len(header) == width - 1 and any(cell.strip() for cell in by_column[-1])
    return Start([""] * is_short + header, first, width)


def _names_columns(cells: list[str], others: list[list[str]]) -> bool:
    """Whether these cells, which stand above numbers, are names. Years and counts can be."""
    n_words, numbers = sum(map(is_word, cells)), list(filter(is_number, cells))
    if n_words > len(numbers):
        return True
    if len(numbers) < 2 or not all(map(str.isdecimal, numbers)) or len(others) < _ROWS_TO_TELL:
        return False
    values = list(map(int, numbers))
    own = [[other[j] for j, cell in enumerate(cells) if is_number(cell)] for other in others]
    whole_rows = [list(map(int, row)) for row in own if all(map(str.isdecimal, row))]
    if values == sorted(set(values)) and values[0] in _YEARS and values[-1] in _YEARS:
        return not any(all(value in _YEARS for value in row) for row in whole_rows)
    # pandas numbers unnamed columns from 0, and writes whole floats with a point.
    is_count = values == list(range(len(values)))
    return is_count and not any(cell.lstrip("-").isdecimal() for row in own for cell in row)


def title_notes(rows: list[Row], start: Start) -> list[str]:
    titles = rows[: start.n_title_rows]
    notes = [f"the table starts on line {rows[len(titles)].line}, under a title"] * bool(titles)
    return notes + ["there is no header, so the columns are x0, x1 and so on"] * (
        start.header is None
    )


def checked_start(rows: list[Row], reading: Reading) -> Start:
    if not rows:
        raise ValueError("it is empty")
    start = _find_start(rows, reading.header)
    if start.first == len(rows):
        raise ValueError("it has a header, and no rows")
    return start


def text_columns(rows: list[Row], start: Start) -> list[tuple[str, ...]]:
    width = max(start.width, len(start.header or ()))
    for line, cells in rows:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise ValueError(
                    f"line {line} has {len(cells)} cells, but the table has {width} columns"
                )
            cells[:] = (cells + [""] * width)[:width]
    return [*zip(*(row.cells for row in rows), strict=True)]


def sheet_of(
    start: Start,
    columns: list[pa.Array],
    place: Callable[[int], str],
    separator: str | None,
    notes: list[str],
) -> Sheet:
    """Without the columns that have neither a name nor a cell."""
    header = (start.header or []) + [""] * len(columns)
    kept = [
        (title, column)
        for title, column in zip(header, columns, strict=False)
        if title.strip()
        or not is_text(column)
        or pc.max(pc.binary_length(pc.utf8_trim_whitespace(column))).as_py()
    ]
    titles = [f"x{j}" if start.header is None else title for j, (title, _) in enumerate(kept)]
    return Sheet(titles, [column for _, column in kept], place, separator, notes)
