import opframe

from ..common.dtypes import INTEGERS
from ..common.moe.sort import sort
from .meta import BAD_ID


@opframe.register_kernel("moe_route", backend=("cpu", "cuda"), dtypes=INTEGERS, replay=True)
def moe_route(
    ctx: opframe.DeviceContext,
    expert_ids: opframe.Tensor,
    num_experts: int,
    capacity: int | None,
    align: int,
) -> tuple[opframe.Tensor, ...]:
    counts, offsets, order, slots = ctx.output(0), ctx.output(1), ctx.output(2), ctx.output(3)
    sort(
        ctx, expert_ids, num_experts, BAD_ID, capacity=capacity, align=align, counts=counts,
        offsets=offsets, order=order, slots=slots,
    )  # fmt: skip
    return counts, offsets, order, slots
