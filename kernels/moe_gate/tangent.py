from typing import Any


def moe_gate_grad(
    xp: Any,
    logits: Any,
    expert_ids: Any,
    weights_grad: Any,
    logits_tangent: Any,
    scoring: str,
    renormalize: bool,
    scale: float,
) -> Any:
    """A weight moves by itself times the tangent of its logarithm."""
    if not expert_ids.shape[1]:
        return xp.zeros_like(weights_grad)
    dtype = xp.promote_types(logits.dtype, weights_grad.dtype)
    x, tangent = xp.astype(logits, dtype), xp.astype(logits_tangent, dtype)
    if scoring == "softmax" and not renormalize:
        x, tangent = normalized(xp, x, tangent)
    logs, moves = (xp.take_along_axis(array, expert_ids, 1) for array in (x, tangent))
    if scoring == "sigmoid":
        zeros = xp.zeros_like(logs)
        logs, moves = -xp.logaddexp(zeros, -logs), moves * xp.exp(-xp.logaddexp(zeros, logs))
    if renormalize:
        logs, moves = normalized(xp, logs, moves)
    return scale * xp.exp(logs) * moves


def normalized(xp: Any, logs: Any, moves: Any) -> tuple[Any, Any]:
    """Logarithms and their tangents, once each row's scores are divided by their sum."""
    logs = logs - xp.stop_gradient(xp.amax(logs, axis=1, keepdims=True))
    logs = logs - xp.log(xp.sum(xp.exp(logs), axis=1, keepdims=True))
    return logs, moves - xp.sum(xp.exp(logs) * moves, axis=1, keepdims=True)
