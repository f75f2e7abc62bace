"""A fit from given labels in one kernel call, as resampling repeats it: see _kernels/plain.pxd."""

from typing import Any

import numpy as np

from clusterx import _kernels
from clusterx._base.gate import Table
from clusterx._base.job import Job
from clusterx._base.types import Array
from clusterx._kernels.runtime import work_for_threads
from clusterx.mixture import _fitting, _models, _survey
from clusterx.mixture._density import Density
from clusterx.mixture._space import Space
from clusterx.mixture.result import MixtureResult, assembled

_MOST_COLUMNS = 32


def fit_in_one_step(
    table: Table, k: Any, model: Any, labels: Array, max_iter: Any, tol: Any, job: Job
) -> MixtureResult | None:
    """None for anything but a small table whose columns all count, and a fit that succeeds."""
    (n, d), limit = table.values.shape, _fitting.DEFAULT_MAX_ITER if max_iter is None else max_iter
    if not (type(k) is type(limit) is int and 0 < k <= n and 0 < limit < 2**31):
        return None
    if type(model) is not str or model not in (_models.MODELS if d > 1 else _models.ALL):
        return None
    if type(tol) not in (int, float) or not 0 <= tol < 1 or d > _MOST_COLUMNS:
        return None
    model = _models.model_in(model, d)
    if min(limit, _fitting.USUAL_ROUNDS) * _fitting.round_cost(model, k, n, d) > work_for_threads:
        return None
    if table.least < _survey.WIDEST_RANGE * table.largest:
        return None
    found = _kernels.load("mixture", 8).fit_small(
        table, _survey.sampled_step(n), _survey.SUSPECT_SHARE, labels, _models.letters_of(model), k,
        limit, tol,
    )  # fmt: skip
    if found is None:
        return None
    columns, scale, origin, parts, outputs, outcome = found
    space = Space(columns, scale, origin, np.empty(0), np.empty((d, 0)))
    outcome = _fitting.in_table_units(outcome, n, 0, space)
    outputs = _fitting.Outputs(*outputs) if outcome.n_iter == limit else None
    return assembled(table, Density(model, space, None, *parts), outputs, outcome, n, (), job)
