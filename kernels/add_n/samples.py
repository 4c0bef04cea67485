from collections.abc import Iterator
from typing import Any

import numpy as np

from . import reference


def add_n(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    def draw(*shape: int) -> np.ndarray:
        real, imag = rng.normal(0, 100, (2, *shape))
        if dtype.kind in "biu":
            return np.array(real > 100 if dtype.kind == "b" else np.int64(real)).astype(dtype)
        return np.array(real + 1j * imag if dtype.kind == "c" else real).astype(dtype)

    rows, columns = int(rng.integers(1, 6)), int(2 ** rng.uniform(0, 10))
    yield {"inputs": [draw(rows, columns) for _ in range(int(2 ** rng.uniform(0, 5)))]}
    yield {"inputs": [draw(0), draw(columns), draw(0, 3), draw(columns)]}
    yield {"inputs": [draw(), draw()]}
    yield {"inputs": [draw(0, 2)]}


def add_n_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for forward in add_n(dtype, rng):
        yield forward | {"out_grad": reference.add_n(**forward)}
