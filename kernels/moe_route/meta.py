import opframe

from ..common.moe.rules import check_matrix, check_positions_fit, number_dtype

BAD_ID = "expert_ids holds {0}, which is neither -1 nor in [0, num_experts) = [0, {1})"


def moe_route(
    expert_ids: opframe.TensorMeta, num_experts: int, capacity: int | None, align: int
) -> tuple[opframe.TensorMeta, ...]:
    tokens, k = check_matrix("expert_ids", expert_ids, "[tokens, k]")
    dtype, places = number_dtype(expert_ids.dtype), tokens * k + num_experts * (align - 1)
    what = "elements" if align == 1 else f"places with align = {align}"
    check_positions_fit("expert_ids", dtype, places, what)
    return (
        opframe.TensorMeta((num_experts,), dtype),
        opframe.TensorMeta((num_experts + 1,), dtype),
        opframe.TensorMeta((places,), dtype),
        opframe.TensorMeta((tokens, k), dtype),
    )
