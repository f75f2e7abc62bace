import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx.cli.commands import METHODS

from examples import MIXED, PETALS, ROWS, SPECIES
from processes import COMMAND, run_command, run_python

# By method: its options, and the same as keywords.
CALLS = {
    "kmeans": (
        "-k 3 --no-refine --n_init 2 --metric cosine",
        {"k": 3, "refine": False, "n_init": 2, "metric": "cosine"},
    ),
    "kmedoids": (
        "-k 3 --method pam --metric minkowski:3",
        {"k": 3, "method": "pam", "metric": cx.Minkowski(3)},
    ),
    "leader": ("--threshold 1.5", {"threshold": 1.5}),
    "birch": ("--threshold 0.5 -k 3", {"threshold": 0.5, "k": 3}),
    "dbscan": ("--eps 0.4 --min-samples 3", {"eps": 0.4, "min_samples": 3}),
    "gaussian_mixture": ("-k 2 --model EEE --prior", {"k": 2, "model": "EEE", "prior": True}),
    "select_mixture": ("-k 2-3 --models EII,VVV", {"ks": [2, 3], "models": ["EII", "VVV"]}),
    "choose_k": ("--ks 5 --method average", {"ks": 5, "method": "average"}),
    **dict.fromkeys(("maxmin", "hdbscan", "denclue", "sting", "wavecluster", "clique"), ("", {})),
}


@pytest.fixture(autouse=True)
def _with_flowers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.assign(species=SPECIES).to_csv("iris.csv", index=False)


def run(line, **options):
    return run_command(*line.split(), **options)


def labels_in(path="out.csv"):
    return pd.read_csv(path).cluster.tolist()


def test_demo():
    output = run("demo")
    for fact in ("Anderson", "Fisher", "150 rows in 3", "78.8514", "petal_length", "setosa"):
        assert fact in output


def test_help_is_whole_and_loads_no_reader():
    assert {"kmeans", "choose-k", "predict", "compare", "demo"} <= set(run("--help").split())
    assert "--min-cluster-size" in run("hdbscan --help")
    modules = run_python("import sys, clusterx.cli.commands; print(*sys.modules)").split()
    assert not {"pyarrow", "matplotlib", "pandas", "scipy"} & set(modules)


def test_every_method_is_a_command():
    functions = (getattr(cx, name) for name in cx.__all__ if name.islower())
    for function in functions:
        made = getattr(function, "__annotations__", {}).get("return")
        assert (
            not (isinstance(made, type) and issubclass(made, cx.Clustering)) or function in METHODS
        )


@pytest.mark.parametrize(
    "function",
    [each for each in METHODS if each is not cx.cluster_variables],
    ids=lambda each: each.__name__,
)
def test_a_command_gives_the_functions_labels(function):
    name = function.__name__
    words, options = CALLS.get(name, ("-k 2", {"k": 2}))
    if name in ("linkage", "optics"):
        words, cut = ("-k 3", {"k": 3}) if name == "linkage" else ("--eps 0.5", {"eps": 0.5})
        labels = function(PETALS).cut(**cut)
    else:
        result = function(
            PETALS, **options, **{"rng": 5} if "rng" in function.__annotations__ else {}
        )
        labels = getattr(result, "best", result).labels
    facts = json.loads(
        run(
            f"{name} iris.csv -c petal_length,petal_width {words} --seed 5 "
            "-o out.csv --save fit.npz --json"
        )
    )
    assert labels_in() == labels.tolist()
    assert facts["sizes"] == np.bincount(labels + 1)[1:].tolist()
    if name != "optics":
        np.testing.assert_array_equal(cx.load("fit.npz").labels, labels)


def test_columns_are_clustered():
    assert "From left to right" in run("cluster-variables iris.csv")
    run("cluster-variables iris.csv -k 2 -o out.csv --report page.html")
    assert pd.read_csv("out.csv").values.tolist() == [
        [name, int(name == "sepal_width")] for name in ROWS
    ]


def test_the_summary_names_the_columns():
    ROWS.assign(id=range(50), species=SPECIES, w=2, big=ROWS.sepal_width * 1e4).to_csv(
        "in.csv", index=False
    )
    output = run("kmeans in.csv -k 3 --exclude sepal_width --weights w")
    assert "Columns used: sepal_length, petal_length, petal_width, big\n" in output
    assert (
        "Left out: sepal_width (excluded); id (row numbers); species (text); w (weights)" in output
    )
    assert "big spans over 100 times" in output
    assert "id" in json.loads(run("kmeans in.csv -k 3 -c id -c w --json"))["columns"]


@pytest.mark.parametrize("method", ["", "range", "rank"])
def test_predict_scales_and_matches_by_name(method):
    run(f"kmeans --standardize {method} iris.csv -k 3 -o out.csv --save fit.npz")
    fit = cx.kmeans(cx.standardize(ROWS, method or "sd"), 3, rng=0)
    assert labels_in() == fit.labels.tolist()
    ROWS[ROWS.columns[::-1]].assign(extra=1)[-9:].to_csv("new.csv", sep=";", decimal=",")
    run("predict fit.npz new.csv -o out.csv")
    assert labels_in() == fit.labels[-9:].tolist()
    PETALS.to_csv("new.csv")
    assert "there is no column 'sepal_length'" in run("predict fit.npz new.csv", status=1)


def test_gower_uses_text_and_gaps():
    frame = MIXED[[*ROWS, "species"]].assign(code=["007", "012"] * 25)
    frame.rename(index="row {}".format).to_csv("in.csv")
    expected = cx.kmedoids(frame, 4, metric="gower", rng=0).labels.tolist()
    run("kmedoids in.csv -k 4 --metric gower -o out.csv --save fit.npz --report page.html")
    assert labels_in() == expected
    frame[3:6].assign(code=["12", "007", "012"]).to_csv("new.csv", index=False)
    run("predict fit.npz new.csv -o out.csv")
    assert labels_in()[1:] == expected[4:6]


