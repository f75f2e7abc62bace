from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class RowCall(Call):
    def __init__(
        self,
        source: object,
        weights: Array | None,
        method: str,
        unit: float,
        most_held: int,
        matrix: Array,
    ) -> None: ...
