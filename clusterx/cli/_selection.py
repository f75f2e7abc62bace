"""Which of a sheet's columns and rows are clustered."""

import dataclasses
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clusterx._base.cells import NamedCells
from clusterx._base.summaries import counted, listed
from clusterx._base.types import Array
from clusterx.cli._numbers import (
    Numbers,
    as_mask,
    decimal_marks,
    gaps,
    matches,
    numbers_of,
    sample_of,
    trimmed,
)
from clusterx.cli._sheet import Sheet, is_text

_IDENTIFIER = re.compile(
    r"(?i:|#|no\.?|nr\.?|row|index|unnamed: \d+|__index_level_\d+__|(.*[ _.-])?id)|.*[a-z]I[dD]"
)
_LABELS = re.compile(r"cluster(_\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\b", re.IGNORECASE)
_LEAST_COUNTED = 6  # rows, for a column without such a name to be taken for their numbers


class Wanted(NamedTuple):
    columns: Sequence[int] = ()  # by default, all that suit
    excluded: dict[int, str] | None = None  # with the reasons
    metric: str | None = None
    takes_gaps: bool = False
    texts: Sequence[int] | None = None  # for Gower, if a fit has decided them
    weights: int | None = None
    drops_bad_rows: bool = False


@dataclasses.dataclass
class Selection:
    names: list[str]
    table: Any  # an Arrow table for Gower, and otherwise an array, by row
    rows: Array  # of the sheet
    weights: Array | None
    left_out: dict[str, str]
    numbers: dict[int, Numbers]  # of the numeric columns, by place
    notes: list[str]

    def rows_of(self, picked: Array | None = None) -> Any:
        """As a method takes them."""
        if isinstance(self.table, np.ndarray):
            return NamedCells(
                self.table if picked is None else self.table[picked], tuple(self.names)
            )
        return self.table if picked is None else self.table.take(picked)


def select(sheet: Sheet, wanted: Wanted, decimal: str | None) -> Selection:
    reasons = dict(wanted.excluded or {})
    places = [j for j in wanted.columns or range(len(sheet.names)) if j not in reasons]
    read = places + ([] if wanted.weights is None else [wanted.weights])
    marks = decimal_marks(sheet, [j for j in read if j not in (wanted.texts or ())], decimal)
    takes_truth = bool(wanted.columns) or wanted.metric in ("jaccard", "hamming")
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parsed = dict(
            zip(
                marks,
                pool.map(lambda j: numbers_of(sheet.columns[j], marks[j], takes_truth), marks),
                strict=True,
            )
        )
    is_gower = wanted.metric == "gower"
    texts = set(
        wanted.texts
        if wanted.texts is not None
        else [
            j
            for j in places
            if is_gower and (not parsed[j].is_numeric or _is_code(sheet.columns[j]))
        ]
    )
    if wanted.columns:
        reasons |= {
            j: "not asked for"
            for j in range(len(sheet.names))
            if j not in reasons and j not in places
        }
    else:
        reasons |= _unsuited(sheet, places, parsed, wanted.metric)
    used = [j for j in places if j not in reasons]
    left_out = {sheet.names[j]: reasons[j] for j in sorted(reasons)}
    if not used:
        found = listed([f"{name} ({reason})" for name, reason in left_out.items()])
        raise ValueError(f"there is no column of numbers, only {found}. --metric gower uses text")
    numbers = {j: parsed[j] for j in read if j not in texts and (j in used or j == wanted.weights)}
    rows, notes = _good_rows(sheet, numbers, wanted)
    kept = slice(None) if len(rows) == sheet.n_rows else rows
    names = [sheet.names[j] for j in used]
    if is_gower:
        columns = [
            _categories(sheet.columns[j]).take(rows) if j in texts else numbers[j].values[kept]
            for j in used
        ]
        table = pa.table(columns, names)
    else:
        table = np.array([numbers[j].values[kept] for j in used]).T
    weights = None if wanted.weights is None else numbers[wanted.weights].values[kept]
    return Selection(names, table, rows, weights, left_out, numbers, notes)


def _categories(column: Any) -> Any:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column
    texts = trimmed(column)
    return pc.if_else(pc.is_in(texts, pa.array(["", "NA"], texts.type)), None, texts)


