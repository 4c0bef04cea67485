from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


def repeat_interleave(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [5, 40, 9]))
    for shape, axis in [
        ((a, 30 * b), None),
        ((a, b, c), 1),
        ((b, 8), 0),
        ((b, c), -1),
        ((0, a), 0),
    ]:
        x = rng.integers(0, 2 if dtype.kind == "b" else 200, shape).astype(dtype)
        yield {"x": x, "repeats": int(rng.integers(0 if axis == -1 else 1, 6)), "axis": axis}


def repeat_interleave_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    return with_gradients(repeat_interleave(dtype, rng), rng)


def with_gradients(
    calls: Iterable[dict[str, Any]], rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    for call in calls:
        out = np.repeat(call["x"], call["repeats"], call["axis"])
        call.pop("output_size", None)
        real, imag = rng.integers(-99, 99, (2, *out.shape))
        out_grad = real + 1j * imag if out.dtype.kind == "c" else real
        yield call | {"out_grad": out_grad.astype(out.dtype)}
