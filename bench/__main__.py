"""Race clusterx against the peers that are installed."""

import argparse
import sys
from pathlib import Path

from bench import report
from bench.folder import folder_workloads
from bench.runner import race
from bench.workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="name",
        help="run the workloads whose names start so; by default, all but large-*",
    )
    add("--list", action="store_true", help="name the workloads, and stop")
    add("--data", type=Path, metavar="FOLDER", help="race default k-means on your own tables")
    add("-k", type=int, help="clusters for --data; the default is from NAME.labels* files")
    add("--rounds", type=int, default=5, help="timed calls per contender (default 5)")
    add("--scale", type=float, default=1, help="a factor on the built-in workloads' rows")
    add("--peer", action="append", help="race only peers whose names start so; may be repeated")
    add("--spare-python", metavar="PYTHON", help="runs the peers that are not installed here")
    add("--no-scaling", action="store_true", help="do not also time clusterx on one thread")
    add("--json", type=Path, metavar="FILE", help="write every measurement")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, as PNG, SVG or PDF")
    arguments = parser.parse_args()
    for option in ("k", "rounds", "scale"):
        if (value := getattr(arguments, option)) is not None and not value > 0:
            parser.error(f"{option} must be above 0")
    for path in (arguments.json, arguments.chart):
        if path is not None and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent} to write {path.name} in")
    if arguments.chart and arguments.chart.suffix not in (".png", ".svg", ".pdf"):
        parser.error("the chart's name must end in .png, .svg or .pdf")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    known = WORKLOADS if arguments.data is None else folder_workloads(arguments.data, arguments.k)
    for name in arguments.names:
        if not any(workload.name.startswith(name) for workload in known):
            raise ValueError(f"no workload's name starts with {name!r}: see --list")
    chosen = [work for work in known if work.name.startswith(tuple(arguments.names or [""]))]
    if not (arguments.names or arguments.list or arguments.data):
        chosen = [work for work in chosen if not work.name.startswith("large")]
    if arguments.list:
        print(*(workload.name for workload in chosen), sep="\n")
        return
    print(report.setting(), end="\n\n")
    races = []
    for workload in chosen:
        races.append(
            race(
                workload,
                arguments.rounds,
                arguments.scale,
                arguments.peer,
                not arguments.no_scaling,
                arguments.spare_python,
            )
        )
        print(report.details(races[-1]), end="\n\n", flush=True)
        if arguments.json:  # after each race, so that a later failure loses nothing
            report.write_json(races, arguments.json)
    print(report.table(races))
    if arguments.chart:
        report.write_chart(races, arguments.chart)


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"error: {error}")
