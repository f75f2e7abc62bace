"""The results frozen from R: see reference/README.md."""

import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "reference"


def cases(kind, keep=lambda case: True):
    """Parametrise a test over `X`, `params` and `expected`."""
    return pytest.mark.parametrize(
        ("X", "params", "expected"),
        [
            pytest.param(
                np.loadtxt(FOLDER / case["data"], delimiter=",", skiprows=1, ndmin=2),
                case["params"],
                case["expected"],
                id=f"{number}-{Path(case['data']).stem}",
            )
            for number, case in enumerate(json.loads((FOLDER / f"{kind}.json").read_text()))
            if keep(case)
        ],
    )
