from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def expected_information(
    sizes: Array, counts: Array, other_sizes: Array, other_counts: Array, n: float, monitor: Monitor
) -> float: ...
def count_cells(
    first: Array, second: Array, table: Array, lows: tuple[int, int], monitor: Monitor
) -> None: ...
