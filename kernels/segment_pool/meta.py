import opframe

from ..common.gradient import check_like
from ..common.segments.pools import POOLS

UNSORTED = "segment_ids must be sorted and not negative, but {0} is out of place"
MISPLACED = "segment_ids must be sorted and in [0, {1}), but {0} is out of place"
BAD_ID = "segment_ids must be in [0, {1}), got {0}"


def segment_pool(
    x: opframe.TensorMeta,
    segment_ids: opframe.TensorMeta,
    pooltype: str,
    num_segments: int | None,
    sorted: bool,
) -> opframe.TensorMeta:
    if pooltype not in POOLS:
        raise ValueError(f"pooltype must be one of {', '.join(POOLS)}, got {pooltype!r}")
    if not x.shape:
        raise ValueError("x must have at least one dimension, got shape ()")
    if segment_ids.shape != x.shape[:1] and segment_ids.shape != (x.shape[0], 1):
        raise ValueError(
            f"segment_ids must have shape {x.shape[:1]}, one id for each row of x, "
            f"got {segment_ids.shape}"
        )
    return opframe.TensorMeta((num_segments, *x.shape[1:]), x.dtype)


def segment_pool_grad(
    x: opframe.TensorMeta,
    segment_ids: opframe.TensorMeta,
    out: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    pooltype: str,
    sorted: bool,
) -> opframe.TensorMeta:
    check_like("out", out, segment_pool(x, segment_ids, pooltype, None, sorted))
    check_like("out_grad", out_grad, out)
    return x
