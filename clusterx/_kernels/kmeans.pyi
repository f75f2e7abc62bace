from clusterx._base.types import Array, Labels
from clusterx._kernels.runtime import Monitor
from clusterx.partition._source import Source

def fit(
    source: Source,
    start: str,
    given: Array | None,
    n_starts: int,
    refines: bool,
    max_iter: int,
    tol: float,
    seed: int,
    rounds_centers: bool,
    centers: Array,
    labels: Labels,
    monitor: Monitor,
) -> tuple[float, int, bool, int]: ...
def predict(source: Source, centers: Array, labels: Labels, monitor: Monitor) -> None: ...
