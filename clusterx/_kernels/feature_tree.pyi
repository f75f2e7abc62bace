from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def node_shape(width: int, branching: int) -> tuple[int, int, int]: ...
def insert_rows(
    rows: Array,
    weights: Array | None,
    threshold: float,
    branching: int,
    nodes: Array,
    sizes: Array,
    state: Array,
    monitor: Monitor,
) -> int: ...
