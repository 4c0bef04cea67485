import opframe

from ..common.moe.rules import IDS
from ..common.moe.sort_cuda import sort
from .meta import BAD_ID


@opframe.register_kernel("moe_route", backend="cuda", dtypes=IDS)
def moe_route(
    ctx: opframe.CUDAContext, expert_ids: opframe.Tensor, num_experts: int, capacity: int | None
) -> tuple[opframe.Tensor, ...]:
    counts, offsets, order, slots = ctx.output(0), ctx.output(1), ctx.output(2), ctx.output(3)
    sort(
        ctx,
        expert_ids,
        num_experts,
        BAD_ID,
        capacity=capacity,
        counts=counts,
        offsets=offsets,
        order=order,
        slots=slots,
    )
    return counts, offsets, order, slots
