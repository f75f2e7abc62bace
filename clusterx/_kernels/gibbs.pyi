from clusterx._base.types import Array
from clusterx._kernels.runtime import Call

class ChainCall(Call):
    is_singular: bool
    def __init__(
        self,
        cells: Array,
        start: Array,
        anchors: Array,
        prior: object,
        burn_in: int,
        seed: int,
        number: int,
        draws: Array,
        logliks: Array,
    ) -> None: ...
