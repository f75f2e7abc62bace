"""Races as text, JSON and a chart."""

import contextlib
import dataclasses
import io
import json
import math
import platform
from pathlib import Path
from typing import Any

import clusterx as cx
from bench.contenders import OURS
from bench.runner import Race

_PANEL_BARS = 30


def setting() -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        cx.show_config()
    return f"{text.getvalue()}system:   {platform.system()} {platform.machine()}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def megabytes(n_bytes: int | None) -> str:
    return "-" if n_bytes is None else f"{n_bytes / 1e6:,.0f} MB"


def details(race: Race) -> str:
    lines = [f"{race.name}: {race.shape} ({megabytes(race.input_bytes)})"]
    for entry in race.entries.values():
        if not entry.times:
            lines.append(f"  {entry.name:<24}{entry.note}")
            continue
        ratio = entry.seconds / race.entries[OURS].seconds
        lines.append(
            f"  {entry.name:<24}{duration(entry.seconds):>9}{ratio:>9.2f}x"
            f"{megabytes(entry.peak_bytes):>10}  {entry.note}"
            + ("" if entry.counts else "  (DISAGREES: not counted)")
        )
    return "\n".join(lines)


def table(races: list[Race]) -> str:
    """In Markdown, which reads well enough in a terminal."""
    rows = [
        [
            "Workload",
            "Input",
            "clusterx",
            "Fastest peer",
            "Ratio",
            "Target",
            "Peak memory",
            "Threads",
        ]
    ]
    for race in races:
        ours, peer, ratio = race.entries[OURS], race.fastest_peer, race.ratio
        is_short = race.target and ratio and ratio < race.target
        rows.append(
            [
                race.name,
                race.shape,
                duration(ours.seconds),
                "none" if peer is None else f"{peer.name}, {duration(peer.seconds)}",
                "-" if ratio is None else f"{ratio:.2f}x",
                "-" if race.target is None else f"{race.target:g}x{' MISSED' if is_short else ''}",
                megabytes(ours.peak_bytes),
                "-" if race.thread_scaling is None else f"{race.thread_scaling:.2f}x",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"
        for row in rows
    )


def write_json(races: list[Race], path: Path) -> None:
    records = [
        dataclasses.asdict(race) | {"ratio": race.ratio, "thread_scaling": race.thread_scaling}
        for race in races
    ]
    path.write_text(json.dumps({"setting": setting(), "races": records}, indent=1), "utf-8")


def write_chart(races: list[Race], path: Path) -> None:
    from matplotlib.figure import Figure

    races = [race for race in races if race.ratio is not None]
    n_panels = 1 + (len(races) > _PANEL_BARS)
    n_bars = math.ceil(len(races) / n_panels)
    figure = Figure((5 + 3 * n_panels, 1.2 + 0.22 * n_bars), layout="constrained")
    panels = figure.subplots(1, n_panels, sharex=True, squeeze=False)[0]
    for index, axes in enumerate(panels):
        _draw_bars(axes, races[index * n_bars : (index + 1) * n_bars])
        axes.set_ylim(n_bars, -1)
    marks = "; the marks are targets" if any(race.target for race in races) else ""
    figure.supxlabel(f"the fastest peer's time over clusterx's{marks}", fontsize="medium")
    figure.savefig(path, dpi=110)


def _draw_bars(axes: Any, races: list[Race]) -> None:
    axes.barh(range(len(races)), [race.ratio - 1 for race in races], left=1, color="#0072b2")
    for place, race in enumerate(races):
        text = f"{race.ratio:.{int(race.ratio < 100)}f}x"
        axes.text(1.12 * max(race.ratio, race.target or 1, 1), place, text, va="center")
        if race.target:
            axes.scatter(race.target, place, 130, "#e69f00", "|", zorder=3)
    # File names become labels, and must not be read as formulas.
    axes.set_yticks(range(len(races)), [race.name for race in races], parse_math=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)
