"""What the density methods check alike."""

from typing import Any

from clusterx._base import arguments
from clusterx._base.summaries import counted


def rows_up_to(value: Any, name: str, n_rows: int, least: int = 1) -> int:
    count = arguments.whole_number(value, name, least)
    if count > n_rows:
        raise ValueError(f"{name} is {count}, but X has only {counted(n_rows, 'row')}")
    return count
