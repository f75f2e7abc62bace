"""Scripts in a fresh interpreter, for what cannot be undone in this one."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

COMMAND = shutil.which("clusterx", path=Path(sys.executable).parent) or "clusterx"


def run_command(*words, stdin=b"", status=0):
    """What the installed command prints, or if it is to fail, its errors."""
    done = subprocess.run(
        [COMMAND, *map(str, words)], input=stdin, capture_output=True, timeout=120
    )
    output, errors = (
        stream.decode().replace("\r\n", "\n") for stream in (done.stdout, done.stderr)
    )
    assert done.returncode == status, errors
    assert "Traceback" not in errors
    return errors if status else output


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
