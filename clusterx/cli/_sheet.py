"""A table as it was read, before any cell is taken for a number."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from clusterx._base.summaries import listed


@dataclasses.dataclass
class Sheet:
    header: list[str]  # as written
    columns: list[Any]  # chunked Arrow arrays, of text or of the file's own types
    place: Callable[[int], str]  # of a row, in the file's terms
    separator: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.columns = [
            pa.chunked_array([column]) if isinstance(column, pa.Array) else column
            for column in self.columns
        ]

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    @functools.cached_property
    def names(self) -> list[str]:
        """Trimmed and distinct."""
        names: dict[str, None] = {}
        for place, title in enumerate(self.header):
            names[unused(" ".join(title.split()) or f"x{place}", names)] = None
        return list(names)

    def find(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"there is no column {name!r}, only {listed(self.names)}")
        return self.names.index(name)

    def find_all(self, lists: Sequence[str]) -> list[int]:
        """From lists of names with commas between them."""
        parts = (
            part for text in lists for part in ([text] if text in self.names else text.split(","))
        )
        return list(dict.fromkeys(self.find(part.strip()) for part in parts))


def is_text(column: Any) -> bool:
    return str(column.type) in ("string", "large_string")


def unused(name: str, taken: Any) -> str:
    candidate, number = name, 1
    while candidate in taken:
        candidate = f"{name}_{(number := number + 1)}"
    return candidate
