import opframe

from ..common.moe.rules import check_matrix, check_shape


def moe_permute(
    x: opframe.TensorMeta, slots: opframe.TensorMeta, num_rows: int | None
) -> opframe.TensorMeta:
    rows, width = check_matrix("x", x, "[tokens, width]")
    tokens, k = check_matrix("slots", slots, "[tokens, k]")
    if tokens != rows:
        raise ValueError(f"slots must have a row for each of the {rows} of x, got {slots.shape}")
    return opframe.TensorMeta((tokens * k if num_rows is None else num_rows, width), x.dtype)


def moe_permute_grad(
    y_grad: opframe.TensorMeta, slots: opframe.TensorMeta, num_rows: int | None
) -> opframe.TensorMeta:
    _, width = check_matrix("y_grad", y_grad, "[rows, width]")
    tokens, k = check_matrix("slots", slots, "[tokens, k]")
    rows, why = (tokens * k, "a row for each slot") if num_rows is None else (num_rows, "as y has")
    check_shape("y_grad", y_grad, (rows, width), why)
    return opframe.TensorMeta((tokens, width), y_grad.dtype)
