"""What happened to one file, in words and as JSON."""

import collections
import dataclasses
import math
import re
from typing import Any

import numpy as np

import clusterx as cx
from clusterx._base.summaries import MAX_ROWS_SHOWN, Summary, TextTable, counted, listed, noted
from clusterx.cli._fitting import Fit

_ARRAYS_SHOWN = ("centers", "means", "proportions", "medoids")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A file's text cannot steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def in_words(error: BaseException) -> str:
    """On one line, and in the command's terms."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    text = " ".join(str(error).split()) or f"{type(error).__name__}"
    text = re.sub(r'metric="(\w+)"', r"--metric \1", text)
    return re.sub(
        r"(?<!['\w])X(?![\w'\[])(?= has| is| spans| could| varies| holds|$|[,:])", "the table", text
    )


@dataclasses.dataclass
class Outcome:
    file: str
    command: str
    n_rows: int
    columns: list[str]
    left_out: dict[str, str]
    scaling: str | None
    fits: list[Fit]
    notes: list[str]
    written: list[str] = dataclasses.field(default_factory=list)

    def heading(self) -> Summary:
        by_reason = collections.defaultdict(list)
        for name, reason in self.left_out.items():
            by_reason[reason].append(name)
        left_out = "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())
        scaled = f", standardised by {self.scaling}" * bool(self.scaling)
        return Summary.of(
            f"{self.file}: {counted(self.n_rows, 'row')}",
            f"Columns used{scaled}: {listed(self.columns)}",
            *[f"Left out: {left_out}"] * bool(left_out),
            *noted(self.notes),
        )

    def body(self) -> Summary:
        if self.fits[0].part.key is None:
            return summary_of(self.fits[0])
        shown = self.fits[:MAX_ROWS_SHOWN]
        columns = [
            ("group", [str(fit.part.key) for fit in shown]),
            ("rows", [f"{len(fit.part.rows):,}" for fit in shown]),
        ]
        texts = [f"failed: {in_words(fit.error)}" if fit.error else _headline(fit) for fit in shown]
        n_more = len(self.fits) - len(shown)
        return Summary.of(
            TextTable(columns, ("result", texts)),
            *[f"... and {n_more:,} more groups"] * (n_more > 0),
        )

    def __str__(self) -> str:
        wrote = f"\n\nWrote {', '.join(self.written)}" * bool(self.written)
        return printable(f"{self.heading()}\n\n{self.body()}{wrote}")

    def facts(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "fits"}
        if self.fits[0].part.key is None:
            return (
                _facts(self.fits[0])
                | own
                | {"notes": [*self.notes, *getattr(self.fits[0].result, "notes", ())]}
            )
        return own | {
            "groups": [
                {"key": fit.part.key, "n_rows": len(fit.part.rows)} | _facts(fit)
                for fit in self.fits
            ]
        }


def _counts(fit: Fit) -> dict[str, int]:
    names, counts = np.unique(np.asarray(fit.labels), return_counts=True)
    return dict(zip(map(str, names.tolist()), counts.tolist(), strict=True))


def _headline(fit: Fit) -> str:
    return "predicted" if fit.result is None else str(fit.clustering._headline())


def summary_of(fit: Fit) -> Summary:
    if fit.result is None:
        shown = list(_counts(fit).items())[:MAX_ROWS_SHOWN]
        return Summary.of(
            TextTable(
                [
                    ("cluster", [name for name, _ in shown]),
                    ("rows", [f"{count:,}" for _, count in shown]),
                ]
            )
        )
    parts = fit.result.summary().parts
    if fit.labels is not None and not isinstance(fit.result, cx.Clustering):
        parts += ("", *fit.clustering.summary().parts)
    if fit.labels is None:
        parts += ("", f"From left to right: {listed([*map(str, fit.result.leaves)])}")
    return Summary.of(*parts)


def _facts(fit: Fit) -> dict[str, Any]:
    if fit.error:
        return {"error": in_words(fit.error)}
    if fit.result is None:
        return {"counts": _counts(fit)}
    if fit.labels is None:
        return {"leaves": list(fit.result.leaves), "newick": fit.result.to_newick()}
    own = fit.clustering
    facts = fields_of(own) | {"sizes": own.sizes.tolist(), "n_noise": int((fit.labels < 0).sum())}
    if isinstance(fit.result, cx.Choice):
        facts |= plain(
            {"picks": fit.result.picks, "rule": fit.result.rule, "table": fit.result.table}
        )
    return facts


def fields_of(result: Any) -> dict[str, Any]:
    """Its numbers and words, and its centres."""
    values = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {
        name: plain(value)
        for name, value in values.items()
        if name in _ARRAYS_SHOWN or isinstance(value, int | float | str)
    }


def plain(value: Any) -> Any:
    """For JSON, which has no NaN or infinity."""
    if isinstance(value, np.ndarray):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list):
        return [*map(plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value
