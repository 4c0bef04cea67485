import opframe

from ..common.dtypes import INTEGERS
from ..common.moe.sort import sort
from .meta import BAD_COUNT, BAD_ID


@opframe.register_kernel(
    "prune_gate_by_capacity", backend=("cpu", "cuda"), dtypes=INTEGERS, replay=True
)
def prune_gate_by_capacity(
    ctx: opframe.DeviceContext,
    gate_idx: opframe.Tensor,
    expert_count: opframe.Tensor,
    n_expert: int,
    n_worker: int,
) -> opframe.Tensor:
    out, experts = ctx.output(), n_expert * n_worker
    sort(ctx, gate_idx, experts, BAD_ID, limits=expert_count, bad_size=BAD_COUNT, kept_ids=out)
    return out
