"""The compiled kernels, and the loader that picks an instruction set for them."""

import functools
import importlib
import os
from typing import Any

try:
    from clusterx._kernels.build_info import LEVELS as BUILT_LEVELS
except ModuleNotFoundError:
    raise ImportError(
        "clusterx was imported from its source folder, which has no compiled kernels. Install it "
        "with `pip install .` and start Python in another folder (for the tests, run `pytest`, "
        "not `python -m pytest`)."
    ) from None

LEVELS = ("baseline", "avx2", "avx512")


def usable_levels() -> list[str]:
    """The levels that were built and that this machine can run, slowest first."""
    from clusterx._kernels.runtime import processor_level

    return [name for name in LEVELS[: processor_level() + 1] if name in BUILT_LEVELS]


@functools.cache
def level() -> str:
    """The level in use: the best one, unless ``CLUSTERX_ISA`` names another."""
    usable = usable_levels()
    chosen = os.environ.get("CLUSTERX_ISA") or usable[-1]
    if chosen not in usable:
        raise RuntimeError(
            f"CLUSTERX_ISA={chosen} cannot run here: choose from {', '.join(usable)}, or unset it"
        )
    return chosen


@functools.cache
def load(name: str, itemsize: int) -> Any:
    """The variant of a kernel module whose vectors hold floats of ``itemsize`` bytes."""
    return importlib.import_module(f"{__name__}.{name}_{level()}_{8 * itemsize}")
