from typing import TypeVar

_Kind = TypeVar("_Kind", bound=type)

def quick(kind: _Kind) -> _Kind: ...
