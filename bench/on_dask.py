"""Time k-means on a local cluster against dask-ml's, and count what a round sends."""

import sys
from typing import Any

import dask.array as da
from dask_ml.cluster import KMeans
from distributed import Client, LocalCluster, wait

import clusterx as cx
import clusterx.dask as cxd
from bench import ROOT
from bench.timing import medians

N_ROWS, WIDTH, K, ROUNDS = 2_000_000, 20, 30, 20


def bytes_so_far() -> int:
    """Over the loopback device, on Linux: tasks, answers and Dask's own messages."""
    with open("/sys/class/net/lo/statistics/tx_bytes") as file:
        return int(file.read())


def kept(client: Client, X: Any, n_chunks: int) -> Any:
    parts = client.scatter(
        [X[i * len(X) // n_chunks : (i + 1) * len(X) // n_chunks] for i in range(n_chunks)]
    )
    shape = len(X) // n_chunks, X.shape[1]
    rows = da.concatenate([da.from_delayed(part, shape, X.dtype) for part in parts]).persist()
    wait(rows)
    return rows


def race(client: Client, X: Any) -> None:
    rows, fits = kept(client, X, 8), {}
    given = {"init": X[:K], "max_iter": ROUNDS, "tol": 0}
    races = {
        f"{ROUNDS} rounds from given centres": (given, given),
        "k-means\\|\\| and Lloyd": ({"refine": False, "tol": 1e-4, "rng": 0}, {"random_state": 0}),
        "defaults": ({"rng": 0}, {"random_state": 0}),
    }
    print("| Work | clusterx | dask-ml | Ratio | Their inertia over ours |\n|---|---|---|---|---|")
    for name, (own, other) in races.items():
        calls = [
            lambda own=own: fits.update(ours=cxd.kmeans(rows, K, **own).centers),
            lambda other=other: fits.update(theirs=KMeans(K, **other).fit(rows).cluster_centers_),
        ]
        ours, theirs = medians(calls, 1)
        inertias = [cx.kmeans(X, K, init=fits[side], max_iter=0).inertia for side in fits]
        ratios = f"{theirs / ours:.1f}x | {inertias[1] / inertias[0]:.3f}"
        print(f"| {name} | {ours:.2f} s | {theirs:.1f} s | {ratios} |")


def traffic(client: Client, X: Any) -> None:
    print("\n| Rows per chunk | k-means, per round | EM (VVV), per round |\n|---|---|---|")
    for n in (N_ROWS // 100, N_ROWS):
        rows, cells = kept(client, X[:n], 8), []
        for fit, init in ((cxd.kmeans, X[:K]), (cxd.gaussian_mixture, da.arange(n) % K)):
            totals = []
            for limit in (2, 12):
                before = bytes_so_far()
                n_rounds = fit(rows, K, init=init, max_iter=limit, tol=0).n_iter
                totals.append(bytes_so_far() - before)
            cells.append(f"{(totals[1] - totals[0]) / (n_rounds - 2) / 1000:,.0f} kB")
        print(f"| {n // 8:,} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    sys.path.append(str(ROOT))  # for the workers, behind the installed clusterx
    X = cx.datasets.clustered(N_ROWS, WIDTH, K).X
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        traffic(client, X)
        race(client, X)


if __name__ == "__main__":
    main()
