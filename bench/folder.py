"""Workloads from a folder of the user's own tables."""

import csv
import gzip
import itertools
from pathlib import Path

import numpy as np

from bench.workloads import Workload

SUFFIXES = (".npy", ".csv", ".tsv", ".txt", ".data")


def _suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _read_lines(path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each line that has any, with its number."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = file.read().rstrip().split("\n")
    separator = next((mark for mark in "\t;," if mark in lines[-1]), None)
    rows = csv.reader(lines, delimiter=separator) if separator else map(str.split, lines)
    return [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]


def _is_text(cells: list[str]) -> bool:
    return not any(_is_number(cell.replace(",", ".")) for cell in cells)


def _read_text(path: Path) -> np.ndarray:
    lines = _read_lines(path)
    if not lines:
        raise ValueError("it is empty")
    first_number, width = lines[0][0], len(lines[0][1])
    header = [lines.pop(0)] if _is_text(lines[0][1]) else []
    if len(lines) > 1 and _is_text(lines[0][1]):
        raise ValueError(f"line {lines[0][0]} is more text: keep only one line above the numbers")
    for number, cells in lines:
        if len(cells) != width:
            raise ValueError(
                f"line {number} has {len(cells)} cells, but line {first_number} has {width}. "
                "Remove any title or footer, and use one separator and decimal points."
            )
    filled = [i for i in range(width) if any(row[i].strip() for _, row in header + lines)]
    for (number, cells), column in itertools.product(lines, filled):
        if not _is_number(cell := cells[column]):
            hint = " Write numbers with a decimal point and no commas." if "," in cell else ""
            raise ValueError(f"line {number}, column {column + 1} is {cell!r}, not a number.{hint}")
    return np.array([[float(cells[column]) for column in filled] for _, cells in lines])


def read_table(path: Path) -> np.ndarray:
    """Numbers only, under at most one header line."""
    try:
        table = np.load(path) if path.suffix == ".npy" else _read_text(path)
        if table.ndim not in (1, 2) or table.size == 0 or table.dtype.kind not in "biuf":
            raise ValueError("it holds no table of numbers")
        if not np.isfinite(table).all():
            raise ValueError(f"data row {np.argwhere(~np.isfinite(table))[0, 0] + 1} is not finite")
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, OSError, EOFError, csv.Error) as error:
        raise ValueError(f"{path.name}: {error}") from None
    table = table.reshape(len(table), -1)
    return table if table.dtype == np.float32 else table.astype(np.float64)


def _count_labels(path: Path) -> int:
    stem = Path(path.name.removesuffix(".gz")).stem
    files = sorted(
        other for other in path.parent.iterdir() if other.name.startswith(f"{stem}.labels")
    )
    if not files:
        raise ValueError(f"{path.name} has no {stem}.labels file to count clusters in: give -k")
    return len(np.unique(read_table(files[0])))


def folder_workloads(folder: Path, k: int | None) -> list[Workload]:
    """Default k-means on each table, with `k` clusters or as many as its labels file has."""
    paths = sorted(
        path
        for path in folder.iterdir()
        if _suffix(path) in SUFFIXES and ".labels" not in path.name and path.name[0] != "."
    )
    if not paths:
        raise ValueError(f"{folder} has no table: no file ends in {', '.join(SUFFIXES)}")
    return [
        Workload(
            path.name,
            "kmeans",
            lambda scale, path=path: {"X": read_table(path)},
            {"k": k or _count_labels(path)},
        )
        for path in paths
    ]
