"""A result that brings its scaling with it."""

import dataclasses
from typing import Any

from clusterx._base.cells import Columns, NamedCells
from clusterx._base.gate import as_table
from clusterx._base.job import Job
from clusterx._base.result import Result
from clusterx._base.summaries import Summary
from clusterx._base.types import Array, TableLike
from clusterx.distance.scaling import Scaling


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ScaledResult(Result):
    """A fit to standardised columns, as ``clusterx METHOD --standardize ... --save`` writes it.

    Attributes
    ----------
    result : result
        The fit itself. Its centres and distances are in standardised units.
    """

    result: Any
    _scaling: Scaling

    @property
    def method(self) -> str:
        """That of `standardize`."""
        return self._scaling.method

    @property
    def columns(self) -> Columns:
        return self._scaling.columns

    @property
    def labels(self) -> Any:
        return self.result.labels

    @property
    def k(self) -> Any:
        return self.result.k

    @property
    def sizes(self) -> Any:
        return self.result.sizes

    def standardize(self, X: TableLike, *, n_threads: int | None = None) -> Array:
        """Rows in the file's units, scaled as the fitted ones were. Columns are matched by name."""
        job = Job(n_threads)
        return self._scaling.apply(as_table(X, "X", job), "the fitted table", job)

    def predict(self, X: TableLike, *, n_threads: int | None = None) -> Any:
        """The labels of rows in the file's units."""
        cells = NamedCells(self.standardize(X, n_threads=n_threads), self.columns)
        return self.result.predict(cells, n_threads=n_threads)

    def plot(self, X: TableLike = None, **options: Any) -> Any:
        """The fit's plot, of rows in the file's units."""
        cells = None if X is None else NamedCells(self.standardize(X), self.columns)
        return self.result.plot(cells, **options)

    def summary(self) -> Summary:
        """The fit's summary."""
        return Summary.of(*self.result.summary().parts, "", f"Standardised by {self.method}.")

    def __repr__(self) -> str:
        return f"<ScaledResult: {self.result!r} by {self.method}>"
