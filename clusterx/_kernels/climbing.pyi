from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def climb_points(
    points: Array,
    weights: Array,
    tol: float,
    max_iter: int,
    ends: Array,
    densities: Array,
    monitor: Monitor,
) -> None: ...
