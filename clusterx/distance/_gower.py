"""Gower's distance: every column type becomes a capped, weighted absolute difference."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clusterx._base.arguments import one_of
from clusterx._base.cells import name_column
from clusterx._base.gate import as_weights, column_order
from clusterx._base.job import Job
from clusterx._base.mixed import Column, MixedTable
from clusterx._base.types import Array
from clusterx.distance._engine import Prepared, Recipe
from clusterx.distance.metrics import GOWER_TYPES, Gower


def prepare(metric: Gower, x: MixedTable, y: MixedTable, job: Job) -> Prepared:
    width = len(y.by_column)
    order = column_order(x.name, x.columns, len(x.by_column), y.name, y.columns, width)
    types = _per_column(metric.types, "types", y, [_default_type(c) for c in y.by_column])
    given_weights = _per_column(metric.column_weights, "column_weights", y, [1] * width)
    weights = as_weights(given_weights, "column_weights", width, "column", job)
    weights = weights / weights.max()

    n_learned = y.n_rows
    coded, spans = [], []
    for index, column in enumerate(y.by_column):
        label = name_column(y.columns, index)
        sides = [column] if x is y else [column, x.by_column[order[index] if order else index]]
        kind = one_of(types[index], f"the type of {label}", GOWER_TYPES)
        values, span = _encode(sides, kind, label)
        coded.append(values)
        spans.append(span)

    rows = np.column_stack(coded)
    caps = [math.inf if span else 1 for span in spans]
    parameters = np.array([caps, weights / [span or 1 for span in spans], weights])
    is_asymmetric = np.array(types) == "asymmetric"
    if is_asymmetric.any() or np.isnan(rows).any():
        rows = np.hstack([rows, np.where(is_asymmetric, rows, rows * 0 + 1)])
        recipe = Recipe("capped_gaps_over_use", width, parameters=parameters)
    else:
        recipe = Recipe("capped_gaps", width, divisor=sum(weights), parameters=parameters)
    if x is y:
        return Prepared(rows, rows, recipe)
    return Prepared(rows[n_learned:], rows[:n_learned], recipe)


def _default_type(column: Column) -> str:
    if column.kind == "text":
        return "nominal" if column.order is None else "ordinal"
    return "interval" if column.kind == "number" else "symmetric"


def _per_column(given: Any, name: str, table: MixedTable, defaults: list[Any]) -> list[Any]:
    if given is None:
        return defaults
    if isinstance(given, Mapping):
        keys = table.columns or range(len(defaults))
        for key in given:
            if key not in keys:
                raise ValueError(f"{name} names column {key!r}, which {table.name} does not have")
        return [given.get(key, default) for key, default in zip(keys, defaults, strict=True)]
    if np.ndim(given) != 1 or len(given) != len(defaults):
        raise ValueError(f"{name} must have one entry per column ({len(defaults)}), not {given!r}")
    return list(given)


def _encode(sides: list[Column], kind: str, label: str) -> tuple[Array, float]:
    """Both sides' cells as numbers, and the first side's range: 0 if only equality counts."""
    learned = sides[0]
    if kind in ("nominal", "symmetric"):
        values = _codes(sides, {}, None)
        if kind == "symmetric" and np.nanmax(values, initial=0) > 1:
            raise ValueError(f"{label} has more than two values, so it is not symmetric binary")
        return values, 0
    if kind == "ordinal" and learned.order is not None:
        values = _codes(sides, {name: code for code, name in enumerate(learned.order)}, label)
    elif any(cell is not None for side in sides if side.kind == "text" for cell in side.cells):
        raise TypeError(
            f"{label} holds text, so it cannot be {kind}: that needs "
            f"{'numbers or ordered categories' if kind == 'ordinal' else 'numbers'}"
        )
    else:
        values = np.concatenate([side.cells for side in sides]).astype(np.float64)
    if kind == "asymmetric":
        if not np.isin(values[~np.isnan(values)], (0, 1)).all():
            raise ValueError(f"{label} is asymmetric binary, so it may hold only 0 and 1")
        return values, 0
    own = values[: len(learned.cells)]
    exponent = math.frexp(np.fmax.reduce(np.abs(own), initial=0))[1]
    values = np.ldexp(values, -exponent)  # exact, and the range cannot overflow
    own = values[: len(own)]
    span = float(np.fmax.reduce(own) - np.fmin.reduce(own))
    # A constant column has no range to scale by, so a new value simply differs from it.
    return (values, span) if span > 0 else (_codes(sides, {}, None), 0)


def _codes(sides: list[Column], known: dict[Any, int], closed_label: str | None) -> Array:
    """Number the distinct cells. With `closed_label`, only those in `known` may occur."""
    n_known = len(known)
    codes = [
        math.nan if cell is None or cell != cell else known.setdefault(cell, len(known))
        for side in sides
        for cell in side.cells.tolist()
    ]
    if closed_label is not None and len(known) > n_known:
        raise ValueError(f"{list(known)[n_known]!r} is not among the categories of {closed_label}")
    return np.array(codes, np.float64)
