import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clusterx as cx

ROOT = Path(__file__).parents[1]


def bench(*arguments, env=None):
    command = [sys.executable, "-m", "bench", "--rounds=1", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)


def test_a_race_of_each_kind(tmp_path):
    done = bench(
        *[
            "lloyd-few",
            "kmeans-tiny",
            "cdist-narrow",
            "pdist-jaccard",
            "linkage-centroid",
            "em-diagonal",
            "mixture-tiny",
            "--scale=0.02",
        ],
        *["--peer=scikit-learn", "--peer=SciPy"],
        *["--json", tmp_path / "races.json", "--chart", tmp_path / "races.svg"],
    )
    assert done.returncode == 0, done.stderr
    races = json.loads((tmp_path / "races.json").read_text())["races"]
    assert len(races) == 7
    for race in races:
        assert all(entry["counts"] for entry in race["entries"].values())
        assert race["ratio"] > 0
        assert race["name"] in (tmp_path / "races.svg").read_text()


def test_only_missing_peers_go_to_the_spare_python(tmp_path):
    spare = tmp_path / "python"
    spare.write_text("#!/bin/sh\necho the spare one ran >&2\n")
    spare.chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['fastcluster'] = None")
    done = bench(
        "linkage-tiny",
        *["--peer=fastcluster", "--peer=SciPy", "--spare-python", spare],
        *["--json", tmp_path / "races.json"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    entries = json.loads((tmp_path / "races.json").read_text())["races"][0]["entries"]
    assert entries["fastcluster"]["note"] == "failed: the spare one ran"
    assert entries["SciPy"]["counts"]


def test_a_worker_needs_no_clusterx():
    script = "import sys; sys.modules['clusterx'] = None; import bench.worker"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_a_wrong_answer_does_not_count():
    script = """if True:
        import numpy as np
        from bench.checks import CHECKS
        from bench.contenders import CONTENDERS, OURS, classical
        X = np.array([[0.0], [1], [10], [11]])
        good, bad = np.array([[0.5], [10.5]]), np.array([[0.0], [7]])
        for task, check in CHECKS.items():
            peer, sides, rows = CONTENDERS[task][OURS], (good, bad), X
            if task == "batch":
                rows, sides = X[None], np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
            if task in classical.TASKS or "dbscan" in task:
                sides = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
            if task == "medoids":
                rows, sides = abs(X - X.T), np.array([[0, 2], [0, 1]])
            if task in ("mixture", "select"):
                sides = [np.array([[5, 0.5, mean, 1] for [mean] in side]) for side in sides]
            inputs = {"X": rows, "_truth": sides[0]}
            print(*(check(inputs, [ours], [sides[0]], peer).counts for ours in sides))
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert set(output.splitlines()) == {"True False"}


def test_the_users_own_tables(tmp_path):
    X = cx.datasets.iris().X
    np.savetxt(tmp_path / "a.data.gz", X)
    (tmp_path / "a.labels0.gz").write_bytes(gzip.compress(b"1\n2\n3\n"))
    rows = "\r\n".join(" ; ".join(map(str, row)) + ";" for row in X)
    (tmp_path / "b.csv").write_text(f"w;x;y;z;\r\n\r\n{rows}\r\n;;;\r\n", "utf-8-sig", newline="")
    (tmp_path / "b.labels").write_text("1\n2\n3\n")
    done = bench("--data", tmp_path, "--peer=none")
    assert done.stdout.count("inertia 78.8514 to 78.8514") == 4, done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            b"a;b\n1,5;2,5\n",
            "line 2, column 1 is '1,5', not a number. Write numbers with a decimal point",
        ),
        (b"Title\na,b\n1,2\n", "line 2 is more text"),
        (b"1,2\n3,\n", "line 2, column 2 is ''"),
        (b"1,2\n3,nan\n", "data row 2 is not finite"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (b"", "it is empty"),
    ],
)
def test_an_unreadable_table_is_explained(text, message, tmp_path):
    (tmp_path / "table.csv").write_bytes(text)
    done = bench("--data", tmp_path, "-k2")
    assert done.returncode == 1
    assert done.stderr.startswith("error: table.csv")
    assert message in done.stderr
