"""The function table that other packages' Cython and C call."""

import functools
import os

from clusterx import _kernels
from clusterx.hierarchy._merging import connect_linking


def get_include() -> str:
    """The folder of ``clusterx.h`` and ``clusterx_api.pxd``, for a compiler's include path.

    Examples
    --------
    >>> import os
    >>> "clusterx.h" in os.listdir(cx.get_include())
    True
    """
    return os.path.join(os.path.dirname(__file__), "include")


@functools.cache
def _table(version: int) -> object:
    """What ``cx_import`` calls."""
    from clusterx._kernels import c_api

    if version > c_api.VERSION:
        raise ImportError(
            f"this module was built for version {version} of clusterx's function table, and the "
            f"installed clusterx has version {c_api.VERSION}: upgrade clusterx"
        )
    connect_linking()
    return c_api.table(_kernels.load)
