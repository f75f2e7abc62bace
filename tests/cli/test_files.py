"""Files as people save them, through the installed command."""

import csv
import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import clusterx as cx

from processes import run_command

NAMES = ["größe", "weight", "price"]
X = (cx.datasets.clustered(40, 3, 3, rng=1).X * [1, 10, 300]).round(2)
TOWNS = [f"Town {i}" for i in range(len(X))]
FIT = cx.kmeans(X, 3, rng=0)
FRAME = pd.DataFrame(X, columns=NAMES).assign(town=TOWNS)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def joined(*lines):
    return "\n".join(lines) + "\n"


def written(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def fitted(data, *options, status=0):
    with open("in.csv", "wb") as file:
        file.write(data if isinstance(data, bytes) else data.encode())
    output = run_command(
        "kmeans", "in.csv", "-k", 3, "-o", "out.csv", "--json", *options, status=status
    )
    return output if status else json.loads(output)


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def in_bytes(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": CLEAN,
    "semicolons": written(sep=";"),
    "decimal commas": written(sep=";", decimal=","),
    "quoted decimal commas": written(decimal=","),
    "tabs": written(sep="\t"),
    "tabs and decimal commas": written(sep="\t", decimal=","),
    "bars": written(sep="|"),
    "aligned by spaces": FRAME[NAMES].to_string(index=False),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces round cells": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "spaces round quotes": written(FRAME.assign(town="a, b"), quoting=csv.QUOTE_ALL).replace(
        '","', '" , "'
    ),
    "lines in a cell": written(FRAME.assign(town='two\n"lines"')),
    "title": joined("Survey of 2020, all towns", "", HEADER, *LINES),
    "padded title": joined("Survey,,,", "Year,2020,,", ",,,", HEADER, *LINES),
    "title with four parts": joined("Size, weight, price, town", "", HEADER, *LINES),
    "title and semicolons": "Sizes, by town\n" + written(sep=";", decimal=","),
    "declared separator": "sep=;\n" + written(sep=";"),
    "empty rows": joined("", HEADER, "", *LINES[:9], "", ",,,", *LINES[9:], ",,,", ""),
    "blank rows": joined(HEADER, *LINES[:9], "  ", *LINES[9:], " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "no header": joined(*LINES),
    "no header, but a title": joined("Survey", *LINES),
    "no header, decimal commas": written(sep=";", decimal=",", header=False),
    "years for names": written(header=["2019", "2020", "2021", "town"]),
    "numbers for names": written(pd.DataFrame(X)),
    "pandas' index": written(index=True),
    "R's row names": written(index=True, index_label=False),
    "row numbers": written(FRAME.assign(n=range(101, 141))),
    "identifiers": written(FRAME.assign(customer_id=np.arange(40) * 7 % 40 * 1001)),
    "codes": written(FRAME.assign(zip=[f"{i * 37 % 200:03}" for i in range(40)])),
    "dates": written(
        FRAME.assign(day=pd.date_range("2020-01-01", periods=40).strftime("%d.%m.%Y"))
    ),
    "thousands and money": written(FRAME.assign(price=FRAME.price.map("${:,.2f}".format))),
    "German money": written(
        FRAME.assign(price=FRAME.price.map(german) + "\xa0€"), sep=";", decimal=","
    ),
    "per cent": written(FRAME.assign(weight=FRAME.weight.map("{:.0%}".format))),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CLEAN),
    "totals": CLEAN + ",".join([*map(str, X.sum(axis=0).round(2)), "Total"]),
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": in_bytes(FRAME.to_parquet),
    "xlsx": in_bytes(lambda stream: FRAME.to_excel(stream, startrow=2, startcol=1)),
    "npy": in_bytes(lambda stream: np.save(stream, np.asfortranarray(X.astype(">f8")))),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form):
    facts = fitted(FORMS[form])
    assert (facts["centers"], facts["inertia"]) == (FIT.centers.tolist(), FIT.inertia)
    header, *rows = rows_of("out.csv")
    assert header[-1] == "cluster"
    assert [row[-1] for row in rows] == [*map(str, FIT.labels), *[""] * (form == "totals")]
    if not re.search("no header|for names|npy", form):
        assert facts["columns"] == NAMES


