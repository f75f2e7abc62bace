from collections.abc import Callable
from typing import Any

from clusterx._base.types import Floats
from clusterx._kernels.runtime import Monitor
from clusterx.distance._engine import Pairs, Prepared, Recipe
from clusterx.distance._items import Items

def freeze(fields: dict[str, Any]) -> None: ...
def made[Result](kind: type[Result], *fields: object) -> Result: ...

class Scanner:
    def __init__(self, rows: object) -> None: ...

class Measurer(Scanner):
    def __init__(
        self,
        load: Callable[[str], object],
        store: object,
        recipe: Recipe,
        watchful: Recipe | None,
        scales: bool,
        centers: bool,
        extent: tuple[float, float],
    ) -> None: ...

def finite_rows(
    array: object, scanner_for: Callable[[int], Scanner]
) -> tuple[Floats, float, float] | None: ...
def pairs_among(
    items: Items,
    monitor: Monitor,
    source_for: Callable[[str, Any, int], tuple[Any, ...] | None],
    pairs_type: type[Pairs],
    prepared_type: type[Prepared],
) -> Pairs | None: ...
def distances(
    X: object,
    Y: object,
    metric: object,
    is_condensed: bool,
    n_threads: object,
    measurer_for: Callable[[Any, int, int], Measurer | None],
) -> Floats | None: ...
def nearest(
    X: object,
    k: object,
    queries: object,
    metric: object,
    n_threads: object,
    measurer_for: Callable[[Any, int, int], Measurer | None],
    result_type: type | None,
) -> Any: ...
