VERSION: str
COMPILER: str
CYTHON: str
LEVELS: list[str]
