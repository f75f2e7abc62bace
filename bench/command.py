"""Time the command against a plain pandas and scikit-learn script, from CSV to CSV."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import clusterx as cx

K = 8
SCRIPT = f"""
import pandas as pd
from sklearn.cluster import KMeans
table = pd.read_csv("in.csv")
table["cluster"] = KMeans({K}, random_state=0).fit_predict(table)
table.to_csv("theirs.csv", index=False)
"""


def seconds(commands: list[list[str]], folder: str, n_rounds: int = 5) -> list[float]:
    """The median of each, in alternating rounds after an untimed one."""
    times = []
    for command in commands * (n_rounds + 1):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return [statistics.median(times[i :: len(commands)][1:]) for i in range(len(commands))]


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
