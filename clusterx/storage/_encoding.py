"""Between values and the manifest's nodes. A node is a JSON scalar, or {tag: content}."""

import datetime
import decimal
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clusterx._base import frames
from clusterx._base.cells import NamedCells, is_missing
from clusterx._base.result import frozen
from clusterx._base.steps import ITEM_ERRORS
from clusterx._base.types import Array
from clusterx._batch.results import Batch
from clusterx.storage._layouts import LAYOUTS, built

_PLAIN = (type(None), bool, int, str)
# By tag: the type, how it becomes text, and how it comes back. A datetime is also a date.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta.resolution),
        lambda text: int(text) * datetime.timedelta.resolution,
    ),
    "dtype": (np.dtype, lambda dtype: dtype.name, np.dtype),
}
_ERRORS = {kind.__name__: kind for kind in ITEM_ERRORS}
_NAMES = {layout.kind: name for name, layout in LAYOUTS.items()}


def encoded(value: Any, arrays: dict[str, Array]) -> Any:
    """The node of a value. Its arrays are added to `arrays`."""

    def each(values: Any) -> list[Any]:
        return [cell if type(cell) is str else encoded(cell, arrays) for cell in values]

    kind = type(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        return encoded(value.item(), arrays) if kind is not np.longdouble else float(value)
    if kind in _PLAIN or (kind is float and math.isfinite(value)):
        return value
    if kind.__name__ in ("Timestamp", "Timedelta") and value.as_unit("us") != value:
        return encoded(value.to_numpy(), arrays)  # pandas keeps nanoseconds, as only NumPy can
    if kind in _NAMES:
        own = value._stored() if kind is Batch else value
        names = LAYOUTS[_NAMES[kind]].fields
        return {_NAMES[kind]: {name: encoded(getattr(own, name), arrays) for name in names}}
    if isinstance(value, type) and value in _NAMES:
        return {"class": _NAMES[value]}
    for tag, (known, as_text, _) in _AS_TEXT.items():
        if isinstance(value, known):
            return {tag: as_text(value)}
    if isinstance(value, str | int):  # such as a member of an enumeration
        return str.__str__(value) if isinstance(value, str) else int(value)
    if isinstance(value, tuple | list | range):
        return {"list" if isinstance(value, list) else "tuple": each(value)}
    if isinstance(value, Mapping):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, ITEM_ERRORS):
        name = next(name for name, known in _ERRORS.items() if isinstance(value, known))
        return {"error": [name, str(value)]}
    if frames.is_frame(value):
        return encoded(NamedCells(*frames.frame_cells(value, "a stored table")), arrays)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": [array.shape, each(array.ravel().tolist())]}
        arrays[key := str(len(arrays))] = array
        return {"scalar" if isinstance(value, np.generic) else "array": key}
    if is_missing(value):
        return None
    raise TypeError(
        f"cannot save {value!r:.60}, a {kind.__name__}: labels and names must be text, numbers, "
        "dates or tuples of those"
    )


def decoded(node: Any, read: Callable[[str], Array]) -> Any:
    """The value of a node, with each object checked against its layout."""

    def each(nodes: list[Any]) -> list[Any]:
        return [cell if type(cell) is str else decoded(cell, read) for cell in nodes]

    if type(node) in (*_PLAIN, float):
        return node
    [(tag, content)] = node.items()
    if tag in LAYOUTS:
        return built(tag, {name: decoded(part, read) for name, part in content.items()})
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](str(content))
    match tag:
        case "array":
            return frozen(read(content))
        case "scalar":
            return read(content)[()]
        case "objects":
            cells = np.fromiter(each(content[1]), object, len(content[1]))
            return frozen(cells.reshape(content[0]))
        case "tuple":
            return tuple(each(content))
        case "list":
            return each(content)
        case "dict":
            return dict(map(each, content))
        case "class":
            return LAYOUTS[content].kind
        case "error":
            return _ERRORS[content[0]](content[1])
    raise ValueError(f"{tag!r:.40} is no known type")
