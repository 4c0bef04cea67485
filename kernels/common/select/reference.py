"""What the selecting ops mean, by sorting each row in Python."""

import math
from typing import Any

import numpy as np

from .axes import Axis, axes_of, number_dtype, reduced_shape


def rows_last(shape: tuple[int, ...], axis: Axis) -> np.ndarray:
    """The flat positions of an array's elements, as a matrix of its rows."""
    axes = axes_of(shape, axis)
    kept = [one for one in range(len(shape)) if one not in axes]
    positions = np.arange(math.prod(shape)).reshape(shape).transpose(kept + axes)
    return positions.reshape([math.prod(shape[one] for one in part) for part in (kept, axes)])


def comparable(x: np.ndarray) -> np.ndarray:
    """The same values in a dtype that NumPy sorts with NaN last."""
    with np.errstate(invalid="ignore"):
        return x if x.dtype.kind in "biu" else x.astype(np.float64)


def holding(row: np.ndarray, value: Any) -> np.ndarray:
    """The positions of a value, which may be NaN."""
    return (row == value if value == value else row != row).nonzero()[0]


def sources(row: np.ndarray, qs: Any, how: str, skip_nan: bool) -> list[tuple[int, int, float]]:
    """For each q, the positions of the two values that the quantile lies between, and how far."""
    nans = holding(row, math.nan)
    count = len(row) - len(nans)
    if len(nans) and not (skip_nan and count):
        return [(nans[0], nans[0], 0.0)] * len(qs)
    ascending, found = np.sort(row), []
    for q in qs:
        rank = q * (count - 1)
        whole = {"lower": math.floor(rank), "higher": math.ceil(rank), "nearest": round(rank)}
        rank = whole.get(how, rank)
        below, above = (holding(row, ascending[side(rank)]) for side in (math.floor, math.ceil))
        t = 0.5 if rank % 1 and how == "midpoint" else rank % 1
        found.append((below[0], above[-1 if t and below[0] == above[0] else 0], t))
    return found


def between(a: float, b: float, t: float) -> float:
    if math.isnan(a):
        return math.nan
    if t == 0 or a == b:
        return a
    if a == -math.inf and b == math.inf:
        return a if t < 0.5 else b if t > 0.5 else 0.0
    if math.isinf(a) or math.isinf(b):
        return a if math.isinf(a) else b
    if t == 0.5:
        return a / 2 + b / 2 if math.isinf(a + b) else (a + b) / 2
    if math.isinf(b - a):
        return a * (1 - t) + b * t
    return a + (b - a) * t if t < 0.5 else b - (b - a) * (1 - t)


def quantile(
    x: np.ndarray, q: Any, axis: Axis, keepdim: bool, how: str, skip_nan: bool
) -> np.ndarray:
    qs, rows = np.ravel(q).tolist(), comparable(x).reshape(-1)[rows_last(x.shape, axis)]
    out = np.full((len(qs), len(rows)), np.nan)
    for number, row in enumerate(rows if x.size else ()):
        found = sources(row, qs, how, skip_nan)
        out[:, number] = [between(float(row[i]) + 0, float(row[j]) + 0, t) for i, j, t in found]
    shape = np.shape(q) + reduced_shape(x.shape, axis, keepdim)
    return out.astype(number_dtype(x.dtype)).reshape(shape)


def median(
    x: np.ndarray, axis: Axis, keepdim: bool, mode: str, skip_nan: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    if mode == "avg":
        return quantile(x, 0.5, axis, keepdim, "midpoint", skip_nan), None
    rows, shape = x.reshape(-1)[rows_last(x.shape, axis)], reduced_shape(x.shape, axis, keepdim)
    indices = np.array(
        [sources(row, [0.5], "lower", skip_nan)[0][0] for row in comparable(rows)], np.int64
    )
    out = rows[np.arange(len(rows)), indices].reshape(shape)
    return out, indices.reshape(shape) if isinstance(axis, int) else None


def quantile_grad(
    x: np.ndarray, out_grad: np.ndarray, q: Any, axis: Axis, how: str, skip_nan: bool
) -> np.ndarray:
    qs, rows, values = np.ravel(q).tolist(), rows_last(x.shape, axis), comparable(x).reshape(-1)
    x_grad, grads = np.zeros(x.size), out_grad.astype(np.float64).reshape(len(qs), len(rows))
    for number, row in enumerate(rows if x.size else ()):
        found = sources(values[row], qs, how, skip_nan)
        for grad, (below, above, t) in zip(grads[:, number], found, strict=True):
            x_grad[row[below]] += grad * (1 - t)
            x_grad[row[above]] += grad * t if t else 0
    if skip_nan:
        x_grad[values != values] = 0
    return round_once(x_grad, x.dtype).reshape(x.shape)


def round_once(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`astype`, which for bfloat16 would round to float32 first."""
    if dtype.name == "bfloat16":
        step = np.maximum(np.frexp(values)[1] - 8, -133)
        values = np.ldexp(np.rint(np.ldexp(values, -step)), step)
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def scattered(x: np.ndarray, indices: np.ndarray, out_grad: np.ndarray, axis: int) -> np.ndarray:
    """Zeros like `x`, with `out_grad` at `indices`, both of which have the rank of `x`."""
    x_grad = np.zeros(x.shape or 1, x.dtype)
    np.put_along_axis(x_grad, np.atleast_1d(indices), out_grad, axis)
    return x_grad.reshape(x.shape)


def median_grad(
    x: np.ndarray,
    out_grad: np.ndarray,
    indices: np.ndarray | None,
    axis: Any,
    mode: str,
    skip_nan: bool,
) -> np.ndarray:
    if indices is None:
        how = "lower" if mode == "min" else "midpoint"
        return quantile_grad(x, out_grad, 0.5, axis, how, skip_nan)
    shape = reduced_shape(x.shape, axis, keepdim=True)
    x_grad = scattered(x, indices.reshape(shape), out_grad.reshape(shape), axis)
    return np.where(skip_nan & (x != x) | (x_grad == 0), np.zeros_like(x), x_grad)
