from typing import TypeVar

from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

_Tree = TypeVar("_Tree")
METRICS: tuple[str, ...]

def connect(load: object, recipes_for: object, methods: object) -> None: ...
def method_number(method: str) -> int: ...
def suits_tree(n: int, width: int, method: int) -> bool: ...
def suits_cache(n: int, width: int, method: int) -> bool: ...
def rows_to_hold(n: int, cache_bytes: int) -> int: ...
def suits_matrix(n: int, width: int, itemsize: int) -> bool: ...
def is_ordinary(least: float, largest: float) -> bool: ...
def link_few(
    X: object, method: object, metric: object, n_threads: object, tree_type: type[_Tree]
) -> _Tree | None: ...

class PointCall(Call):
    def __init__(
        self,
        values: Array,
        extent: tuple[float, float],
        weights: Array | None,
        method: str,
        metric: str,
        in_cache: bool,
        matrix: Array,
    ) -> None: ...
