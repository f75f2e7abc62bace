"""How the classical methods' times grow with the rows: `python -m bench.growth`."""

import functools
import timeit

from bench.contenders.classical import TASKS, ours
from bench.workloads import separate

ROWS = (20_000, 200_000)
SETTINGS = {"leader": {"threshold": 6}, "birch": {"threshold": 1, "k": 8}}
WITHOUT_K = ("maxmin", "denclue", "sting", "wavecluster", "clique")


def main() -> None:
    tables = [separate(2, 8)(n).X for n in ROWS]
    print("| Method |", *(f"{n:,} rows |" for n in ROWS), "Growth |\n|---|---|---|---|")
    for method in TASKS:
        settings = SETTINGS.get(method, {} if method in WITHOUT_K else {"k": 8})
        calls = [functools.partial(ours, X, 0, method, **settings) for X in tables]
        small, large = (1000 * min(timeit.repeat(call, number=1, repeat=5)) for call in calls)
        print(f"| `{method}` | {small:,.1f} ms | {large:,.1f} ms | {large / small:.1f}x |")


if __name__ == "__main__":
    main()
