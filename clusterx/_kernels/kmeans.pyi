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
    def ask_elsewhere(self, asked: object, table: Array) -> None: ...
    def fill_errors(self, errors: Array) -> None: ...
    def outcome(self) -> tuple[float, int, bool, int]: ...

class FitsCall(Call):
    def __init__(
        self, source: Source, settings: Settings, items: Array, centers: Array, labels: Labels
    ) -> None: ...

def predict(source: Source, centers: Array, labels: Labels, monitor: Monitor) -> None: ...
def summarize(
    source: Source, centers: Array, jitter: int, wants_utility: bool, table: Array, monitor: Monitor
) -> None: ...
def follow(source: object, size: int, centers: Array, counts: Array, monitor: Monitor) -> None: ...
def squares_to(
    source: object, centers: Array, labels: Array, squares: Array, monitor: Monitor
) -> None: ...
