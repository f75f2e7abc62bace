from clusterx._base.types import Array

most_rows: int

def rank_columns(values: Array, out: Array, start: int, end: int) -> None: ...
