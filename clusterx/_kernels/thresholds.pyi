from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def panel_rows() -> int: ...
def follow_leaders(
    rows: Array,
    threshold: float,
    first: int,
    k: int,
    panels: Array,
    sizes: Array,
    labels: Array,
    monitor: Monitor,
) -> tuple[int, int]: ...
def fix_leaders(
    source: object, threshold: float, leaders: Array, labels: Array, monitor: Monitor
) -> int: ...
def spread_centers(
    source: object, theta: float, first: int, looks_ahead: bool, monitor: Monitor
) -> tuple[Array, Array, float]: ...
