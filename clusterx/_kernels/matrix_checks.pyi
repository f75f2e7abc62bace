from clusterx._base.types import Array
from clusterx._kernels.runtime import Monitor

def survey_matrix(
    values: Array, n: int, relative: float, absolute: float, monitor: Monitor
) -> tuple[float, float, bool, tuple[int, int] | None]: ...
