"""The command's verbs. Each imports what reads and writes tables only when it runs."""

import functools
import inspect
import io
import sys
from collections.abc import Callable
from typing import Any

import click

import clusterx as cx
from clusterx._base.extras import require
from clusterx.cli import _options
from clusterx.cli._demo import demo
from clusterx.cli._fitting import fit_parts, predict_parts
from clusterx.cli._options import option
from clusterx.cli._outcome import in_words, printable
from clusterx.cli._request import FAILURES, Reading, Request
from clusterx.distance.scaling import METHODS as SCALINGS

METHODS: tuple[Callable[..., Any], ...] = (
    *(cx.kmeans, cx.kmedoids, cx.bisecting_kmeans, cx.minibatch_kmeans, cx.genetic_kmeans),
    *(cx.isodata, cx.leader, cx.maxmin, cx.linkage, cx.cluster_variables, cx.birch, cx.cure),
    *(cx.chameleon, cx.gaussian_mixture, cx.select_mixture, cx.bayesian_mixture, cx.dbscan),
    *(cx.optics, cx.hdbscan, cx.denclue, cx.sting, cx.wavecluster, cx.clique, cx.choose_k),
)
_FREE_OF_UNITS = (
    "gaussian-mixture",
    "select-mixture",
    "bayesian-mixture",
    "clique",
    "cluster-variables",
)


@click.group(
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda word: word.replace("_", "-"),
    }
)
@click.version_option(cx.__version__)
def clusterx() -> None:
    """Exact, fast clustering of CSV, TSV, Parquet, xlsx and .npy files, or - for standard input.

    For example: clusterx kmeans customers.csv -k 4 --standardize -o clustered.csv
    """


