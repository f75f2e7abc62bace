"""The command's verbs."""

import dataclasses

import click
import numpy as np

import clusterx as cx
from clusterx._base.summaries import TextTable


@click.group()
@click.version_option(cx.__version__)
def clusterx() -> None:
    """Exact, fast clustering."""


@clusterx.command()
def demo() -> None:
    """Cluster the bundled iris table, and print a summary."""
    flowers = cx.datasets.iris()
    assert flowers.labels is not None
    assert flowers.classes is not None
    try:
        fit = cx.kmeans(flowers.X, 3, rng=0)
    except RuntimeError as error:  # CLUSTERX_ISA names a level that cannot run
        raise click.ClickException(str(error)) from None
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
