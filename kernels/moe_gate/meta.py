"""The shapes of the outputs of moe_gate and its gradient."""

import opframe

from ..common.dtypes import INT32_MAX
from ..common.gradient import check_like
from ..common.moe.rules import check_matrix, check_shape

SCORINGS = ("softmax", "sigmoid")
BAD_ID = "expert_ids holds {0}, which is not in [0, {1})"
REPEATED_ID = "expert_ids holds {0} twice for one token"
# The GPU numbers a row's experts, and its padding, in 32 bits.
MAX_EXPERTS = INT32_MAX // 2


def moe_gate(
    logits: opframe.TensorMeta,
    bias: opframe.TensorMeta | None,
    k: int,
    scoring: str,
    renormalize: bool,
    num_groups: int,
    top_groups: int,
    scale: float,
) -> tuple[opframe.TensorMeta, opframe.TensorMeta]:
    tokens, experts = check_logits(logits, scoring)
    if bias is not None:
        check_shape("bias", bias, (experts,), "a value for each expert")
    if experts % num_groups or num_groups > max(experts, 1):
        raise ValueError(f"num_groups must divide the {experts} experts, got {num_groups}")
    if top_groups > num_groups:
        raise ValueError(f"top_groups must be at most num_groups = {num_groups}, got {top_groups}")
    if k > (most := experts // num_groups * top_groups):
        among = f" in top_groups = {top_groups} of {num_groups}" if num_groups > 1 else ""
        raise ValueError(f"k must be at most the {most} experts{among}, got {k}")
    return opframe.TensorMeta((tokens, k), "float32"), opframe.TensorMeta((tokens, k), "int64")


def moe_gate_grad(
    logits: opframe.TensorMeta,
    expert_ids: opframe.TensorMeta,
    weights_grad: opframe.TensorMeta,
    scoring: str,
    renormalize: bool,
    scale: float,
) -> opframe.TensorMeta:
    tokens, experts = check_logits(logits, scoring)
    _, k = check_matrix("expert_ids", expert_ids, "[tokens, k]")
    check_shape("expert_ids", expert_ids, (tokens, k), "a row for each of logits")
    if k > experts:
        raise ValueError(f"expert_ids must have at most {experts} columns, one an expert, got {k}")
    check_like("weights_grad", weights_grad, opframe.TensorMeta((tokens, k), "float32"))
    return logits


def check_logits(logits: opframe.TensorMeta, scoring: str) -> tuple[int, int]:
    if scoring not in SCORINGS:
        raise ValueError(f"scoring must be 'softmax' or 'sigmoid', got {scoring!r}")
    tokens, experts = check_matrix("logits", logits, "[tokens, experts]")
    if experts > MAX_EXPERTS:
        raise ValueError(f"logits must have at most {MAX_EXPERTS} experts, got {experts}")
    return tokens, experts
