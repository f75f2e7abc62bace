"""The `clusterx` command."""

import sys

from clusterx._base.extras import require


def main() -> None:
    try:
        require("click", "cli", "The clusterx command")
    except ImportError as error:
        sys.exit(str(error))
    from clusterx.cli.commands import clusterx

    clusterx()
