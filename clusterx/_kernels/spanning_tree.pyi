from clusterx._base.types import Array
from clusterx._kernels.runtime import Call, Monitor

class SpanCall(Call):
    def __init__(
        self,
        source: object,
        gap: str | None,
        floors: Array | None,
        out: Array,
        in_cache: bool = False,
    ) -> None: ...

def hierarchy_of(edges: Array, matrix: Array, monitor: Monitor) -> None: ...
def order_rows(source: object, skips_twins: bool, edges: Array, monitor: Monitor) -> None: ...
