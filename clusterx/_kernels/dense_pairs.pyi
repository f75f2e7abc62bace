from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor
from clusterx.distance._engine import Recipe

class DensePairs:
    def __init__(self, x: Array, y: Array, recipe: Recipe, monitor: Monitor) -> None: ...
    def capsule(self) -> object: ...
