"""What histogram means, in NumPy: slow and obviously right."""

import numpy as np

from .meta import bounds


def histogram(
    input: np.ndarray, weight: np.ndarray | None, bins: int, min: float, max: float, density: bool
) -> np.ndarray:
    x = input.ravel().astype(object) if input.dtype.kind == "i" else input.ravel()
    low, high = bounds(input.dtype, min, max)
    if low == high and (x == x).any():
        low, high = x[x == x].min(), x[x == x].max()
    if low == high:
        low, high = low - 1, high + 1
    kept = (x >= low) & (x <= high)
    # A power of two that changes no rounding, for a range so wide that the product would overflow.
    with np.errstate(over="ignore"):
        scale = 1 if (high - low) * bins < np.inf else 2.0**-34
    width = (high * scale - low * scale) or 1
    scaled = (x[kept] * scale - low * scale) * bins
    index = (scaled // width if input.dtype.kind == "i" else scaled / width).astype(np.int64)
    weights = None if weight is None else weight.ravel()[kept].astype(np.float64)
    out = np.bincount(np.minimum(index, bins - 1), weights, bins)
    if density and input.size:
        with np.errstate(all="ignore"):
            out = out / out.sum() * (bins * scale / float(width))
    return out.astype(np.float32 if density or weight is not None else np.int64)
