from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

class Tree:
    def __init__(self, source: object, monitor: Monitor) -> None: ...

def nearest_columns(
    source: object,
    tree: Tree | None,
    are_rows: bool,
    indices: Array,
    distances: Array,
    monitor: Monitor,
) -> None: ...
def list_within(
    source: object,
    by_tree: bool,
    are_rows: bool,
    radius: float,
    most: float,
    offsets: Array,
    make_room: object,
    monitor: Monitor,
) -> None: ...
def measure_edges(source: object, edges: Array, monitor: Monitor) -> None: ...
def measure_lists(source: object, columns: Array, distances: Array, monitor: Monitor) -> None: ...
