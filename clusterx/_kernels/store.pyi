from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def pair_cost(source: object) -> float: ...
def store_pairs(
    source: object, values: Array, is_condensed: bool, is_upper: bool, monitor: Monitor
) -> None: ...