def _unsuited(
    sheet: Sheet, places: list[int], parsed: dict[int, Numbers], metric: str | None
) -> dict[int, str]:
    reasons = {}
    for place in places:
        numbers = parsed[place]
        if numbers.is_gap is not None and numbers.is_gap.all():
            reasons[place] = "empty"
        elif _LABELS.fullmatch(sheet.names[place].lower()):
            reasons[place] = "earlier labels"
        elif not numbers.is_numeric and metric != "gower":
            reasons[place] = "text"
        elif not numbers.is_numeric and _IDENTIFIER.fullmatch(sheet.header[place].strip()):
            reasons[place] = "identifiers"
    numeric = [j for j in places if j not in reasons and parsed[j].is_numeric]
    if metric == "precomputed":
        return reasons | dict.fromkeys(
            numeric[:1] * (len(numeric) == sheet.n_rows + 1), "row names"
        )
    for place in numeric:
        if _is_code(sheet.columns[place]) and metric != "gower":
            reasons[place] = "codes with leading zeros"
    counting = {j: why for j in numeric if (why := _counts_rows(sheet.header[j], parsed[j].values))}
    others = set(places) - reasons.keys() - counting.keys()
    return reasons | {
        j: why
        for j, why in counting.items()
        if others or _IDENTIFIER.fullmatch(sheet.header[j].strip())
    }


def _is_code(column: Any) -> bool:
    if not is_text(column):
        return False
    sample = sample_of(column)
    return bool(
        pc.any(matches(sample, "0[0-9]+")).as_py()
        and (as_mask(matches(sample, "[0-9]+")) | gaps(sample)).mean() > 0.9
    )


def _counts_rows(title: str, values: Array) -> str | None:
    if (values[:100] % 1 > 0).any() or (values % 1 > 0).any():
        return None
    steps = (values - np.arange(len(values)))[np.isfinite(values)]
    is_named = _IDENTIFIER.fullmatch(title.strip())
    if np.ptp(steps) == 0 and (is_named or len(steps) >= _LEAST_COUNTED):
        return "row numbers"
    # "no" and "index" also name measurements, which repeat.
    is_distinct = is_named and len(np.unique(values[np.isfinite(values)])) == len(steps)
    return (
        "identifiers"
        if is_distinct or (is_named and title.strip().lower().endswith("id"))
        else None
    )


def _good_rows(
    sheet: Sheet, numbers: dict[int, Numbers], wanted: Wanted
) -> tuple[Array, list[str]]:
    n, notes = sheet.n_rows, []
    if _ends_with_totals(sheet, numbers):
        n -= 1
        notes.append("the last row holds totals, and has no cluster")
    is_bad, first = np.zeros(n, bool), (n, 0)
    for place, (values, is_gap) in numbers.items():
        if is_gap is not None:
            own = np.isnan(values[:n]) & ~(
                is_gap[:n] & (wanted.takes_gaps and place != wanted.weights)
            )
            is_bad |= own
            first = min(first, (int(own.argmax()), place)) if own.any() else first
    if n_bad := int(is_bad.sum()):
        row, place = first
        cell = trimmed(sheet.columns[place].slice(row, 1))[0].as_py()
        fault = f"{cell!r:.60} is not a number" if cell else "the cell is empty"
        fault = f"{sheet.place(row)}, column {sheet.names[place]!r}: {fault}"
        if n_bad == n:
            raise ValueError(f"{fault}, and no row is whole. --exclude leaves out a column")
        if not wanted.drops_bad_rows:
            raise ValueError(f"{fault}. --drop-bad-rows leaves out such rows ({n_bad:,} here)")
        notes.append(f"left out {counted(n_bad, 'bad row')}, the first on {fault}")
    return np.flatnonzero(~is_bad), notes


def _ends_with_totals(sheet: Sheet, numbers: dict[int, Numbers]) -> bool:
    """The last row says so, and one of its cells is the sum of its column."""
    cells = (column[-1].as_py() for column in sheet.columns if is_text(column))
    return (
        sheet.n_rows > 3
        and any(_TOTAL.match((cell or "").strip()) for cell in cells)
        and any(
            abs(np.nansum(values[:-1]) - values[-1]) < 0.01 * abs(values[-1])
            for values, _ in numbers.values()
        )
    )
