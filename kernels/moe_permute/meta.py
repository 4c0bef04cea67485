import opframe

from ..common.moe.rules import check_matrix


def moe_permute(x: opframe.TensorMeta, slots: opframe.TensorMeta) -> opframe.TensorMeta:
    rows, width = check_matrix("x", x, "[tokens, width]")
    tokens, k = check_matrix("slots", slots, "[tokens, k]")
    if tokens != rows:
        raise ValueError(f"slots must have a row for each of the {rows} of x, got {slots.shape}")
    return opframe.TensorMeta((tokens * k, width), x.dtype)
