from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def merge_rows(
    rows: Array, stages: Array, shrink: float, means: Array, scattered: Array, monitor: Monitor
) -> None: ...
