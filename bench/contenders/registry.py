"""The table of contenders."""

import dataclasses
import functools
import importlib.util
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

type Inputs = dict[str, ndarray]  # contenders do not get those whose names start with _

OURS = "clusterx"
OURS_ALONE = "clusterx, 1 thread"


class UnsupportedError(Exception):
    """This contender cannot do this workload's work."""


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    module: str
    call: Callable[..., ndarray]
    takes_start: bool = True

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


CONTENDERS: dict[str, dict[str, Contender]] = defaultdict(dict)


def contender(
    task: str, name: str, module: str, takes_start: bool = True, **options: Any
) -> Callable[[Callable[..., ndarray]], Callable[..., ndarray]]:
    def register(call: Callable[..., ndarray]) -> Callable[..., ndarray]:
        bound = functools.partial(call, **options)
        CONTENDERS[task][name] = Contender(name, module, bound, takes_start)
        return call

    return register


def needs_float32(X: ndarray) -> None:
    if X.dtype != np.float32:
        raise UnsupportedError("float32 only")
