"""Bundled tables."""

import dataclasses

import numpy as np

from clusterx._base.types import Array, Labels


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows to cluster.

    Attributes
    ----------
    X : ndarray of shape (n, d)
    labels : ndarray of int32, or None
        The class or cluster that each row came from, where there is one.
    columns : tuple of str, or None
    classes : tuple of str, or None
        The name of each label.
    """

    X: Array
    labels: Labels | None = None
    columns: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        return f"<Dataset: {self.X.shape[0]:,} x {self.X.shape[1]:,} {self.X.dtype}>"


def iris() -> Dataset:
    """Four measurements, in centimetres, of 50 flowers from each of three species of iris.

    Collected by Edgar Anderson (1935), Bulletin of the American Iris Society 59, and published
    by R. A. Fisher (1936), Annals of Eugenics 7.

    Examples
    --------
    >>> flowers = cx.datasets.iris()
    >>> flowers.X[0], flowers.classes[flowers.labels[0]]
    (array([5.1, 3.5, 1.4, 0.2]), 'setosa')
    """
    from importlib.resources import files

    lines = files("clusterx.datasets").joinpath("iris.csv").read_text("utf-8").splitlines()
    cells = np.loadtxt(lines, str, delimiter=",")
    classes, labels = np.unique(cells[1:, -1], return_inverse=True)
    return Dataset(
        cells[1:, :-1].astype(np.float64),
        labels.astype(np.int32),
        tuple(cells[0, :-1].tolist()),
        tuple(classes.tolist()),
    )
