"""Races as text, JSON and a chart."""

import contextlib
import dataclasses
import io
import json
import platform
from pathlib import Path

import clusterx as cx
from bench.contenders import OURS
from bench.runner import Race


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
    figure = Figure((8, 1.2 + 0.3 * len(races)), layout="constrained")
    axes = figure.subplots()
    places = range(len(races))
    bars = axes.barh(places, [race.ratio - 1 for race in races], left=1, color="#0072b2")
    axes.bar_label(bars, [f"{race.ratio:.1f}x" for race in races], padding=3)
    targets = [(race.target, place) for place, race in enumerate(races) if race.target]
    if targets:
        axes.scatter(*zip(*targets, strict=True), 200, "#e69f00", "|", label="target", zorder=3)
        axes.legend(loc="upper right", frameon=False)
    # File names become labels, and must not be read as formulas.
    axes.set_yticks(places, [race.name for race in races], parse_math=False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="the fastest peer's time over clusterx's")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
