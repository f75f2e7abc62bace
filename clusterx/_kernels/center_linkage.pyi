from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def link(
    rows: Array,
    weights: Array | None,
    method: str,
    has_boxes: bool,
    matrix: Array,
    monitor: Monitor,
) -> None: ...
