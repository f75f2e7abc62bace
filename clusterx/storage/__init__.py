"""Results in files. docs/saving.md gives the format."""

from typing import Any

from clusterx._base.files import PathLike


def load(path: PathLike) -> Any:
    """Open a file that a result's ``save`` wrote, in this release or an earlier one.

    Nothing in the file is run. One that is damaged, foreign or in a newer format gets a
    ``ValueError`` that says which.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cx.kmeans([0, 1, 10, 11], 2, init=[0, 10]).save(f"{folder}/fit.npz")
    ...     cx.load(f"{folder}/fit.npz").predict([12])
    array([1], dtype=int32)
    """
    from clusterx.storage._archive import read

    return read(path)
