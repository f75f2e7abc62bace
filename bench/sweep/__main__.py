"""Each call is timed in a forked process, so that a peer can be stopped, or crash. POSIX only."""

import argparse
import dataclasses
import importlib
import math
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from bench.contenders import CONTENDERS
from bench.report import duration
from bench.runner import environment

_MOST_VALUES = 3e7
_MOST_QUADRATIC_WORK = 1e11  # rows x rows x columns, where no tree helps
_CLEAR_LEAD = 3  # a peer is stopped at this many times our time
_MOST_SECONDS = 30
_WARM_UP_SECONDS = 0.15
_CLOSE = 2.5
_MORE_TURNS = 4
_REPEAT_SECONDS = 0.01


@dataclasses.dataclass
class Race:
    """Against the fastest peer."""

    title: str
    peer: str
    own: float
    theirs: float  # infinite if every peer was stopped

    @property
    def ratio(self) -> float:
        return self.theirs / self.own

    @property
    def line(self) -> str:
        theirs = (
            f"{self.peer}, {duration(self.theirs)} | {self.ratio:.2f}x"
            if self.ratio < math.inf
            else f"stopped | over {_CLEAR_LEAD}x"
        )
        return f"| {self.title} | {duration(self.own)} | {theirs} |"


def seconds(call: Callable[[], object], limit: float) -> float:
    """The least of a few calls after a first. Infinite past the limit, and NaN after an error."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            times: list[float] = []
            while len(times) < 2 or sum(times[1:]) < _REPEAT_SECONDS:
                signal.setitimer(
                    signal.ITIMER_REAL, (limit if times else 2 * limit + _WARM_UP_SECONDS) + 0.002
                )
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
                signal.setitimer(signal.ITIMER_REAL, 0)
            os.write(writer, repr(min(times)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        text = answer.read()
    was_stopped = os.waitpid(child, 0)[1] == signal.SIGALRM
    return float(text or (math.inf if was_stopped else math.nan))


def race(title: str, calls: dict[str, Callable[[], object]]) -> Race | str:
    """Or why there is none."""
    (_, ours), *peers = calls.items()
    if math.isnan(own := seconds(ours, _MOST_SECONDS)):
        return "our call fails"
    if own == math.inf:
        return f"our call takes over {_MOST_SECONDS} s"
    times = {name: seconds(call, _CLEAR_LEAD * own) for name, call in peers}
    times = {name: value for name, value in times.items() if not math.isnan(value)}
    if not times:
        return "every peer fails"
    peer = min(times, key=times.__getitem__)
    return Race(title, peer, own, times[peer])


def run_races(entries: Iterable[tuple[str, dict[str, Any]]]) -> list[Race]:
    """Both sides of a close one get more turns, some time apart, since a machine's pace varies."""
    races, close = [], []
    for title, calls in entries:
        if isinstance(found := race(title, calls), str):
            print(f"Not raced, as {found}: {title.replace(' |', ',')}", flush=True)
            continue
        races.append(found)
        if found.ratio < _CLOSE:
            close.append((found, calls))
    for _ in range(_MORE_TURNS):
        for found, calls in close:
            found.own = min(found.own, seconds(next(iter(calls.values())), _MOST_SECONDS))
            found.theirs = min(found.theirs, seconds(calls[found.peer], _CLEAR_LEAD * found.own))
    return races


def takes(name: str, cell: Any, n: int, width: int) -> bool:
    is_quadratic = name in ("linkage single", "knn", "dbscan", "hdbscan") and width > 7
    fits = width <= cell.most_columns and is_quadratic * n * n * width <= _MOST_QUADRATIC_WORK
    return fits and n in cell.sizes


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.sweep", description=__doc__)
    parser.add_argument("names", nargs="*", help="of calls, or their beginnings")
    parser.add_argument(
        "--rows", type=int, nargs=2, default=(0, math.inf), metavar=("LEAST", "MOST")
    )
    parser.add_argument("--under", type=float, default=2, help="list the cells under this ratio")
    options = parser.parse_args()
    if dict(os.environ) != (variables := environment(CONTENDERS["lloyd"]["faiss"])):
        os.execve(sys.executable, sys.orig_argv, variables)  # BLAS reads them as it is loaded
    from bench.sweep.cells import CELLS
    from bench.sweep.tables import KINDS, Table

    warnings.simplefilter("ignore")
    for module in {
        each.module for task in CONTENDERS.values() for each in task.values() if each.is_installed()
    }:
        importlib.import_module(module)
    cells = {
        name: cell for name, cell in CELLS.items() if name.startswith(tuple(options.names or [""]))
    }
    found = []
    for n in sorted(
        {
            n
            for cell in cells.values()
            for n in cell.sizes
            if options.rows[0] <= n <= options.rows[1]
        }
    ):
        for kind, make in KINDS.items():
            if n * (width := make(40).shape[1]) > _MOST_VALUES:
                continue
            table = Table(make(n))
            races = run_races(
                (f"{name} | {n:,} x {width}, {kind}", cell.calls(table))
                for name, cell in cells.items()
                if takes(name, cell, n, width)
            )
            print(*(each.line for each in races), sep="\n", file=sys.stderr)
            found += races
    print("\n| Call | Table | clusterx | Fastest peer | Ratio |\n|---|---|---|---|---|")
    short = sorted(
        (each for each in found if each.ratio < options.under), key=lambda each: each.ratio
    )
    print(*(each.line for each in short), sep="\n")
    n_lost = sum(each.ratio < 1 for each in found)
    print(f"\n{len(short)} of {len(found)} cells are under {options.under:g}x, and {n_lost} lose.")


if __name__ == "__main__":
    main()