def test_a_matrix_and_a_classifier():
    pd.DataFrame(cx.cdist(ROWS, ROWS)).to_csv("matrix.csv")
    run("linkage matrix.csv --metric precomputed --method average -k 3 -o out.csv")
    assert labels_in() == cx.linkage(ROWS, "average").cut(3).tolist()
    cx.knn_classifier(ROWS, SPECIES, 1).save("fit.npz")
    run("predict fit.npz iris.csv -o out.csv")
    assert labels_in() == SPECIES.tolist()


def test_one_bad_file_does_not_stop_the_rest():
    Path("bad.csv").write_text("a\n1\n")
    ROWS.to_parquet("more.parquet")
    done = subprocess.run(
        [
            COMMAND,
            *[
                "kmeans",
                "bad.csv",
                "iris.csv",
                "none.csv",
                "more.parquet",
                "-k",
                "3",
                "-o",
                "out",
                "--json",
            ],
        ],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)
    assert ["error" in json.loads(line) for line in done.stdout.splitlines()] == [
        True,
        False,
        True,
        False,
    ]
    assert sorted(os.listdir("out")) == ["iris.csv", "more.csv"]
    assert labels_in("out/iris.csv") == labels_in("out/more.csv")


@pytest.mark.parametrize("name", ["kmeans", "cure"])
def test_groups_are_fitted_apart(name):
    groups = np.array(["lone", *["b", "a"] * 24, "b"])
    ROWS.assign(site=groups).to_csv("in.csv", index=False)
    errors = run(
        f"{name} in.csv -k 2 --by site --standardize -o out.csv --save fit.npz --report page.html",
        status=1,
    )
    assert errors.startswith("Error: in.csv: group 'lone': k is 2")
    found = np.array(labels_in())
    assert np.isnan(found[0])
    for key in "ab":
        own = getattr(cx, name)(cx.standardize(ROWS[groups == key]), 2, rng=0)
        np.testing.assert_array_equal(found[groups == key], own.labels)
    np.testing.assert_array_equal(cx.load("fit.npz").labels[1:], found[1:])
    run("predict fit.npz in.csv --by site -o again.csv", status=1)
    np.testing.assert_array_equal(labels_in("again.csv"), found)


def test_compare():
    run("kmeans iris.csv -k 3 -o out.csv")
    expected = cx.compare(labels_in(), SPECIES).ari
    assert json.loads(run("compare out.csv --truth species --json"))["ari"] == expected
    assert f"ari  {expected:.4f}" in run("compare out.csv iris.csv --truth species")
    assert "iris.csv: there is no column 'cluster'" in run("compare out.csv iris.csv", status=1)


@pytest.mark.parametrize(
    ("line", "status", "fault"),
    [
        ("kmeans iris.csv", 2, "Missing option '-k'"),
        ("kmeans iris.csv -k 2 --encoding rot13", 2, "'rot13' is not an encoding"),
        ("linkage iris.csv", 2, "Give one of -k and --height"),
        ("kmeans iris.csv -k 0", 1, "k must be at least 1"),
        (
            "kmeans iris.csv -k 2 -c species",
            1,
            "line 2, column 'species': 'setosa' is not a number",
        ),
        ("kmeans iris.csv -k 2 -o ./iris.csv", 1, "is an input, and is never written over"),
        ("kmeans iris.csv -k 2 -o .", 1, "is an input, and is never written over"),
        ("kmeans iris.csv -k 2 --report link.csv", 1, "is an input, and is never written over"),
        ("kmeans iris.csv -k 2 -o out.csv --save out.csv", 1, "two outputs would both be out.csv"),
        ("kmeans iris.csv link.csv -k 2 -o out.csv", 1, "--output must be a folder"),
        ("kmeans iris.csv -k 2 -o no/out.csv", 1, "there is no folder no"),
        ("predict iris.csv iris.csv", 1, "iris.csv is not a saved clusterx result"),
    ],
)
def test_errors_are_short(line, status, fault):
    os.link("iris.csv", "link.csv")
    before = Path("iris.csv").read_bytes()
    errors = run(line, status=status)
    assert fault in errors
    assert errors.count("\n") <= 2
    assert (Path("iris.csv").read_bytes(), sorted(os.listdir())) == (
        before,
        ["iris.csv", "link.csv"],
    )


def test_names_stay_text_in_the_report_and_the_terminal():
    names = ["<script>alert(1)</script>", "a\x1b[2J", "$^^$", "重さ"]
    ROWS.set_axis(names, axis=1).to_csv("<b>.csv" if os.name == "posix" else "b.csv", index=False)
    output = run(f"select-mixture {'<b>' if os.name == 'posix' else 'b'}.csv --report page.html")
    page = Path("page.html").read_text("utf-8")
    assert "\x1b" not in output
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search("<script|<b>|https?:", page)
    assert page.count('src="data:image/svg+xml') == page.count("<img") >= 5


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only():
    import pty
    import termios

    np.save("big.npy", np.random.default_rng(0).random((300_000, 20)))
    words = [COMMAND, *["kmeans", "big.npy", "-k", "900", "--no-refine", "--threads", "1"]]
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    with subprocess.Popen(words, stderr=writer, stdout=subprocess.DEVNULL) as process:
        os.close(writer)
        assert b"big.npy:" in os.read(reader, 100)
        process.send_signal(2)
        assert process.wait() == 130
    os.close(reader)
    assert not subprocess.run([*words, "--max-iter", "12"], capture_output=True).stderr
