"""Checks on arguments other than tables."""

import math
import numbers
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from clusterx._base.summaries import counted
from clusterx._base.types import Seed


class TooFewRowsError(ValueError):
    """There are fewer rows that count than clusters."""

    n_rows = 0


def too_few_rows(
    k: int, n_rows: int, noun: str = "distinct row", which: str = ""
) -> TooFewRowsError:
    error = TooFewRowsError(f"k is {k}, but X has only {counted(n_rows, noun)}{which}")
    error.n_rows = n_rows
    return error


def whole_number(value: Any, name: str, least: int, most: int = 2**31 - 1) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def real_number(value: Any, name: str) -> float:
    if type(value) not in (float, int) and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def length(value: Any, name: str) -> float:
    number = real_number(value, name)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {number}")
    return number


def tolerance(value: Any) -> float:
    return length(value, "tol")


def share(value: Any, name: str) -> float:
    number = value if type(value) is float else real_number(value, name)
    if not 0 <= number <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {number}")
    return number


def positive_number(value: Any, name: str) -> float:
    number = real_number(value, name)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {number}")
    return number


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def seed_of(rng: Seed) -> int:
    """The 64-bit key of a call's random streams. A generator advances by one draw."""
    if rng is None:
        return int.from_bytes(os.urandom(8))
    if isinstance(rng, int | np.integer):
        if rng < 0:
            raise ValueError(f"rng must not be negative, not {rng}")
        if rng < 2**64:
            return int(rng)
    try:
        generator = np.random.default_rng(rng)
    except TypeError:
        raise TypeError(f"rng must be a whole number or a NumPy Generator, not {rng!r}") from None
    return int(generator.integers(2**64, dtype=np.uint64))
