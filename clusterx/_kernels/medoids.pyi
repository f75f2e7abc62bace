from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class MedoidsCall(Call):
    def __init__(
        self,
        source: object,
        second_source: object,
        weights: Array | None,
        plan: object,
        medoids: Array,
        labels: Array,
    ) -> None: ...
    def outcome(self) -> tuple[float, int, bool, int]: ...
