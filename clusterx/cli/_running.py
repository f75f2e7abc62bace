"""A command's course: read each file, fit or predict, write, and tell."""

import contextlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np
import pyarrow as pa

from clusterx._base.extras import require
from clusterx._base.labels import coded, grouped
from clusterx._base.threads import thread_count
from clusterx._batch.results import Batch, packed_fields
from clusterx.cli._destinations import destinations
from clusterx.cli._fitting import Fit, Part
from clusterx.cli._numbers import trimmed
from clusterx.cli._outcome import Outcome, in_words, printable
from clusterx.cli._readers import read_sheet
from clusterx.cli._request import FAILURES, Request
from clusterx.cli._selection import Selection, Wanted, select
from clusterx.cli._sheet import Sheet
from clusterx.cli._writers import write_sheet

_UNEVEN_SPREADS = 100
_FREE_OF_UNITS = ("gower", "mahalanobis", "precomputed", "jaccard", "hamming", "canberra")


def run_files(request: Request, fit: Callable[[list[Part], Any], list[Fit]]) -> int:
    """Returns the exit status. A bad file or group does not stop the others."""
    all_paths = destinations(
        request.files,
        request.also_read,
        output=request.output,
        save=request.save,
        report=request.report,
    )
    if request.report:
        require("matplotlib", "plot", "--report")
    pa.set_cpu_count(thread_count(request.threads))
    status = 0
    for number, (file, paths) in enumerate(zip(request.files, all_paths, strict=True)):
        name = "standard input" if file == "-" else file
        try:
            outcome = _run_file(file, name, paths, request, fit)
        except BrokenPipeError:
            raise
        except FAILURES as error:
            words = in_words(error).removesuffix(f": {file}")
            faults, facts, text = [words], {"file": name, "error": words}, None
        else:
            faults = [
                f"group {each.part.key!r}: {in_words(each.error)}"
                for each in outcome.fits
                if each.error
            ]
            facts, text = (
                (outcome.facts(), None)
                if request.json
                else ({}, "\n" * bool(number) + str(outcome))
            )
        if request.json or text:
            click.echo(json.dumps(facts) if request.json else text, err=request.output == "-")
        for fault in faults:
            click.echo(printable(f"Error: {name}: {fault}"), err=True)
            status = 1
    return status


def _run_file(
    file: str,
    name: str,
    paths: dict[str, str],
    request: Request,
    fit: Callable[[list[Part], Any], list[Fit]],
) -> Outcome:
    sheet = read_sheet(file, request.reading)
    selection = select(sheet, _wanted(sheet, request), request.reading.decimal)
    with warnings.catch_warnings(record=True, action="always") as caught, _bar(name) as bar:
        fits = fit(_parts(sheet, selection, request), bar)
    for each in fits:
        each.error = each.error and _placed(each.error, sheet, each.part)
    if request.by is None and fits[0].error:
        raise fits[0].error
    notes = [*sheet.notes, *selection.notes, *_unit_notes(selection, request)]
    notes += dict.fromkeys(
        str(warning.message).replace("max_iter", "--max-iter") for warning in caught or ()
    )
    outcome = Outcome(
        name,
        request.command,
        sheet.n_rows,
        selection.names,
        selection.left_out,
        request.standardize,
        fits,
        notes,
    )
    for option, path in paths.items() if not all(each.error for each in fits) else ():
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        if option == "output":
            notes += write_sheet(
                path, *_labelled(sheet, selection, fits, request), request.keep_formulas
            )
        elif option == "save":
            (fits[0].stored if request.by is None else _batch(fits)).save(path)
        else:
            from clusterx.cli._report import write_report

            write_report(path, outcome)
        outcome.written += [path] * (path != "-")
    return outcome


