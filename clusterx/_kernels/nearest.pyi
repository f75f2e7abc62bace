from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def nearest_columns(source: object, indices: Array, distances: Array, monitor: Monitor) -> None: ...
