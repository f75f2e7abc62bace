from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

METRICS: tuple[str, ...]

def connect(load: object, recipe_for: object) -> None: ...
def method_number(method: str) -> int: ...
def suits_tree(n: int, width: int, method: int) -> bool: ...
def suits_cache(n: int, width: int, method: int) -> bool: ...
def rows_to_hold(n: int, cache_bytes: int) -> int: ...

class PointCall(Call):
    def __init__(
        self,
        values: Array,
        largest: float,
        weights: Array | None,
        method: str,
        metric: str,
        in_cache: bool,
        matrix: Array,
    ) -> None: ...