def _wanted(sheet: Sheet, request: Request) -> Wanted:
    excluded = dict.fromkeys(sheet.find_all(request.exclude), "excluded")
    roles = {"groups": request.by, "weights": request.weights, "names": request.names}
    excluded |= {sheet.find(name): role for role, name in roles.items() if name is not None}
    return Wanted(
        sheet.find_all(request.columns),
        excluded,
        request.metric,
        request.metric == "gower" or request.skip_missing,
        None if request.texts is None else [*map(sheet.find, request.texts)],
        None if request.weights is None else sheet.find(request.weights),
        request.drop_bad_rows,
    )


def _parts(sheet: Sheet, selection: Selection, request: Request) -> list[Part]:
    def texts(name: str) -> Any:
        return trimmed(sheet.columns[sheet.find(name)]).take(selection.rows)

    rows, weights = selection.rows, selection.weights
    names = None if request.names is None else np.array(texts(request.names).to_pylist(), object)
    if request.by is None:
        return [
            Part(None, rows, selection.rows_of(), weights, None if names is None else list(names))
        ]
    encoded = texts(request.by).combine_chunks().dictionary_encode()
    ranks, keys = coded(np.array(encoded.dictionary.to_pylist(), object), "the groups")
    order, offsets = grouped(ranks[encoded.indices.to_numpy()], len(keys))
    return [
        Part(
            key,
            rows[own],
            selection.rows_of(own),
            None if weights is None else weights[own],
            None if names is None else list(names[own]),
        )
        for key, own in zip(keys, np.split(order, offsets[1:-1]), strict=True)
    ]


@contextlib.contextmanager
def _bar(name: str) -> Iterator[Any]:
    if not sys.stderr.isatty():
        yield False
        return
    tqdm = require("tqdm", "progress", "The progress bar").tqdm
    with tqdm(desc=printable(name), unit=" steps", delay=0.5, leave=False) as bar:
        yield bar


def _placed(error: Exception, sheet: Sheet, part: Part) -> Exception:
    """With the file's lines for the table's rows."""
    text = re.sub(
        r"row (\d+) of X", lambda found: sheet.place(int(part.rows[int(found[1])])), str(error)
    )
    return error if text == str(error) else ValueError(text)


def _unit_notes(selection: Selection, request: Request) -> list[str]:
    if request.standardize or not request.depends_on_units or request.metric in _FREE_OF_UNITS:
        return []
    sample = selection.table[:: len(selection.table) // 1000 + 1]
    spans = np.fmax.reduce(sample) / 2 - np.fmin.reduce(sample) / 2
    if not (spans.max() / _UNEVEN_SPREADS > spans[spans > 0]).any():
        return []
    widest = selection.names[spans.argmax()]
    return [
        f"{widest} spans over {_UNEVEN_SPREADS} times as much as another column, and "
        "outweighs it. --standardize evens them out"
    ]


def _labelled(
    sheet: Sheet, selection: Selection, fits: list[Fit], request: Request
) -> tuple[Sheet, Any, Any]:
    """The sheet to write, its labels, and its numeric columns."""
    found = [(fit.part.rows, fit.labels) for fit in fits if fit.labels is not None]
    if request.command == "cluster-variables":
        return Sheet(["column"], [pa.array(selection.names)], str), pa.array(found[0][1]), {}
    rows, labels = (np.concatenate(side) for side in zip(*found, strict=True))
    places = np.full(sheet.n_rows, -1)
    places[rows] = np.arange(len(rows))
    values = pa.array([*map(str, labels)] if labels.dtype.kind == "O" else labels)
    return sheet, values.take(pa.array(places, mask=places < 0)), selection.numbers


def _batch(fits: list[Fit]) -> Batch[Any]:
    results = [fit.stored for fit in fits]
    errors = {index: fit.error for index, fit in enumerate(fits) if fit.error}
    rows = np.concatenate([fit.part.rows for fit in fits])
    offsets = np.cumsum([0, *(len(fit.part.rows) for fit in fits)])
    kind = next(type(result) for result in results if not isinstance(result, Exception))
    keys = np.array([fit.part.key for fit in fits], object)
    return Batch(
        keys, errors, len(fits), kind, packed_fields(results), rows.argsort().argsort(), offsets
    )