def run() -> int:
    """Returns the exit status: 1 for bad input, and 2 for bad usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    for place, (word, following) in enumerate(zip(words, [*words[1:], ""], strict=False)):
        if word in ("--standardize", "--standardise") and following not in SCALINGS:
            words[place] += "=sd"  # click would take a file's name for its value
    try:
        return int(clusterx.main(words or ["--help"], "clusterx", standalone_mode=False) or 0)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "clusterx"
        message, status = f"{' '.join(error.format_message().split())}\nTry '{command} --help'.", 2
    except click.Abort:
        message, status = "interrupted", 130
    except FAILURES as error:
        message, status = in_words(error), 1
    click.echo(printable(f"Error: {message}"), err=True)
    return status


def _run_files(request: Request, fit: Callable[..., Any]) -> int:
    require("pyarrow", "cli", "Reading tables")
    from clusterx.cli._running import run_files

    return run_files(request, fit)


def _metric(request: Request) -> Any:
    name, _, power = (request.metric or "").partition(":")
    if name == "minkowski" and not power.replace(".", "", 1).isdecimal():
        raise click.UsageError("The Minkowski metric needs its exponent, as in minkowski:3.")
    if request.standardize and (request.skip_missing or name in ("gower", "precomputed")):
        raise click.UsageError(
            f"--standardize does not go with {'--skip-missing' if request.skip_missing else name}."
        )
    metric: Any = cx.Minkowski(float(power)) if name == "minkowski" else request.metric
    return cx.SkipMissing(metric) if request.skip_missing and name != "gower" else metric


def _fit(
    function: Callable[..., Any], command: str, cut_names: list[str], /, seed: int, **options: Any
) -> int:
    request, takes = Request.taken_from(command, options), inspect.signature(function).parameters
    request.depends_on_units = command not in _FREE_OF_UNITS
    given = {name: value for name, value in options.items() if value is not None}
    cut = {name: given.pop(name) for name in cut_names if name in given}
    is_optional = function is cx.cluster_variables and not request.output
    if len(cut) > 1 or (cut_names and not cut and not is_optional):
        raise click.UsageError(
            f"Give one of --{cut_names[0]} and --{cut_names[1]}.".replace("--k", "-k")
        )
    shared = {"metric": _metric(request), "rng": seed}
    given |= {name: value for name, value in shared.items() if name in takes and value is not None}

    def fit(parts: Any, bar: Any) -> Any:
        watched = {"progress": bar} if "progress" in takes else {}
        return fit_parts(
            function,
            parts,
            given | watched | {"n_threads": request.threads},
            cut,
            request.standardize,
        )

    return _run_files(request, fit)


def _method_command(function: Callable[..., Any]) -> click.Command:
    cuts, others = [], [] if function is cx.cluster_variables else [_options.by()]
    if function in (cx.linkage, cx.cluster_variables):
        cuts = [
            option("-k", "--k", type=int, help="Cut the tree into this many clusters."),
            option("--height", type=float, help="Or cut it at this height."),
        ]
    elif function is cx.optics:
        cuts = [
            option("--eps", type=float, help="Cut at this distance, as DBSCAN would."),
            option(
                "--xi", type=float, help="Or take the valleys with sides this steep, such as 0.05."
            ),
        ]
    if function is cx.linkage:
        others.append(option("--names", metavar="COLUMN", help="Name the tree's leaves by this."))
    name = function.__name__.replace("_", "-")
    summary = " ".join(
        (inspect.getdoc(function) or "").partition("\n\n")[0].replace("`", "").split()
    )
    return click.Command(
        name,
        help=summary,
        callback=functools.partial(_fit, function, name, [str(each.name) for each in cuts]),
        params=[
            *cuts,
            *_options.own(function),
            *_options.tables(),
            *others,
            *_options.fitting(function),
            *_options.reading(),
        ],
    )


for _function in METHODS:
    clusterx.add_command(_method_command(_function))
clusterx.add_command(demo)


@clusterx.command(
    params=[
        click.Argument(["saved"], metavar="SAVED.npz"),
        *_options.tables(),
        _options.by(),
        *_options.reading(),
    ]
)
def predict(saved: str, **options: Any) -> int:
    """Label new rows by a saved result, with its scaling. Columns are matched by name."""
    request, result = Request.taken_from("predict", options), cx.load(saved)
    is_batch = isinstance(result, cx.batch.Batch)
    if is_batch != (request.by is not None) or (is_batch and result.keys is None):
        raise click.UsageError(
            "--by goes with a result that was fitted by groups, and only with that."
        )
    one = (
        next((item for item in result if not isinstance(item, Exception)), None)
        if is_batch
        else result
    )
    fit = getattr(one, "result", one)
    if not hasattr(fit, "predict"):
        raise ValueError(f"{saved} holds a {type(fit).__name__}, which cannot label new rows")
    columns, request.also_read = getattr(one, "columns", None), [saved]
    request.standardize = one.method if isinstance(one, cx.ScaledResult) else None
    if exemplars := getattr(fit, "_exemplars", None):
        data, metric = exemplars.items[:2]
        columns = getattr(data, "columns", None)
        request.metric = "gower" if isinstance(metric, cx.Gower) else None
        request.skip_missing = isinstance(metric, cx.SkipMissing)
        if columns and request.metric:
            request.texts = [
                str(name)
                for name, column in zip(columns, data.by_column, strict=True)
                if column.kind == "text"
            ]
    request.columns = request.columns or [*map(str, columns or ())]
    return _run_files(request, lambda parts, bar: predict_parts(result, parts, request.threads))


@clusterx.command(params=_options.reading())
@click.argument("file")
@click.argument("other", required=False)
@click.option("--labels", metavar="COLUMN", help="Of FILE. The default is cluster.")
@click.option(
    "--truth", metavar="COLUMN", help="Of OTHER, where the default is cluster too, or else of FILE."
)
@click.option("--ignore-noise", is_flag=True, help="Leave out the rows labelled -1.")
def compare(
    file: str, other: str | None, labels: str | None, truth: str | None, **options: Any
) -> None:
    """Compare two columns of labels, of one file or of two with the same rows."""
    if other is None and truth is None:
        raise click.UsageError("Give a second file, or the other column with --truth.")
    require("pyarrow", "cli", "Reading tables")
    from clusterx.cli._comparing import compare_columns

    click.echo(
        compare_columns(
            [(file, labels), (other or file, truth)], Reading.taken_from(options), **options
        )
    )
