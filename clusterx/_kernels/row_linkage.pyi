from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def link(
    source: object,
    weights: Array | None,
    method: str,
    unit: float,
    most_held: int,
    matrix: Array,
    monitor: Monitor,
) -> None: ...
