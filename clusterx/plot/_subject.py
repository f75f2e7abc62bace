"""A result, with the rows that it is drawn on."""

import functools
from typing import Any

import numpy as np

from clusterx._base.cells import NamedCells
from clusterx._base.gate import Table, matched
from clusterx._base.job import Job
from clusterx._base.result import Input
from clusterx._base.types import Labels, TableLike
from clusterx.distance._items import Items, as_items


class Subject:
    def __init__(self, result: Any, X: TableLike, metric: Any) -> None:
        own = vars(result).get("_input", Input(None, None))
        exemplars = getattr(result, "_exemplars", None)
        known = getattr(result, "metric", None) if exemplars is None else exemplars.items.metric
        self.result, self.job = result, Job()
        self.metric = metric or own.metric or known or "euclidean"
        self.is_given, self._X = X is not None and X is not own.X, own.X if X is None else X

    @property
    def X(self) -> TableLike:
        if self._X is None:
            raise ValueError(
                "this plot needs the rows, and the result does not have them: call plot(X)"
            )
        return self._X

    @functools.cached_property
    def items(self) -> Items:
        items = as_items(self.X, self.metric, self.job)
        table, columns = items.data, getattr(self.result, "columns", None)
        if isinstance(table, Table) and columns:
            table = matched(table, "the fitted table", columns, len(columns))
            return items._replace(data=table._replace(columns=columns))
        return items

    @functools.cached_property
    def labels(self) -> Labels:
        labels: Labels | None = self.result.labels
        n_rows = self.items.n_rows
        if labels is not None and len(labels) == n_rows and not self._holds_other_rows():
            return labels
        if labels is not None and not hasattr(self.result, "predict"):
            raise ValueError(f"X has {n_rows:,} rows, but the result has {len(labels):,}")
        return np.asarray(self.result.predict(self.X))

    def _holds_other_rows(self) -> bool:
        """Nothing tells the fitted rows from as many new ones, so given rows are predicted."""
        return self.is_given and hasattr(self.result, "predict")

    @property
    def numbers(self) -> NamedCells:
        table = self.items.dense_table
        if table is None or table.has_missing:
            raise ValueError("this plot needs a dense table of numbers")
        return NamedCells(table.values, table.columns)
