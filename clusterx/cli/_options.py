"""The options that commands share, and those that follow from a function's signature."""

import codecs
import inspect
import re
import typing
from collections.abc import Callable
from typing import Any

import click

from clusterx._base.job import MAX_THREADS
from clusterx.distance.scaling import METHODS as SCALINGS

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_HANDLED = ("X", "metric", "weights", "names", "rng", "n_threads", "progress", "cache_bytes")
_ENTRY = re.compile(r"^(\w[\w, ]*?)(?: : (.*))?\n((?:    .*\n)*)", re.MULTILINE)
_MOST_KS = 100_000


def option(*names: str, **settings: Any) -> click.Option:
    return click.Option(list(names), **settings)


def _parsed(parse: Callable[[str], Any], expected: str) -> Callable[..., Any]:
    def callback(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError, LookupError:
            raise click.BadParameter(f"{text!r} is not {expected}") from None

    return callback


def _encoding(text: str) -> str:
    "".encode(text)  # refuses codecs that are not for text
    return codecs.lookup(text).name


def _separator(text: str) -> str:
    [character] = set(_SEPARATORS.get(text, text)) - set('"\r\n')
    return character


def _ks(text: str) -> list[int]:
    if text.isdecimal():
        text = f"1-{text}"
    ends = [[*map(int, re.split(r"-|\.\.|:", part))] for part in text.split(",")]
    return [k for end in ends for k in range(end[0], min(end[-1], _MOST_KS) + 1)]


def reading() -> list[click.Parameter]:
    return [
        option(
            "--encoding",
            default="utf-8",
            callback=_parsed(_encoding, "an encoding"),
            help="Of text files. The default is UTF-8.",
        ),
        option(
            "--separator",
            "--sep",
            metavar="CHAR",
            callback=_parsed(_separator, "one character, tab or space"),
            help="Between cells, if it is not found by itself.",
        ),
        option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, likewise."),
        option(
            "--header/--no-header", default=None, help="Whether the columns have names, likewise."
        ),
        option(
            "--skip-lines",
            type=click.IntRange(0),
            metavar="N",
            default=0,
            help="Ignore the first lines.",
        ),
        option("--sheet", help="Of a workbook. The default is the first."),
        option(
            "--drop-bad-rows",
            is_flag=True,
            help="Leave out rows with an empty cell or a word among numbers.",
        ),
        option("--json", is_flag=True, help="Print a line of JSON for each file."),
    ]


def tables() -> list[click.Parameter]:
    """Of the commands that label rows."""
    return [
        click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."),
        option(
            "-o",
            "--output",
            metavar="OUT",
            help="Write the rows with a cluster column: .csv, .tsv, .xlsx, .parquet, or - "
            "for standard output. With several files, a folder.",
        ),
        option(
            "--keep-formulas",
            is_flag=True,
            help="Put no apostrophe before cells such as =1+1 in OUT.",
        ),
        option(
            "-c",
            "--columns",
            multiple=True,
            metavar="A,B",
            help="Use these. The default is all that hold measurements.",
        ),
        option("--exclude", multiple=True, metavar="A,B", help="Leave out these columns."),
        option(
            "--threads",
            type=click.IntRange(1, MAX_THREADS),
            metavar="N",
            help="The default is all that may be used.",
        ),
    ]


def by() -> click.Parameter:
    return option("--by", metavar="COLUMN", help="Take each group of rows on its own.")


def fitting(function: Callable[..., Any]) -> list[click.Parameter]:
    """Those that every method has, and those of the shared keywords that this one takes."""
    takes = inspect.signature(function).parameters
    options = [
        option(
            "--standardize",
            "--standardise",
            "standardize",
            type=click.Choice(SCALINGS),
            help="Scale each column first. Without a value, by sd.",
        ),
        option(
            "--seed",
            type=click.IntRange(0),
            metavar="N",
            default=0,
            hidden="rng" not in takes,
            help="The default is 0, so a run can be repeated.",
        ),
        option("--save", metavar="FILE.npz", help="Save the result, for predict and cx.load."),
        option("--report", metavar="FILE.html", help="Write a page with profiles and plots."),
    ]
    if "metric" in takes:
        options.append(
            option(
                "--metric",
                metavar="NAME",
                help="Such as manhattan, cosine, minkowski:3, precomputed, "
                "or gower, which uses text too.",
            )
        )
        options.append(
            option(
                "--skip-missing",
                is_flag=True,
                hidden=function.__name__ == "kmeans",
                help="Compare rows on the cells that both have.",
            )
        )
    if "weights" in takes:
        options.append(
            option("--weights", metavar="COLUMN", help="A row of weight w counts as w rows.")
        )
    return list(options)


def own(function: Callable[..., Any]) -> list[click.Parameter]:
    """One for each of the function's other parameters, with the words of its docstring."""
    entries = _ENTRY.findall((inspect.getdoc(function) or "").partition("Parameters\n")[2])
    helps = {
        name: (kind, " ".join(text.split()))
        for names, kind, text in entries
        for name in names.split(", ")
    }
    options: list[click.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name in _HANDLED:
            continue
        kind, text = helps.get(name, ("", ""))
        choices = re.findall(r'"([^"]+)"', kind.partition("}")[0]) if kind.startswith("{") else []
        text = re.sub(r'`+"?|"?`+', "", text)
        flag, default = "--" + name.replace("_", "-"), parameter.default
        settings: dict[str, Any] = {"help": text}
        if isinstance(default, str | float | int) and not isinstance(default, bool):
            settings["help"] = f"{text}  [default: {default}]".strip()
        annotation = parameter.annotation
        if isinstance(annotation, typing.TypeAliasType):
            annotation = annotation.__value__
        types = typing.get_args(annotation) or (annotation,)
        if name == "ks":
            options.append(
                option(
                    "-k",
                    flag,
                    name,
                    metavar="1-10",
                    callback=_parsed(_ks, "a range such as 2-10"),
                    help="The numbers of clusters to try, or the largest.",
                )
            )
        elif name in ("models", "criteria"):
            options.append(
                option(
                    flag,
                    metavar="A,B",
                    callback=_parsed(lambda text: text.split(","), ""),
                    **settings,
                )
            )
        elif bool in types:
            options.append(option(f"{flag}/--no-{flag[2:]}", default=None, **settings))
        elif kinds := [each for each in (int, float, str) if each in types]:
            kind_of_value = click.Choice(choices) if choices else kinds[0]
            flags = ("-k", flag) if name == "k" else (flag,)
            options.append(
                option(*flags, type=kind_of_value, required=default is parameter.empty, **settings)
            )
    return options
