import opframe

from ..common.moe.rules import check_shape
from ..moe_unpermute.meta import moe_unpermute


def moe_unpermute_grad(
    y: opframe.TensorMeta,
    slots: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    weights: opframe.TensorMeta | None,
) -> tuple[opframe.TensorMeta, opframe.TensorMeta | None]:
    out = moe_unpermute(y, slots, weights)
    check_shape("out_grad", out_grad, out.shape, "a row like those of y for each token")
    if out_grad.dtype != y.dtype:
        raise TypeError(f"out_grad must have the dtype of y, {y.dtype}, got {out_grad.dtype}")
    return y, weights
