"""Names for the types that signatures share."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Labels: TypeAlias = NDArray[np.int32]
if TYPE_CHECKING:
    Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | np.random.SeedSequence | None
else:  # importing np.random takes longer than importing all of clusterx
    Seed = Any

# Lists, arrays, data frames and sparse matrices have no common type.
TableLike: TypeAlias = Any


class Bar(Protocol):
    """The part of a tqdm bar that clusterx uses."""

    def update(self, n: int, /) -> object: ...