@pytest.mark.parametrize("form", ["decimal commas", "Parquet", "xlsx"])
def test_standard_input_and_output(form):
    data = FORMS[form]
    output = run_command(
        "kmeans", "-", "-k", 3, "-o", "-", stdin=data.encode() if isinstance(data, str) else data
    )
    assert pd.read_csv(io.StringIO(output)).cluster.tolist() == FIT.labels.tolist()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1,5\n2,5\n9\n", [1.5, 2.5, 9]),
        ("Lengths\nx\n1.5\n\n2.5\n9\n", [1.5, 2.5, 9]),
        ("1\n2\n9\n", [1, 2, 9]),
        ("name;x\na;1,500\nb;2,25\nc;9\n", [1.5, 2.25, 9]),
        ("name\tx\na\t1.500\nb\t2.250\nc\t9.000\n", [1.5, 2.25, 9]),
        ('name,x\na,"(1,500.0)"\nb,2\nc,9\n', [-1500, 2, 9]),
        ("name,x\na;b,1\nc;d,2\ne;f,9\n", [1, 2, 9]),
    ],
)
def test_one_column_of_numbers(text, values):
    assert sorted(center for [center] in fitted(text)["centers"]) == values


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_or_refused(encoding):
    assert "--encoding" in fitted(CLEAN.encode(encoding), status=1)
    assert fitted(CLEAN.encode(encoding), "--encoding", encoding)["columns"] == NAMES
    assert rows_of("out.csv")[0][0] == "größe"


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("1,heavy,3,a", "line 14, column 'weight': 'heavy' is not a number. --drop-bad-rows"),
        ("1,,3,a", "line 14, column 'weight': the cell is empty. --drop-bad-rows"),
        ("1,2,inf,a", "line 14, column 'price': 'inf' is not a number"),
        ("1,2,NaN,a", "line 14, column 'price': 'NaN' is not a number"),
        ('1,"2,5",3,a', "line 14, column 'weight': '2,5' is not a number"),
        ("1,2", "line 14, column 'price': the cell is empty"),
        ("1,2,3,a,b", "line 14 has 5 cells, but the table has 4 columns"),
        ('1,2,3,"a', "line 14 opens a quote that is not closed"),
        ('1,2,3,"a\n1,2,3,"b', "line 14 opens a quote that is not closed"),
    ],
)
def test_a_bad_row_is_named(line, fault, tmp_path):
    text = joined("Title", "", HEADER, *LINES[:9], "", line, *LINES[9:])
    errors = fitted(text, status=1)
    assert errors.startswith(f"Error: in.csv: {fault}")
    assert (errors.count("\n"), (tmp_path / "out.csv").exists()) == (1, False)
    if "column '" in fault:
        assert fitted(text, "--drop-bad-rows")["inertia"] == FIT.inertia
        assert [row[-1] for row in rows_of("out.csv")[9:12]] == [
            str(FIT.labels[8]),
            "",
            str(FIT.labels[9]),
        ]


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ("", "it is empty"),
        ("a,b\n", "it has a header, and no rows"),
        ("a,b\nx,y\nz,w\n", "there is no column of numbers, only a (text), b (text)"),
        (
            "a;b\n1.234;5\n2.345;7\n9;9\n",
            "line 2, column 'a': '1.234' could be a fraction or thousands",
        ),
        (joined("1,,3,a", *LINES), "line 1, column 'x1': the cell is empty"),
        (joined("1,n/a,3,a", *LINES), "line 1, column 'x1': 'n/a' is not a number"),
        (joined(HEADER, "cm,kg,EUR,name", *LINES), "line 2, column 'größe': 'cm' is not a number"),
        (joined(HEADER, *LINES, '1,2,3,"cut off'), "line 42 opens a quote"),
        (joined(HEADER, *LINES[:2]), "k is 3, but the table has only 2 rows"),
        (FORMS["xlsx"][:999], "it is no workbook that can be read"),
        (FORMS["Parquet"][:999], "Parquet"),
        (FORMS["npy"][:200], "array"),
        (FORMS["gzip"][:200], "Truncated"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_named(data, fault):
    assert fault in fitted(data, status=1)


def test_options_settle_what_is_ambiguous():
    text = "1;2\n1.234;5\n2.345;7\n9;9\n"
    assert [1234, 5] in fitted(text, "--decimal", ",", "--header")["centers"]
    assert [1.234, 5] in fitted(
        text, "--decimal", ".", "--skip-lines", 1, "--no-header", "--sep", ";"
    )["centers"]


AWKWARD = [
    "007",
    " padded ",
    "=1+1",
    "@SUM(A1)",
    "+49 170 1",
    "-2+3",
    "-1.5",
    "-",
    'say "a, b"',
    "ü\n2",
]


def awkward():
    frame = FRAME.assign(**{"=note": AWKWARD * 4, "cluster": 7}).astype({"weight": str})
    frame.loc[0, "weight"] = f"{X[0, 1]:.5f}"
    return written(frame)


def test_cells_are_kept_but_for_formulas():
    facts = fitted(awkward(), "--keep-formulas")
    given, kept = rows_of("in.csv"), rows_of("out.csv")
    assert [row[:-1] for row in kept] == given
    assert (kept[0][-1], facts["left_out"]["cluster"]) == ("cluster_2", "earlier labels")
    assert "17 cells that a spreadsheet would run" in " ".join(fitted(awkward())["notes"])
    formulas = ["=note", *AWKWARD[2:6]]
    guarded = [["'" * (cell in formulas) + cell for cell in row] for row in kept]
    assert rows_of("out.csv") == guarded


def test_a_workbook_holds_text_as_text(tmp_path):
    fitted(awkward(), "-o", "out.xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.rows)
    assert [[cell.value for cell in row[:-1]] for row in rows] == rows_of("in.csv")
    assert {cell.data_type for row in rows for cell in row[:-1]} == {"s"}
    assert [row[-1].value for row in rows[1:]] == FIT.labels.tolist()
    assert fitted((tmp_path / "out.xlsx").read_bytes())["inertia"] == FIT.inertia


def test_a_workbooks_numbers_and_dates_are_written_plainly():
    frame = FRAME.assign(phone_id=4917012345678, day=pd.Timestamp("2020-01-02"))
    fitted(in_bytes(lambda stream: frame.to_excel(stream, index=False)))
    assert rows_of("out.csv")[1][:-1] == [*LINES[0].split(","), "4917012345678", "2020-01-02"]


def test_other_kinds_of_output():
    for suffix in ("parquet", "tsv", "npy"):
        fitted(FORMS["decimal commas"], "-o", f"out.{suffix}")
    expected = FRAME.assign(cluster=FIT.labels)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_dtype=False)
    pd.testing.assert_frame_equal(
        pd.read_csv("out.tsv", sep="\t", decimal=","), expected, check_dtype=False
    )
    np.testing.assert_array_equal(np.load("out.npy"), FIT.labels)


def test_a_long_file_with_a_late_surprise():
    lines = [f"{i % 7},{i * 3 % 11}" for i in range(400_000)]
    assert fitted(joined("a,b", *lines, "1e6,0.5"))["sizes"].count(1) == 1
    assert "line 400002, column 'b': 'x'" in fitted(joined("a,b", *lines, "1,x"), status=1)
