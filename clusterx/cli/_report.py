"""One self-contained page about a file's clusters."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import clusterx as cx
from clusterx._base.cells import NamedCells
from clusterx._base.files import replacing
from clusterx._base.result import with_input
from clusterx._base.summaries import Summary, cluster_table
from clusterx.cli._fitting import Fit
from clusterx.cli._outcome import Outcome, summary_of
from clusterx.plot import kinds_of

_MOST_GROUPS = 12
_MOST_COLUMNS = 40
_KINDS = ("clusters", "ellipses", "dendrogram", "silhouette", "graph", "uncertainty")
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }}
h1, h2, div {{ overflow-wrap: anywhere; }}
table {{ display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .2rem .7rem; border-bottom: 1px solid #ddd; white-space: nowrap; }}
img {{ width: 37rem; max-width: 100%; margin-top: 1rem; }}
</style>
<h1>{title}</h1>
{body}
</html>
"""  # noqa: E501


def write_report(path: str, outcome: Outcome) -> None:
    parts = [outcome.heading()._repr_html_()]
    if outcome.fits[0].part.key is not None:
        parts.append(outcome.body()._repr_html_())
    fits = [fit for fit in outcome.fits if not fit.error]
    for fit in fits[:_MOST_GROUPS]:
        title = "Summary" if fit.part.key is None else f"Group {fit.part.key}"
        parts += [
            f"<h2>{escape(title)}</h2>",
            summary_of(fit)._repr_html_(),
            *_details(fit, outcome.command == "cluster-variables"),
        ]
    if len(fits) > _MOST_GROUPS:
        parts.append(f"<p>These are the first {_MOST_GROUPS} of {len(fits):,} groups.</p>")
    page = _PAGE.format(title=escape(f"{outcome.command} of {outcome.file}"), body="\n".join(parts))
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _details(fit: Fit, is_of_columns: bool) -> Iterator[str]:
    own, result = fit.clustering, fit.result
    pictures = [] if own is result else [(result, dict[str, Any]())]
    if isinstance(result, cx.OPTICSResult):
        pictures, own = [(result, fit.cut)], with_input(own, *vars(result)["_input"])
    if is_of_columns:
        pictures = [(result, fit.cut)]
    elif fit.labels is not None:
        kinds = [kind for kind in _KINDS if kind in kinds_of(own)]
        pictures += [
            (own, {"kind": kind} | (fit.cut if kind == "dendrogram" else {}))
            for kind in kinds[("ellipses" in kinds) :]
        ]
        X = fit.part.X
        if (
            isinstance(X, NamedCells)
            and vars(own)["_input"].metric != "precomputed"
            and own.k
            and not np.isnan(X.cells).any()
        ):
            found = cx.describe(X, fit.labels)
            means = dict(
                zip(map(str, X.columns or ()), found.centers.T[:_MOST_COLUMNS], strict=False)
            )
            yield "<h3>Profiles, in the file's units</h3>"
            yield Summary.of(
                "Means", *cluster_table(found.classes, found.sizes, means), *found.summary().parts
            )._repr_html_()
            pictures.append((found, {}))
    yield "<h3>Plots</h3>"
    for subject, options in pictures:
        with contextlib.suppress(ValueError):  # such as the silhouette of one cluster
            yield _image(subject, options)


def _image(result: Any, options: dict[str, Any]) -> str:
    """As SVG with real text, which the browser can set in any script."""
    figure, stream = Figure((6.6, 4.6), dpi=130, layout="constrained"), io.BytesIO()
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "clusterx"}),
        warnings.catch_warnings(action="ignore"),
    ):
        ax = result.plot(ax=figure.subplots(), **options)
        figure.savefig(stream, format="svg", metadata={"Date": None})
    data = base64.b64encode(stream.getvalue()).decode()
    return f'<img alt="{escape(ax.get_title("left"))}" src="data:image/svg+xml;base64,{data}">'
