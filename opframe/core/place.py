"""Where memory is. There is one object per place, so places compare by identity."""

import operator
import re
from typing import Any, ClassVar, Self

from .errors import OpValueError


class Place:
    """A device. `backend` picks the kernels, and `index` tells GPUs apart."""

    __slots__ = ("backend", "index")
    backend: str
    index: int
    _made: ClassVar[dict[tuple[str, int], Any]] = {}

    @classmethod
    def _get(cls, backend: str, index: int) -> Self:
        place = object.__new__(cls)
        place.backend, place.index = backend, index
        return cls._made.setdefault((backend, index), place)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_place, (str(self),)


class CPUPlace(Place):
    """The host's memory."""

    __slots__ = ()

    def __new__(cls) -> Self:
        return cls._get("cpu", 0)

    def __str__(self) -> str:
        return "cpu"

    def __repr__(self) -> str:
        return "CPUPlace()"


class CUDAPlace(Place):
    """The memory of one GPU."""

    __slots__ = ()

    def __new__(cls, index: int = 0) -> Self:
        if operator.index(index) < 0:
            raise OpValueError(f"CUDAPlace: index must be 0 or more, got {index}")
        return cls._get("cuda", int(index))

    def __str__(self) -> str:
        return f"cuda:{self.index}"

    def __repr__(self) -> str:
        return f"CUDAPlace({self.index})"


CPU = CPUPlace()


def as_place(place: Place | str) -> Place:
    """The place meant by "cpu", "cuda" or "cuda:1". Paddle's "gpu" means "cuda"."""
    if isinstance(place, Place):
        return place
    if str(place) == "cpu":
        return CPU
    if match := re.fullmatch(r"(?:cuda|gpu)(?::(\d+))?", str(place)):
        return CUDAPlace(int(match[1] or 0))
    raise OpValueError(f"place must be a Place, 'cpu', 'cuda' or 'cuda:<index>', got {place!r}")
