"""From a column's cells to numbers."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clusterx._base.types import Array
from clusterx.cli import _notation
from clusterx.cli._sheet import Sheet, is_text

_SAMPLED = 500
_TRUE, _FALSE = ("true", "yes", "y", "t"), ("false", "no", "n", "f")


class Numbers(NamedTuple):
    values: Array  # NaN where a cell is no finite number
    is_gap: Array | None  # None if every cell is a number

    @property
    def is_numeric(self) -> bool:
        """Whether at least half of the cells that are filled are numbers."""
        if self.is_gap is None:
            return True
        return bool(0 < 2 * np.isfinite(self.values).sum() >= (~self.is_gap).sum())


def trimmed(column: Any) -> Any:
    """As text, whatever its type."""
    return pc.utf8_trim_whitespace(as_text(column)).fill_null("")


def as_text(column: Any) -> Any:
    if is_text(column):
        return column
    try:
        return column.cast(pa.large_string())
    except ValueError, NotImplementedError:  # nested or binary cells
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.large_string())


def as_mask(flags: Any) -> Array:
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)


def gaps(texts: Any) -> Array:
    return as_mask(pc.is_in(pc.ascii_lower(texts), pa.array(_notation.MISSING, texts.type)))


def matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def sample_of(column: Any) -> Any:
    """Trimmed cells from all along it."""
    if len(column) > _SAMPLED:
        step, length = len(column) // 5, _SAMPLED // 5
        parts = [column.slice(start * step, length) for start in range(5)]
        column = pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    return trimmed(column)


def _votes(texts: Any) -> tuple[int, int, Any]:
    """The cells that need a decimal point, those that need a comma, and those like 1.234."""
    point, comma = (matches(texts, _notation.number_pattern(mark)) for mark in ".,")
    is_open = pc.and_(pc.and_(point, comma), pc.match_substring_regex(texts, "[.,]"))
    return (
        pc.sum(pc.and_not(point, comma)).as_py(),
        pc.sum(pc.and_not(comma, point)).as_py(),
        is_open,
    )


def decimal_marks(sheet: Sheet, places: list[int], given: str | None) -> dict[int, str]:
    """Each column's own cells decide, or else those of the others. Ambiguity is an error."""
    marks, undecided = {}, {}
    for place in places:
        column = sheet.columns[place]
        if given or not is_text(column):
            continue
        n_points, n_commas, is_open = _votes(sample := sample_of(column))
        if (
            n_points == n_commas == 0
            and len(sample) < len(column)
            and _may_hold_fractions(column, sample)
        ):
            n_points, n_commas, is_open = _votes(trimmed(column))
        if n_points or n_commas:
            marks[place] = "." if n_points >= n_commas else ","
        elif pc.any(is_open).as_py():
            undecided[place] = int(as_mask(is_open).argmax())
    seen = set(marks.values())
    for place, row in undecided.items():
        cell = sheet.columns[place][row].as_py().strip()
        if len(seen) == 1 and not (sheet.separator == "," and "." in cell):
            marks[place] = next(iter(seen))
        elif "," in cell or sheet.separator == ";":
            raise ValueError(
                f"{sheet.place(row)}, column {sheet.names[place]!r}: {cell!r} could be a fraction "
                'or thousands. Say which mark is the decimal one, with --decimal "," or "."'
            )
    return {place: marks.get(place, given or ".") for place in places}


def _may_hold_fractions(column: Any, sample: Any) -> bool:
    return not _is_words(sample) and any(
        pc.any(pc.match_substring(column, mark)).as_py() for mark in ".,"
    )


def _is_words(sample: Any) -> bool:
    has_number = pc.any(matches(sample, _notation.ANY_NUMBER)).as_py()
    return not has_number and bool(gaps(sample).mean() < 0.5)


def numbers_of(column: Any, decimal: str, takes_truth: bool) -> Numbers:
    """With `takes_truth`, a column of yes and no is one of 1 and 0."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        values = column.cast(kind if kind == pa.float32() else pa.float64(), safe=False).to_numpy(
            zero_copy_only=False
        )
        is_finite = np.isfinite(values)
        return (
            Numbers(values, None)
            if is_finite.all()
            else Numbers(np.where(is_finite, values, np.nan), np.isnan(values))
        )
    is_words = _is_words(sample_of(column))
    if is_text(column) and not is_words and (plain := _plain_numbers(column, decimal)) is not None:
        return Numbers(plain, None)
    texts, values = trimmed(column), np.full(len(column), np.nan)
    is_gap = gaps(texts)
    if not is_words:
        values = _written_numbers(texts, decimal)
    elif takes_truth:
        for value, words in enumerate((_FALSE, _TRUE)):
            values[as_mask(pc.is_in(pc.ascii_lower(texts), pa.array(words, texts.type)))] = value
    return Numbers(values, is_gap)


def _plain_numbers(column: Any, decimal: str) -> Array | None:
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        values: Array = column.cast(pa.float64()).to_numpy()
    except ValueError:
        try:
            values = pc.utf8_trim_whitespace(column).cast(pa.float64()).to_numpy()
        except ValueError:
            return None
    return values if np.isfinite(values).all() else None


def _written_numbers(texts: Any, decimal: str) -> Array:
    """With thousands, per cent signs, brackets or a trailing sign for a minus, and one currency."""
    used = (
        sign for sign in _notation.CURRENCIES if pc.any(pc.match_substring(texts, sign)).as_py()
    )
    currency = next(used, "$")
    texts = pc.if_else(matches(texts, _notation.number_pattern(decimal, currency)), texts, None)
    texts = pc.replace_substring_regex(
        texts, f"[{_notation.grouping_marks(decimal)}{currency})]", ""
    )
    texts = pc.replace_substring_regex(texts, "^(.*)-$", r"-\1")
    for old, new in ((",", "."), (_notation.MINUS, "-"), ("(", "-"), ("%", "e-2")):
        texts = pc.replace_substring(texts, old, new)
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)
