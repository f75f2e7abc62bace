"""Where each file's outputs go. All are checked before any work starts."""

import os
from collections.abc import Sequence
from pathlib import PurePath

_SUFFIXES = {"output": ".csv", "save": ".npz", "report": ".html"}
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npy", "")


def destinations(
    files: Sequence[str], also_read: Sequence[str], **asked: str | None
) -> list[dict[str, str]]:
    """By file and option. With many files, or a trailing slash, a path is a folder."""
    by_file: list[dict[str, str]] = [{} for _ in files]
    inputs, taken = {_identity(0 if path == "-" else path) for path in (*files, *also_read)}, set()
    for option, path in asked.items():
        if path is None:
            continue
        is_folder = len(files) > 1 or path.endswith(("/", os.sep)) or os.path.isdir(path)
        suffix = PurePath(path).suffix.lower()
        if (
            is_folder
            and not os.path.isdir(path)
            and (path == "-" or suffix in (*_TABLES[:-1], *_SUFFIXES.values()))
        ):
            raise ValueError(f"with several files, --{option} must be a folder, not {path}")
        if not is_folder and option == "output" and suffix not in _TABLES:
            raise ValueError(f"--output can end in {', '.join(_TABLES[:-1])}, and not in {suffix}")
        if not is_folder and not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"there is no folder {os.path.dirname(path)} for --{option}")
        for file, own in zip(files, by_file, strict=True):
            stem = "input" if file == "-" else PurePath(file.removesuffix(".gz")).stem
            own[option] = os.path.join(path, stem + _SUFFIXES[option]) if is_folder else path
            identity = _identity(own[option])
            if own[option] != "-" and identity in inputs:
                raise ValueError(f"{own[option]} is an input, and is never written over")
            if identity in taken:
                raise ValueError(f"two outputs would both be {own[option]}")
            taken.add(identity)
    return by_file


def _identity(path: str | int) -> object:
    """The same for every name of one file."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.normcase(os.path.realpath(str(path)))
    return status.st_dev, status.st_ino
