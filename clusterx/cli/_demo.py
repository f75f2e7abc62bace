"""A first look, on the bundled iris table."""

import dataclasses

import click
import numpy as np

import clusterx as cx
from clusterx._base.summaries import TextTable


@click.command()
def demo() -> None:
    """Cluster the bundled iris table, and print a summary."""
    flowers = cx.datasets.iris()
    assert flowers.labels is not None
    assert flowers.classes is not None
    fit = cx.kmeans(flowers.X, 3, rng=0)
    fit = dataclasses.replace(fit, columns=flowers.columns)
    counts = [
        (name, list(map(str, np.bincount(fit.labels[flowers.labels == label], minlength=fit.k))))
        for label, name in enumerate(flowers.classes)
    ]
    click.echo(
        "Iris flowers, in cm: collected by E. Anderson (1935), published by R. A. Fisher (1936)"
    )
    click.echo(f"\n{fit.summary()}\n\nThe species, which the fit did not see, by cluster:\n")
    click.echo(TextTable([("cluster", list(map(str, range(fit.k)))), *counts]))
    click.echo()
    cx.show_config()
