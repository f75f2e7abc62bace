"""Names for the types that signatures share."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Labels = NDArray[np.int32]
type Seed = int | np.integer[Any] | np.random.Generator | np.random.SeedSequence | None

# Lists, arrays, data frames and sparse matrices have no common type.
type TableLike = Any


class Bar(Protocol):
    """The part of a tqdm bar that clusterx uses."""

    def update(self, n: int, /) -> object: ...
