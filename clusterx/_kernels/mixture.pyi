from typing import Any

from clusterx._base.covariance import Rows
from clusterx._base.gate import Table
from clusterx._base.types import Array
from clusterx._kernels.runtime import Call, Monitor
from clusterx.mixture._fitting import Cell, Outputs, Plan

PAIRS: int

def least_unexplained(covariance: Array, room: Array, monitor: Monitor) -> float: ...
def find_axes(matrix: Array, axes: Array, monitor: Monitor) -> None: ...
def answer(
    rows: Rows,
    question: int,
    letters: str,
    k: int,
    noise_log_density: float | None,
    parameters: Array | None,
    start: Array | None,
    variances: Array | None,
    out: Array,
    monitor: Monitor,
) -> None: ...
def parameter_length(letters: str, k: int, d: int) -> int: ...
def parts_of(letters: str, k: int, d: int, parameters: Array) -> tuple[Array, ...]: ...
def fit_small(
    table: Table,
    sampled_step: int,
    suspect_share: float,
    start: Array,
    letters: str,
    k: int,
    max_iter: int,
    tol: float,
) -> tuple[Any, ...] | None: ...
def central_row(values: Array, scale: float) -> Array: ...
def sum_rows(rows: Rows, is_full: bool, monitor: Monitor) -> tuple[Array, Array]: ...
def find_varying(second: Array, origin: Array) -> tuple[Array, int, Array]: ...
def assign(
    rows: Rows,
    letters: str,
    k: int,
    noise_log_density: float | None,
    parameters: Array,
    outputs: Outputs,
    log_unit: float,
    monitor: Monitor,
) -> None: ...

class CellCall(Call):
    def __init__(self, plan: Plan, cell: Cell) -> None: ...
    def outcome(self) -> tuple[str, float, float, float, int, bool]: ...
