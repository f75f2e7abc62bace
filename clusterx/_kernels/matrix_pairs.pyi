from clusterx._base.types import Array

class MatrixPairs:
    def __init__(
        self, values: Array, n: int, rows: Array | None, columns: Array | None
    ) -> None: ...
    def capsule(self) -> object: ...
