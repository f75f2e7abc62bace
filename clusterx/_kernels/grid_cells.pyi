from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

margin: int

def keys_of(coordinates: Array, shift: int = 0, level: int = 0) -> Array: ...
def coordinates_of(keys: Array, width: int) -> Array: ...
def approximate(
    keys: Array,
    values: Array,
    width: int,
    level: int,
    taps: Array,
    first_offset: int,
    monitor: Monitor,
) -> tuple[Array, Array]: ...
def connected(
    keys: Array,
    values: Array,
    level: float,
    least: float,
    width: int,
    wanted: Array,
    monitor: Monitor,
) -> Array: ...
