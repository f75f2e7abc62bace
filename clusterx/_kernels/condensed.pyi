from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def expand(condensed: Array, square: Array, monitor: Monitor) -> None: ...
def condense(
    square: Array, condensed: Array, relative: float, absolute: float, monitor: Monitor
) -> tuple[int, int] | None: ...
