"""Rules for a stored object's fields. Kernels trust what has passed them.

A shape is written as in "k-1 2 d". A name takes its size where an object first uses it.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

type Sizes = dict[str, int]
type Rule = Callable[[Any, Sizes], Any]  # true if the value keeps it

_SIDE = re.compile(r"([a-z]*)([+-]?\d*)")


def _has_shape(shape: tuple[int, ...], written: str, sizes: Sizes) -> bool:
    sides = [_SIDE.findall(side)[0] for side in written.split()]
    return len(shape) == len(sides) and all(
        length - int(offset or 0)
        == ((name and sizes.setdefault(name, length - int(offset or 0))) or 0)
        for length, (name, offset) in zip(shape, sides, strict=True)
    )


def anything(value: Any, sizes: Sizes) -> bool:
    return True


def of(*kinds: type) -> Rule:
    return lambda value, sizes: isinstance(value, kinds)


def among(*choices: str) -> Rule:
    return lambda value, sizes: isinstance(value, str) and value in choices


def optional(rule: Rule) -> Rule:
    return lambda value, sizes: value is None or rule(value, sizes)


def size(name: str, least: int = 0) -> Rule:
    return lambda value, sizes: (
        type(value) is int and least <= value < 2**31 and _has_shape((value,), name, sizes)
    )


def positive(value: Any, sizes: Sizes) -> bool:
    return isinstance(value, int | float) and 0 < value < math.inf


def series(shape: str, *kinds: type) -> Rule:
    """A tuple."""
    return lambda value, sizes: (
        isinstance(value, tuple)
        and _has_shape((len(value),), shape, sizes)
        and (not kinds or all(isinstance(each, kinds) for each in value))
    )


def array(shape: str, *dtypes: Any) -> Rule:
    return lambda value, sizes: (
        isinstance(value, np.ndarray)
        and (not dtypes or any(value.dtype == dtype for dtype in dtypes))
        and _has_shape(value.shape, shape, sizes)
    )


def floats(shape: str) -> Rule:
    return array(shape, np.float32, np.float64)


def doubles(shape: str) -> Rule:
    return array(shape, np.float64)


def counts(shape: str) -> Rule:
    return array(shape, np.int32, np.int64)


def finite(rule: Rule) -> Rule:
    return lambda value, sizes: rule(value, sizes) and np.isfinite(value).all()


def places(shape: str, limit: str, least: int = 0, dtype: type = np.int32) -> Rule:
    """Whole numbers under a size that is known by now."""
    return lambda value, sizes: (
        array(shape, dtype)(value, sizes)
        and (not value.size or least <= value.min() <= value.max() < sizes[limit])
    )


def labels(shape: str) -> Rule:
    return places(shape, "k", -1)


def table_of(shape: str) -> Rule:
    """A dict of arrays."""
    return lambda value, sizes: (
        isinstance(value, dict) and all(array(shape)(each, sizes) for each in value.values())
    )


def precision(value: Any, sizes: Sizes) -> bool:
    return isinstance(value, np.dtype) and value in (np.float32, np.float64)
