from clusterx._base.types import Array

def sum_shadows(
    nearest: Array, distances: Array, labels: Array, values: Array, closeness: Array, means: Array
) -> None: ...
