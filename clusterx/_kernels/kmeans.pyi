from clusterx._base.types import Array, Labels
from clusterx._kernels.runtime import Call, Monitor
from clusterx.partition._source import Source
from clusterx.partition.kmeans import Settings

class FitCall(Call):
    def __init__(
        self,
        source: Source,
        settings: Settings,
        given: Array | None,
        n_starts: int,
        rounds_centers: bool,
        centers: Array,
        labels: Labels,
    ) -> None: ...
    def outcome(self) -> tuple[float, int, bool, int]: ...

class FitsCall(Call):
    def __init__(
        self, source: Source, settings: Settings, items: Array, centers: Array, labels: Labels
    ) -> None: ...

def predict(source: Source, centers: Array, labels: Labels, monitor: Monitor) -> None: ...
