from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class SingleCall(Call):
    def __init__(self, source: object, gap: str | None, matrix: Array) -> None: ...
