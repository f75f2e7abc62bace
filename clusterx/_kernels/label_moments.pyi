from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def moments_by_label(
    values: Array,
    scale: float,
    labels: Array,
    out: Array,
    distances: Array | None,
    monitor: Monitor,
) -> None: ...
def scatter_between(centers: Array, weights: Array) -> tuple[Array, Array]: ...
