import opframe

from ..common.moe.rules import check_positions_fit, number_dtype

BAD_ID = "x holds {0}, which is neither -1 nor in [0, len(cum_count)) = [0, {1})"
BAD_CUM_COUNT = "cum_count[{1}] is {0}, but x has {2} tokens on the experts up to that one"


def assign_pos(
    x: opframe.TensorMeta, cum_count: opframe.TensorMeta, eff_num_len: int
) -> opframe.TensorMeta:
    if len(cum_count.shape) != 1:
        raise ValueError(f"cum_count must be 1-D, got shape {cum_count.shape}")
    check_positions_fit("x", x.dtype, x.size)
    return opframe.TensorMeta((eff_num_len,), number_dtype(x.dtype))
