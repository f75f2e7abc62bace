"""Summaries of results, as text and as HTML."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from clusterx._base.types import Array

MAX_ROWS_SHOWN = 20
_MAX_COLUMNS_SHOWN = 8


class TextTable(NamedTuple):
    """Right-aligned columns under their titles, and perhaps a last one of words."""

    columns: Sequence[tuple[str, Sequence[str]]]
    words: tuple[str, Sequence[str]] | None = None

    def __str__(self) -> str:
        padded = [
            [text.rjust(max(map(len, (title, *cells)))) for text in (title, *cells)]
            for title, cells in self.columns
        ]
        padded += [[self.words[0], *self.words[1]]] if self.words else []
        return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

    def html(self) -> str:
        from html import escape

        sides = [("right", column) for column in self.columns]
        sides += [("left", self.words)] if self.words else []
        tagged = [
            [
                f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>'
                for tag, text in (("th", title), *(("td", cell) for cell in cells))
            ]
            for side, (title, cells) in sides
        ]
        head, *body = (f"<tr>{''.join(row)}</tr>" for row in zip(*tagged, strict=True))
        return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"


class Summary(str):
    """Text that shows as itself at the prompt, and with real tables in a notebook."""

    parts: tuple[str | TextTable, ...] = ()

    @classmethod
    def of(cls, *parts: str | TextTable) -> Self:
        summary = cls("\n".join(map(str, parts)))
        summary.parts = parts
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from html import escape

        return "\n".join(
            part.html() if isinstance(part, TextTable) else f"<div>{escape(part)}</div>"
            for part in self.parts
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_ROWS_SHOWN:,} more" * (len(names) > MAX_ROWS_SHOWN)
    return ", ".join(names[:MAX_ROWS_SHOWN]) + more


def noted(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}." for note in notes]


def cluster_table(
    classes: Array,
    sizes: Array,
    numbers: dict[str, Array],
    words: tuple[str, Callable[[int], str]] | None = None,
) -> list[str | TextTable]:
    """The first clusters: each one's label, size, some numbers, and perhaps words."""
    shown = slice(MAX_ROWS_SHOWN)
    columns = [
        ("cluster", [*map(str, classes[shown])]),
        ("size", [f"{size:,}" for size in sizes[shown]]),
        *((title, format_numbers(values[shown])) for title, values in numbers.items()),
    ]
    texts = words and (words[0], [*map(words[1], range(len(classes[shown])))])
    return [TextTable(columns, texts), *clusters_not_shown(len(classes))]


def clusters_not_shown(k: int) -> list[str]:
    return [f"... and {k - MAX_ROWS_SHOWN:,} more clusters"] * (k > MAX_ROWS_SHOWN)


def column_names(names: Sequence[Any] | None, width: int) -> list[str]:
    return [*map(str, names[:width])] if names else [f"x{index}" for index in range(width)]


def center_columns(centers: Array, names: Sequence[Any] | None) -> list[tuple[str, list[str]]]:
    """The first few columns of some centres, for a summary's table."""
    shown = centers[:, :_MAX_COLUMNS_SHOWN].T
    return [*zip(column_names(names, len(shown)), map(format_numbers, shown), strict=True)]


def columns_shown(centers: Array) -> str:
    return f" (first {_MAX_COLUMNS_SHOWN} columns)" if centers.shape[1] > _MAX_COLUMNS_SHOWN else ""


def format_numbers(values: Array) -> list[str]:
    """With the digits to tell them apart, also far from the origin."""
    finite = values[np.isfinite(values)].tolist() or [0]
    largest = max(map(abs, finite))
    spread = max(finite) - min(finite) or largest
    if not 1e-4 < spread < 1e9:
        return [f"{value:.6g}" for value in values]
    decimals = max(0, 3 - int(np.floor(np.log10(spread))))
    return [f"{value:.{decimals}f}" for value in values]
