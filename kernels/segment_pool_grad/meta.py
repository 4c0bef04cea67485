"""The shape and dtype of the output of segment_pool_grad."""

import opframe

from ..common.gradient import check_like
from ..segment_pool.meta import segment_pool

BAD_ID = "segment_ids must be sorted and in [0, {1}), but {0} is out of place"


def segment_pool_grad(
    x: opframe.TensorMeta,
    segment_ids: opframe.TensorMeta,
    out: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    pooltype: str,
) -> opframe.TensorMeta:
    check_like("out", out, segment_pool(x, segment_ids, pooltype))
    check_like("out_grad", out_grad, out)
    return x
