from typing import Any

import numpy as np


def index_add(
    x: np.ndarray, index: np.ndarray, value: np.ndarray, axis: int, alpha: Any
) -> np.ndarray:
    if x.dtype.kind == "c":
        return by_parts(lambda x, value: index_add(x, index, value, axis, alpha), x, value)
    wide = np.uint64 if x.dtype.kind in "biu" else np.float64
    if wide is np.uint64:  # Integers wrap, and bools are or-ed.
        alpha = wide(bool(alpha) if x.dtype == bool else int(alpha) % 2**64)
    out = x.astype(wide)
    with np.errstate(all="ignore"):
        terms = np.moveaxis(value.astype(wide) * alpha, axis, 0)
        np.add.at(np.moveaxis(out, axis, 0), index.reshape(-1), terms)
        return out.astype(x.dtype)


def index_add_grad(
    index: np.ndarray, value: np.ndarray, out_grad: np.ndarray, axis: int, alpha: Any
) -> tuple[np.ndarray, np.ndarray]:
    def scaled(part: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (part.astype(np.float64) * alpha).astype(part.dtype)

    taken = np.take(out_grad, index.reshape(-1).astype(np.int64), axis)
    return out_grad, by_parts(scaled, taken) if taken.dtype.kind == "c" else scaled(taken)


def by_parts(function: Any, *arrays: np.ndarray) -> np.ndarray:
    """A complex product would make a NaN of one part where the other is infinite."""
    result = function(*(array.real for array in arrays)).astype(arrays[0].dtype)
    result.imag = function(*(array.imag for array in arrays))
    return result
