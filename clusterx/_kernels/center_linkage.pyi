from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class CenterCall(Call):
    def __init__(
        self, rows: Array, weights: Array | None, method: str, has_boxes: bool, matrix: Array
    ) -> None: ...
