"""What this installation runs on."""

import sys

import numpy as np

from clusterx import _kernels
from clusterx._base.threads import thread_count
from clusterx._kernels import build_info, runtime


def show_config() -> None:
    """Print the instruction-set level, the threads and the compiler.

    Examples
    --------
    >>> cx.show_config()  # doctest: +ELLIPSIS
    clusterx ...
    level:    ...
    threads:  ...
    compiler: ...
    """
    threads = f"{thread_count()} (OpenMP)"
    if not runtime.has_openmp:
        threads = "1 (a serial build: compiled without OpenMP)"
    checks = ", bounds-checked" if runtime.is_checked else ""
    print(
        f"clusterx {build_info.VERSION} on Python {sys.version.split()[0]}, NumPy {np.__version__}",
        f"level:    {_kernels.level()} (usable here: {', '.join(_kernels.usable_levels())})",
        f"threads:  {threads}",
        f"compiler: {build_info.COMPILER}, Cython {build_info.CYTHON}{checks}",
        sep="\n",
    )
