"""The `clusterx` command."""

import sys

from clusterx._base.extras import require


class _WithoutPandas:
    """Arrow would import pandas only to ask whether a value is a frame: a third of a short run."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the clusterx command does without pandas", name=name)


def main() -> None:
    try:
        require("click", "cli", "The clusterx command")
    except ImportError as error:
        sys.exit(str(error))
    sys.meta_path.insert(0, _WithoutPandas())
    from clusterx.cli.commands import run

    sys.exit(run())
