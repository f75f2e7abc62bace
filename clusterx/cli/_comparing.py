"""Two columns of labels, compared."""

from json import dumps

import numpy as np

import clusterx as cx
from clusterx._base.summaries import MAX_ROWS_SHOWN, Summary, TextTable, counted, noted
from clusterx._base.types import Array
from clusterx.cli._numbers import trimmed
from clusterx.cli._outcome import fields_of, in_words, printable
from clusterx.cli._readers import read_sheet
from clusterx.cli._request import FAILURES, Reading
from clusterx.cli._sheet import Sheet


def compare_columns(
    sides: list[tuple[str, str | None]],
    reading: Reading,
    ignore_noise: bool,
    drop_bad_rows: bool,
    json: bool,
) -> str:
    """A side is a file, and its column if that is not the default."""
    sheets, columns = dict[str, Sheet](), []
    for file, name in sides:
        try:
            sheet = sheets[file] = sheets.get(file) or read_sheet(file, reading)
            place = 0 if name is None and len(sheet.names) == 1 else sheet.find(name or "cluster")
            cells = trimmed(sheet.columns[place]).to_numpy(zero_copy_only=False)
            if not drop_bad_rows and (is_empty := cells == "").any():
                raise ValueError(
                    f"{sheet.place(int(is_empty.argmax()))}, column {sheet.names[place]!r}: the "
                    "cell is empty. --drop-bad-rows leaves out such rows"
                )
        except FAILURES as error:
            raise ValueError(f"{file}: {in_words(error).removesuffix(f': {file}')}") from None
        columns.append(cells)
    labels, truth = columns
    if len(labels) != len(truth):
        raise ValueError(
            f"{sides[0][0]} has {counted(len(labels), 'row')}, but {sides[1][0]} has {len(truth):,}"
        )
    is_kept = (labels != "") & (truth != "")
    found = cx.compare(_typed(labels[is_kept]), _typed(truth[is_kept]), ignore_noise=ignore_noise)
    if json:
        return dumps(fields_of(found) | {"accuracy": found.accuracy, "n_rows": int(is_kept.sum())})
    parts = [*found.summary().parts]
    if max(len(found.classes), len(found.true_classes)) <= MAX_ROWS_SHOWN:
        counts = [
            (str(name), [f"{count:,}" for count in column])
            for name, column in zip(found.true_classes, found.table.T, strict=True)
        ]
        parts += ["", TextTable([("label", [*map(str, found.classes)]), *counts])]
    notes = [f"left out {counted(int((~is_kept).sum()), 'row')} with an empty cell"] * (
        not is_kept.all()
    )
    return printable(Summary.of(*parts, *noted(notes)))


def _typed(cells: Array) -> Array:
    """Whole numbers as such, so that -1 is noise and 10 comes after 9."""
    is_whole = all(
        cell.removeprefix("-").isdecimal() and len(cell) < 18 and str(int(cell)) == cell
        for cell in set(cells)
    )
    return cells.astype(np.int64) if is_whole else cells
