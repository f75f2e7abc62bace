"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}. Install it with `pip install {package}`, or with "
            f'`pip install ".[{extra}]"` in the clusterx source folder.'
        ) from error
