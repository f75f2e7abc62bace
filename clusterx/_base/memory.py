"""Large allocations, sized before they are made."""

import math
from typing import Any

import numpy as np

from clusterx._base import machine
from clusterx._base.types import Array

ALWAYS_FITS = 1 << 28


def check_fits(n_bytes: float, what: str, alternative: str) -> None:
    """Fail now, since a system that overcommits would kill the process later."""
    if n_bytes > ALWAYS_FITS and n_bytes > (available := machine.available_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB are available. "
            f"{alternative}"
        )


def result_array(
    shape: tuple[int, ...], dtype: np.dtype[Any], alternative: str, out: Array | None = None
) -> Array:
    """A new array for a quadratic result, or the user's own once it is checked."""
    if out is None:
        check_fits(math.prod(shape) * dtype.itemsize, "The result", alternative)
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}"
        )
    if not (out.flags.c_contiguous and out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be C-contiguous, aligned and writable")
    return out
