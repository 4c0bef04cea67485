"""Paddle's functions on tensors, each as `function(xp, *arguments)` with NumPy or CuPy as `xp`.

functions.h has their C++ signatures.
"""

from collections.abc import Callable
from typing import Any

# Those that NumPy has as they are, by Paddle's name.
SAME = {
    name: name
    for name in (
        *("abs", "ceil", "cos", "exp", "floor", "isfinite", "isinf", "isnan", "log", "sin"),
        *("sqrt", "square", "tanh", "add", "subtract", "multiply", "equal", "not_equal"),
        *("less_equal", "greater_equal", "maximum", "minimum", "stack", "transpose", "where"),
    )
} | {"less_than": "less", "greater_than": "greater", "concat": "concatenate"}


def divide(xp: Any, x: Any, y: Any) -> Any:
    """Integers round toward zero."""
    return (x - xp.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def masked_select(xp: Any, x: Any, mask: Any) -> Any:
    x, mask = xp.broadcast_arrays(x, mask.astype(bool))
    return x[mask]


def gather(xp: Any, x: Any, index: Any, axis: int) -> Any:
    index = index.ravel() if index.ndim == 2 and index.shape[1] == 1 else index
    return xp.take(x, index, axis)


def reduction(name: str) -> Callable[..., Any]:
    def reduce(xp: Any, x: Any, axis: list[int], keepdim: int) -> Any:
        return getattr(x, name)(tuple(axis) or None, keepdims=bool(keepdim))

    return reduce


def total(xp: Any, x: Any, axis: list[int], dtype: str | None, keepdim: int) -> Any:
    dtype = dtype or ("int64" if x.dtype.kind in "biu" else x.dtype)
    return x.sum(tuple(axis) or None, dtype, keepdims=bool(keepdim))


def position(name: str) -> Callable[..., Any]:
    def find(xp: Any, x: Any, axis: int, keepdims: int, flatten: int, dtype: str) -> Any:
        return getattr(x, name)(None if flatten else axis, keepdims=bool(keepdims)).astype(dtype)

    return find


def cumsum(xp: Any, x: Any, axis: int, flatten: int, exclusive: int, reverse: int) -> Any:
    rows = x.ravel() if flatten else xp.moveaxis(x, axis, -1)
    order = slice(None, None, -1 if reverse else 1)
    sums = rows[..., order].cumsum(-1, x.dtype)
    if exclusive:
        sums = xp.concatenate([xp.zeros_like(sums[..., :1]), sums[..., :-1]], -1)
    return sums[..., order] if flatten else xp.moveaxis(sums[..., order], -1, axis)


def argsort(xp: Any, x: Any, axis: int, descending: int) -> list[Any]:
    if descending:  # Reversing twice keeps equal values in their order.
        order = x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis, "stable"), axis)
    else:
        order = xp.argsort(x, axis, "stable")
    return [xp.take_along_axis(x, order, axis), order]


def matmul(xp: Any, x: Any, y: Any, transpose_x: int, transpose_y: int) -> Any:
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    return x @ (y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y)


def scale(xp: Any, x: Any, factor: float, bias: float, bias_after_scale: int) -> Any:
    return (x * factor + bias if bias_after_scale else (x + bias) * factor).astype(x.dtype)


OWN: dict[str, Callable[..., Any]] = {
    "argmax": position("argmax"),
    "argmin": position("argmin"),
    "argsort": argsort,
    "cast": lambda xp, x, dtype: x.astype(dtype),
    "clip": lambda xp, x, low, high: xp.clip(x, low, high).astype(x.dtype),
    "cumsum": cumsum,
    "divide": divide,
    "gather": gather,
    "masked_select": masked_select,
    "matmul": matmul,
    "max": reduction("max"),
    "mean": reduction("mean"),
    "min": reduction("min"),
    "relu": lambda xp, x: xp.maximum(x, x.dtype.type(0)),
    "rsqrt": lambda xp, x: xp.reciprocal(xp.sqrt(x)),
    "scale": scale,
    "sigmoid": lambda xp, x: (1 / (1 + xp.exp(-x))).astype(x.dtype),
    "sum": total,
}


def apply(xp: Any, name: str, arguments: list[Any]) -> Any:
    return getattr(xp, SAME[name])(*arguments) if name in SAME else OWN[name](xp, *arguments)
