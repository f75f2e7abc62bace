"""Races clusterx against the peers that are installed. Run `python -m bench --help`."""

import sys
from pathlib import Path

# `python -m bench` puts the checkout on the path, where the sources would hide the installed
# clusterx. This package's own modules are found without it.
ROOT = Path(__file__).resolve().parents[1]
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != ROOT]
