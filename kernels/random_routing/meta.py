import opframe

from ..common.moe.rules import check_shape, droppable_dtype


def random_routing(
    prob: opframe.TensorMeta, topk_value: opframe.TensorMeta, topk_idx: opframe.TensorMeta
) -> opframe.TensorMeta:
    if len(prob.shape) != 1:
        raise ValueError(f"prob must be 1-D, got shape {prob.shape}")
    shape = (prob.shape[0], 2)
    check_shape("topk_value", topk_value, shape, "two gates for each token of prob")
    check_shape("topk_idx", topk_idx, shape, "two experts for each token of prob")
    if topk_value.dtype != prob.dtype:
        raise TypeError(
            f"topk_value must have the dtype of prob, {prob.dtype}, got {topk_value.dtype}"
        )
    return opframe.TensorMeta(shape, droppable_dtype(topk_idx.dtype))
