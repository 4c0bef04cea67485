import opframe

from ..common.moe.rules import check_matrix, check_shape


def moe_permute(x: opframe.TensorMeta, slots: opframe.TensorMeta) -> opframe.TensorMeta:
    rows, width = check_matrix("x", x, "[tokens, width]")
    tokens, k = check_matrix("slots", slots, "[tokens, k]")
    if tokens != rows:
        raise ValueError(f"slots must have a row for each of the {rows} of x, got {slots.shape}")
    return opframe.TensorMeta((tokens * k, width), x.dtype)


def moe_permute_grad(y_grad: opframe.TensorMeta, slots: opframe.TensorMeta) -> opframe.TensorMeta:
    _, width = check_matrix("y_grad", y_grad, "[tokens * k, width]")
    tokens, k = check_matrix("slots", slots, "[tokens, k]")
    check_shape("y_grad", y_grad, (tokens * k, width), "a row for each slot")
    return opframe.TensorMeta((tokens, width), y_grad.dtype)
