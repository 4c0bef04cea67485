import opframe

from ..common.gradient import check_like
from ..moe_unpermute.meta import moe_unpermute


def moe_unpermute_grad(
    y: opframe.TensorMeta,
    slots: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    weights: opframe.TensorMeta | None,
) -> tuple[opframe.TensorMeta, opframe.TensorMeta | None]:
    check_like("out_grad", out_grad, moe_unpermute(y, slots, weights))
    return y, weights
