import opframe

from ..common.moe.rules import IDS
from ..common.moe.sort_cpu import sort
from .meta import BAD_ID


@opframe.register_kernel("moe_route", backend="cpu", dtypes=IDS)
def moe_route(
    ctx: opframe.CPUContext, expert_ids: opframe.Tensor, num_experts: int, capacity: int | None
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
