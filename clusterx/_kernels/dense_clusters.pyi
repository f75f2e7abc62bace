from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class DbscanCall(Call):
    def __init__(
        self,
        source: object,
        by_tree: bool,
        eps: float,
        least: float,
        weights: Array | None,
        labels: Array,
        core: Array,
    ) -> None: ...
