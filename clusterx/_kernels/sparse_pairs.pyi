from clusterx._base.sparse import SparseRows
from clusterx._base.types import Array

class SparsePairs:
    def __init__(
        self,
        x: SparseRows,
        y: SparseRows,
        x_norms: Array,
        y_norms: Array,
        longest_row: int,
        takes_root: bool,
        factor: float,
        offset: float,
    ) -> None: ...
    def capsule(self) -> object: ...
