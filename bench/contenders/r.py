"""Peers in R, through one R process that lasts, so that its start is not timed."""

import functools
import shutil
import subprocess

import numpy as np
from numpy import ndarray

from bench.contenders.registry import UnsupportedError

_SERVER = """
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
    X <- matrix(scan(requests, nlines = 1, quiet = TRUE), as.integer(line))
    code <- parse(text = readLines(requests, 1))
    answer <- tryCatch(sprintf("%.17g", eval(code)), error = function(e) gsub("\\n", " ", e))
    cat(answer, "\\n")
    flush(stdout())
}
"""


@functools.cache
def _process() -> subprocess.Popen:
    if not shutil.which("Rscript"):
        raise UnsupportedError("Rscript is not on the PATH")
    pipe = subprocess.PIPE
    return subprocess.Popen(["Rscript", "-e", _SERVER], stdin=pipe, stdout=pipe, text=True)


def evaluate(code: str, X: ndarray) -> ndarray:
    """The numbers that a line of R makes of `X`."""
    process = _process()
    cells = " ".join(map(repr, X.T.ravel().tolist()))
    print(len(X), cells, code, sep="\n", file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer or "Error" in answer:
        raise UnsupportedError(answer.strip() or "R ended")
    return np.array(answer.split(), float)
