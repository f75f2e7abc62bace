"""Scripts in a fresh interpreter, for what cannot be undone in this one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run_python(script, **variables):
    """The script's output. It can import the tests' helpers."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=Path(__file__).parent,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
