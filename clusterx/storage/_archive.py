"""The .npz file: a JSON manifest, and the arrays that it names."""

import json
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np

from clusterx._base.files import PathLike, replacing
from clusterx._base.memory import ALWAYS_FITS, check_fits
from clusterx._base.result import Result
from clusterx._base.types import Array
from clusterx._batch.results import Batch
from clusterx._kernels.build_info import VERSION
from clusterx.storage._encoding import decoded, encoded

FORMAT_VERSION = 1
_MANIFEST = "clusterx"
# What the readers of zip, npy and JSON raise on bad bytes, and the decoder on a bad manifest.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


def write(result: Any, path: PathLike) -> None:
    arrays: dict[str, Any] = {}
    manifest = {"version": FORMAT_VERSION, "release": VERSION, "result": encoded(result, arrays)}
    try:  # so that no file is written that would not open
        decoded(manifest["result"], lambda key: np.array(arrays[key].view(), order="C", copy=None))
    except ValueError as error:
        raise ValueError(f"this result cannot be saved: {error}") from None
    arrays[_MANIFEST] = np.frombuffer(json.dumps(manifest, allow_nan=False).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read(path: PathLike) -> Any:
    name = os.fspath(path)
    with open(name, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{name} is not a saved clusterx result: it is no .npz file")
        try:
            with zipfile.ZipFile(file) as archive:
                refusal, result = _opened(archive)
        except _DAMAGE as error:
            raise ValueError(f"{name} is damaged: {error}") from None
    if refusal:
        raise ValueError(f"{name} {refusal}")
    return result


def _opened(archive: zipfile.ZipFile) -> tuple[str, Any]:
    """Why a sound file cannot be used, or its result."""
    if f"{_MANIFEST}.npy" not in archive.namelist():
        return "is not a saved clusterx result: it has no manifest", None
    manifest = json.loads(_array(archive, _MANIFEST).tobytes())
    if manifest["version"] > FORMAT_VERSION:
        return (
            f"is in format {manifest['version']}, from clusterx {manifest.get('release')}, and "
            f"this release reads formats up to {FORMAT_VERSION}: upgrade clusterx"
        ), None
    result = decoded(manifest["result"], lambda key: _array(archive, key))
    if not isinstance(result, Result | Batch):
        raise ValueError("it holds no result")
    return "", result


def _array(archive: zipfile.ZipFile, key: str) -> Array:
    entry = archive.getinfo(f"{key}.npy")
    if entry.compress_type != zipfile.ZIP_STORED:
        check_fits(entry.file_size, "The saved result", "Open it on a larger machine.")
    with archive.open(entry) as member:
        try:
            array: Array = np.lib.format.read_array(member, allow_pickle=False)
        except MemoryError:
            if entry.file_size > ALWAYS_FITS:
                raise
            raise ValueError(f"array {key} is shorter than its header says") from None
        if member.read(1):  # reading to the end also checks the CRC
            raise ValueError(f"array {key} is longer than its header says")
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
