"""Writing the Newick format, without recursion."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from clusterx._base.types import Array
from clusterx.hierarchy import _nodes

# Readers turn a bare underscore into a space, and some give the other marks a meaning.
_NEEDS_NO_QUOTES = re.compile(r"""[^\s()\[\]{}'":;,_=\\]+""")


def _quoted(name: Hashable) -> str:
    text = str(name)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else "'" + text.replace("'", "''") + "'"


def newick(matrix: Array, names: Sequence[Hashable]) -> str:
    """Each node writes its text where it ends, and a leaf opens the brackets that start with it."""
    n = len(names)
    starts, sizes = _nodes.starts(matrix), _nodes.sizes(matrix)
    heights = np.concatenate([np.zeros(n), matrix[:, 2]])
    lengths = heights[_nodes.parents(matrix)] - heights
    n_opened = np.bincount(starts[n:], minlength=n)[starts[:n]]
    heads = [
        "(" * count + _quoted(name) for count, name in zip(n_opened.tolist(), names, strict=True)
    ]
    heads += [")"] * (n - 1)
    tails = [f":{length!r}" for length in lengths.tolist()]
    for left in _nodes.children(matrix)[:, 0].tolist():
        tails[left] += ","
    tails[-1] = ";"
    return "".join(
        [heads[node] + tails[node] for node in np.lexsort([sizes, starts + sizes]).tolist()]
    )
