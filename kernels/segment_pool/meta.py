"""The shape and dtype of the output of segment_pool."""

import opframe

from ..common.segments.pools import POOLS

UNSORTED = "segment_ids must be sorted and not negative, but {0} is out of place"


def segment_pool(
    x: opframe.TensorMeta, segment_ids: opframe.TensorMeta, pooltype: str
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
    return opframe.TensorMeta((None, *x.shape[1:]), x.dtype)
