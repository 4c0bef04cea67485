import opframe

from ..common.gradient import check_like
from ..common.moe.rules import check_matrix, check_shape


def moe_unpermute(
    y: opframe.TensorMeta, slots: opframe.TensorMeta, weights: opframe.TensorMeta | None
) -> opframe.TensorMeta:
    _, width = check_matrix("y", y, "[rows, width]")
    tokens, _ = check_matrix("slots", slots, "[tokens, k]")
    if weights is not None:
        check_shape("weights", weights, slots.shape, "that of slots")
    return opframe.TensorMeta((tokens, width), y.dtype)


def moe_unpermute_grad(
    y: opframe.TensorMeta,
    slots: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    weights: opframe.TensorMeta | None,
) -> tuple[opframe.TensorMeta, opframe.TensorMeta | None]:
    check_like("out_grad", out_grad, moe_unpermute(y, slots, weights))
    return y, weights
