from collections.abc import Callable
from typing import Any

from clusterx._base.types import Floats
from clusterx.distance._engine import Recipe

class Scanner:
    def __init__(self, rows: object) -> None: ...

class Measurer(Scanner):
    def __init__(
        self,
        rows: object,
        dense_pairs: object,
        store: object,
        recipe: Recipe,
        scales: bool,
        centers: bool,
        extent: tuple[float, float],
    ) -> None: ...

def extent_if_ready(
    array: object, scanner_for: Callable[[int], Scanner]
) -> tuple[float, float] | None: ...
def distances(
    X: object,
    Y: object,
    metric: object,
    is_condensed: bool,
    n_threads: object,
    measurer_for: Callable[[Any, int, int], Measurer | None],
) -> Floats | None: ...
