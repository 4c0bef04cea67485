import numpy as np


def segment_pool(
    x: np.ndarray, segment_ids: np.ndarray, pooltype: str, num_segments: int | None, sorted: bool
) -> np.ndarray:
    ids = segment_ids.reshape(-1)
    if num_segments is None:
        num_segments = int(ids.max()) + 1 if len(ids) else 0
    wide = x.astype(x.dtype if x.dtype == np.uint64 else "i8" if x.dtype.kind in "biu" else "f8")
    out = np.zeros((num_segments, *x.shape[1:]), wide.dtype)
    wide = wide[np.argsort(ids, kind="stable")]
    for segment, start, count in zip(*np.unique(np.sort(ids), True, False, True), strict=True):
        out[segment] = pool(wide[start : start + count], pooltype)
    return out.astype(x.dtype)


def pool(rows: np.ndarray, pooltype: str) -> np.ndarray:
    if pooltype in ("MAX", "MIN"):  # The first of equals, such as 0. and -0., and any NaN.
        winner = (np.argmax if pooltype == "MAX" else np.argmin)(rows, 0, keepdims=True)
        return np.take_along_axis(rows, winner, 0)[0]
    total, count = rows.sum(0, initial=0), len(rows)
    if pooltype == "SUM":
        return total
    return (total - np.fmod(total, count)) // count if rows.dtype.kind != "f" else total / count


def segment_pool_grad(
    x: np.ndarray,
    segment_ids: np.ndarray,
    out: np.ndarray,
    out_grad: np.ndarray,
    pooltype: str,
    sorted: bool,
) -> np.ndarray:
    ids = segment_ids.reshape(-1).astype(np.int64)
    x_grad = out_grad[ids].astype(np.float64)
    if pooltype == "MEAN":
        x_grad = (x_grad.T / np.bincount(ids)[ids]).T
    elif pooltype != "SUM":
        x_grad = np.where(x == out[ids], x_grad, 0)
    return x_grad.astype(x.dtype)
