from clusterx._base.types import Array

def select(
    matrix: Array,
    least_size: int,
    takes_leaves: bool,
    allows_root: bool,
    least_height: float,
    most_size: float,
) -> tuple[Array, int, Array, Array]: ...
