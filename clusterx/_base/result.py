"""What all results share."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from clusterx._base.types import Array, Labels

_MAX_ROWS_SHOWN = 20
_MAX_COLUMNS_SHOWN = 8
_Value = TypeVar("_Value")


class ConvergenceWarning(UserWarning):
    """The default iteration limit ended a fit before it converged."""


def warn_if_cut_short(fit: Any, max_iter: int | None, what: str) -> None:
    """Call this from the public function itself."""
    if max_iter is None and not fit.converged:
        message = f"{what} did not converge in {fit.n_iter} rounds: raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def frozen(value: _Value) -> _Value:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    return value


class Summary(str):
    """Text that shows as itself at the prompt, without quotes or escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Frozen, down to its arrays. Only the fields are pickled, not what is derived from them."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            frozen(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Clustering(Result):
    """A partition of rows.

    Attributes
    ----------
    labels : ndarray of int32
        Each row's cluster, from 0. Noise is -1.
    k : int
        The number of clusters.
    """

    labels: Labels
    k: int

    @functools.cached_property
    def sizes(self) -> Array:
        """The number of rows in each cluster, whatever their weights."""
        return frozen(np.bincount(self.labels + 1, minlength=self.k + 1)[1:])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def summary(self) -> Summary:
        """The fit in a few readable lines, with a table of the clusters."""
        shown = range(min(self.k, _MAX_ROWS_SHOWN))
        columns = [
            ("cluster", [str(j) for j in shown]),
            ("size", [f"{self.sizes[j]:,}" for j in shown]),
            *self._summary_columns(shown),
        ]
        lines = [*self._summary_lines(), "", *format_table(columns)]
        if self.k > len(shown):
            lines.append(f"... and {self.k - len(shown):,} more clusters")
        return Summary("\n".join(lines))

    def _headline(self) -> str:
        n_members = int(self.sizes.sum())
        n_noise = 0 if self.labels is None else len(self.labels) - n_members
        noise = f", {n_noise:,} of them noise" if n_noise else ""
        return f"{counted(n_members + n_noise, 'row')} in {counted(self.k, 'cluster')}{noise}"

    def _summary_lines(self) -> list[str]:
        return [self._headline()]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        return []


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_table(columns: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Lines of right-aligned columns under their titles."""
    padded = [
        [text.rjust(max(map(len, (title, *cells)))) for text in (title, *cells)]
        for title, cells in columns
    ]
    return ["  ".join(line) for line in zip(*padded, strict=True)]


def cluster_table(
    classes: Array,
    sizes: Array,
    numbers: dict[str, Array],
    words: tuple[str, Callable[[int], str]] | None = None,
) -> list[str]:
    """Lines for the first clusters: each one's label, size, some numbers, and perhaps words."""
    shown = slice(_MAX_ROWS_SHOWN)
    lines = format_table(
        [
            ("cluster", [*map(str, classes[shown])]),
            ("size", [f"{size:,}" for size in sizes[shown]]),
            *((title, format_numbers(values[shown])) for title, values in numbers.items()),
        ]
    )
    if words is not None:
        texts = [words[0], *map(words[1], range(len(lines) - 1))]
        lines = [f"{line}  {text}" for line, text in zip(lines, texts, strict=True)]
    n_more = len(classes) - _MAX_ROWS_SHOWN
    return lines + [f"... and {n_more:,} more clusters"] * (n_more > 0)


def center_columns(centers: Array, names: Sequence[Any] | None) -> list[tuple[str, list[str]]]:
    """The first few columns of some centres, for a summary's table."""
    titles = names or [f"x{index}" for index in range(_MAX_COLUMNS_SHOWN)]
    shown = centers[:, :_MAX_COLUMNS_SHOWN].T
    return [
        (str(title), format_numbers(column)) for title, column in zip(titles, shown, strict=False)
    ]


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
