"""What the user asked for, apart from the method's own options."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

# What bad input, a full disk or a missing extra can raise. Arrow's errors are among these.
FAILURES = (ValueError, TypeError, MemoryError, OSError, EOFError, ImportError, RuntimeError)


class Reading(NamedTuple):
    """How to read a file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int = 0
    sheet: str | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        return cls(*map(options.pop, cls._fields))


@dataclasses.dataclass
class Request:
    command: str
    reading: Reading
    files: Sequence[str]
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    by: str | None = None
    weights: str | None = None
    names: str | None = None
    drop_bad_rows: bool = False
    standardize: str | None = None
    metric: str | None = None
    skip_missing: bool = False
    threads: int | None = None
    output: str | None = None
    save: str | None = None
    report: str | None = None
    keep_formulas: bool = False
    json: bool = False
    also_read: Sequence[str] = ()
    texts: Sequence[str] | None = None  # the columns that a saved fit took for text
    depends_on_units: bool = False

    @classmethod
    def taken_from(cls, command: str, options: dict[str, Any]) -> Self:
        """What is left in `options` is the method's."""
        own = {
            field.name: options.pop(field.name)
            for field in dataclasses.fields(cls)
            if field.name in options
        }
        return cls(command, Reading.taken_from(options), **own)
