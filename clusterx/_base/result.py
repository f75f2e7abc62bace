"""What all results share."""

import dataclasses
import functools
import warnings
from typing import Any, NamedTuple

import numpy as np

from clusterx._base.extras import require
from clusterx._base.files import PathLike
from clusterx._base.summaries import MAX_ROWS_SHOWN, Summary, TextTable, clusters_not_shown, counted
from clusterx._base.types import Array, Labels, TableLike
from clusterx._kernels import direct
from clusterx._kernels.records import quick


class ConvergenceWarning(UserWarning):
    """The default iteration limit ended a fit before it converged."""


def warn_if_cut_short(fit: Any, max_iter: int | None, what: str) -> None:
    """Call this from the public function itself."""
    if max_iter is None and not fit.converged:
        message = f"{what} did not converge in {fit.n_iter} rounds: raise max_iter"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def frozen[Value](value: Value) -> Value:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    return value


class Storable:
    def save(self, path: PathLike) -> None:
        """Write one .npz file at exactly this path, whole or not at all, for `clusterx.load`."""
        from clusterx.storage._archive import write

        write(self, path)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result(Storable):
    """Frozen, down to its arrays. Only the fields are pickled, not what is derived from them."""

    def __post_init__(self) -> None:
        direct.freeze(vars(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def summary(self) -> Summary:
        """The result in a few readable lines."""
        return Summary.of(repr(self).strip("<>"))

    def plot(
        self, X: TableLike = None, *, kind: str | None = None, ax: Any = None, **options: Any
    ) -> Any:
        """Draw the result with matplotlib, and return the axes.

        Parameters
        ----------
        X : table, optional
            The fitted rows, for a result that no longer refers to them. Other rows are predicted.
        kind : str, optional
            The default suits the result. docs/plots.md lists the kinds and their options.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        """
        require("matplotlib", "plot", "plot()")
        from clusterx.plot import draw

        return draw(self, X, kind, ax, **options)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@quick
class Input(NamedTuple):
    """What a result was fitted to, as it was passed."""

    X: TableLike
    metric: Any


def with_input[Value](result: Value, X: TableLike, metric: Any = None) -> Value:
    """Let a result refer to its input, for plots. It is no field, so it is never stored."""
    if type(X) is np.ndarray or not hasattr(type(X), "__next__"):
        result.__dict__["_input"] = Input(X, metric)
    return result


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
        return frozen(np.asarray(np.bincount(self.labels + 1, minlength=self.k + 1))[1:])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def summary(self) -> Summary:
        """The fit in a few readable lines, with a table of the clusters."""
        shown = range(min(self.k, MAX_ROWS_SHOWN))
        columns = [
            ("cluster", [str(j) for j in shown]),
            ("size", [f"{self.sizes[j]:,}" for j in shown]),
            *self._summary_columns(shown),
        ]
        table = TextTable(columns)
        return Summary.of(*self._summary_lines(), "", table, *clusters_not_shown(self.k))

    def _headline(self) -> str:
        n_members = int(self.sizes.sum())
        n_noise = 0 if self.labels is None else len(self.labels) - n_members
        noise = f", {n_noise:,} of them noise" if n_noise else ""
        return f"{counted(n_members + n_noise, 'row')} in {counted(self.k, 'cluster')}{noise}"

    def _summary_lines(self) -> list[str]:
        return [self._headline()]

    def _summary_columns(self, clusters: range) -> list[tuple[str, list[str]]]:
        return []
