"""Time the command against a plain pandas and scikit-learn script, from CSV to CSV."""

import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import clusterx as cx
from bench.timing import medians

K = 8
SCRIPT = f"""
import pandas as pd
from sklearn.cluster import KMeans
table = pd.read_csv("in.csv")
table["cluster"] = KMeans({K}, random_state=0).fit_predict(table)
table.to_csv("theirs.csv", index=False)
"""


def seconds(commands: list[list[str]], folder: str) -> list[float]:
    run = functools.partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return medians([functools.partial(run, command) for command in commands])


def inertia(path: Path) -> float:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return cx.sums_of_squares(table[:, :-1], table[:, -1]).within


def main() -> None:
    command = shutil.which("clusterx", path=Path(sys.executable).parent) or "clusterx"
    ours = [command, "kmeans", "in.csv", "-k", str(K), "-o", "ours.csv"]
    print("| Rows x 10 | clusterx | pandas and scikit-learn | Ratio | Their inertia over ours |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for n in (100, 10_000, 1_000_000):
            X, header = cx.datasets.clustered(n, 10, K).X, ",".join("abcdefghij")
            np.savetxt(Path(folder, "in.csv"), X, "%.6f", ",", header=header, comments="")
            own, other = seconds([ours, [sys.executable, "-c", SCRIPT]], folder)
            excess = inertia(Path(folder, "theirs.csv")) / inertia(Path(folder, "ours.csv"))
            print(f"| {n:,} | {own:.2f} s | {other:.2f} s | {other / own:.1f}x | {excess:.3f} |")
        print(f"\n--help: {seconds([[command, '--help']], folder)[0]:.2f} s")


if __name__ == "__main__":
    main()
