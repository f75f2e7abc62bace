import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
from matplotlib import pyplot

import clusterx as cx
from clusterx import _kernels
from clusterx._base.extras import require

from processes import run_python

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text("utf-8")
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(cx.__path__, "clusterx.")
    if "._" not in module.name or module.name == "clusterx._base.config"
]


def test_docstring_examples():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"cx": cx, "np": np})
        for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
    pyplot.close("all")


def test_import_loads_no_extra():
    script = "import sys, clusterx; print(*sys.modules)"
    heavy = {
        "scipy",
        "narwhals",
        "pandas",
        "click",
        "tqdm",
        "numpy.random",
        "numpy.ma",
        "matplotlib",
    }
    assert not heavy & set(run_python(script).split())


@pytest.mark.parametrize("level", _kernels.usable_levels())
def test_a_level_can_be_forced(level):
    script = "import sys, clusterx as cx; cx.pdist([1, 2]); cx.show_config(); print(*sys.modules)"
    output = run_python(script, CLUSTERX_ISA=level)
    assert f"level:    {level}" in output
    assert re.findall(r"dense_pairs_(\w+)_64", output) == [level]


def test_a_level_that_cannot_run_is_refused():
    with pytest.raises(
        AssertionError, match="CLUSTERX_ISA=neon9 cannot run here: choose from baseline"
    ):
        run_python("import clusterx as cx; cx.pdist([1, 2])", CLUSTERX_ISA="neon9")


def test_the_source_folder_says_what_to_do():
    """Without `site`, as no installation of clusterx may step in."""
    script = f"import sys; sys.path.append({str(Path(np.__file__).parents[1])!r}); import clusterx"
    done = subprocess.run(
        [sys.executable, "-BSc", script], cwd=ROOT, capture_output=True, text=True
    )
    assert "ImportError: clusterx was imported from its source folder" in done.stderr


def test_a_missing_extra_names_the_command():
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        require("not_a_module", "plot", "Drawing")


def test_iris_is_fishers():
    flowers, theirs = cx.datasets.iris(), sklearn.datasets.load_iris()
    np.testing.assert_array_equal(flowers.X, theirs.data)
    np.testing.assert_array_equal(flowers.labels, theirs.target)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("clustered", (4, 3)),
        ("gaussian", (4,)),
        ("embeddings", (8,)),
        ("bits", (9,)),
        ("patches", ()),
        ("pixels", ()),
    ],
)
def test_generators_follow_their_seed(name, sizes):
    first, again, other = (getattr(cx.datasets, name)(50, *sizes, rng=s).X for s in (1, 1, 2))
    assert len(first) == 50
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
