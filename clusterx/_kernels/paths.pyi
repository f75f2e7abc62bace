from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def shortest_paths(
    offsets: Array, targets: Array, lengths: Array | None, step: float, out: Array, monitor: Monitor
) -> None: ...
def join_nodes(ends: Array, other_ends: Array, roots: Array) -> None: ...
