from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def magnitudes(values: Array, monitor: Monitor) -> tuple[float, float, bool]: ...
def largest_by_part(values: Array, offsets: Array, largest: Array) -> None: ...
def scale_rows(
    values: Array,
    offsets: Array | None,
    centers: bool,
    unit_rows: Array | None,
    lengths: Array,
    monitor: Monitor,
) -> None: ...
def rows_from_columns(
    columns: Array, rows: Array, monitor: Monitor
) -> tuple[float, float, bool]: ...
