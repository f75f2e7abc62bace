from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def approximate(
    keys: Array,
    values: Array,
    width: int,
    margin: int,
    level: int,
    taps: Array,
    first_offset: int,
    monitor: Monitor,
) -> tuple[Array, Array]: ...
def connect(
    keys: Array,
    heights: Array,
    level: float,
    least: float,
    width: int,
    is_wanted: Array,
    clusters: Array,
    monitor: Monitor,
) -> None: ...
