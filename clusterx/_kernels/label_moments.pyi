from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def sum_about(
    values: Array,
    scale: float,
    labels: Array,
    anchors: Array,
    offsets: Array | None,
    sums: Array,
    monitor: Monitor,
) -> None: ...
