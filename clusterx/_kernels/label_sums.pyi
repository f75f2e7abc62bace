from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def sum_by_label(
    source: object,
    rows: Array,
    labels: Array,
    columns: range,
    unit: float,
    squares: bool,
    relation: str,
    sums: Array,
    monitor: Monitor,
) -> None: ...
