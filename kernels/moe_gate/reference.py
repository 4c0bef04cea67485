"""What moe_gate means, in NumPy. Scores are found in float64, and compared in float32."""

import numpy as np


def log_scores(logits: np.ndarray, scoring: str) -> np.ndarray:
    if scoring == "sigmoid":
        return -np.logaddexp(0, -logits)
    shifted = logits - logits.max(axis=1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def chosen_scores(x: np.ndarray, ids: np.ndarray, scoring: str, renormalize: bool) -> np.ndarray:
    chosen = np.take_along_axis(log_scores(x, scoring), ids, 1)
    return np.exp(log_scores(chosen, "softmax") if renormalize else chosen)


def best_first(values: np.ndarray) -> np.ndarray:
    """NaN is the greatest, and of equal values the earlier comes first."""
    return np.lexsort((-np.where(np.isnan(values), 0, values), ~np.isnan(values)))


@np.errstate(all="ignore")
def moe_gate(
    logits: np.ndarray,
    bias: np.ndarray | None,
    k: int,
    scoring: str,
    renormalize: bool,
    num_groups: int,
    top_groups: int,
    scale: float,
) -> tuple[np.ndarray, np.ndarray]:
    x = merit = logits.astype(np.float64)
    if bias is not None:
        merit = np.exp(log_scores(x, scoring)).astype(np.float32) + bias.astype(np.float32)
    tokens, size = len(x), x.shape[1] // num_groups
    ranked = np.sort(merit.reshape(tokens, num_groups, size))
    ratings = ranked[..., -1 if bias is None else -2 :].sum(axis=2)
    is_open = (np.argsort(best_first(ratings)) < top_groups).repeat(size, axis=1)
    order = best_first(merit)
    ids = order[np.take_along_axis(is_open, order, 1)].reshape(tokens, top_groups * size)[:, :k]
    weights = scale * chosen_scores(x, ids, scoring, renormalize)
    return weights.astype(np.float32), ids.astype(np.int64)


@np.errstate(all="ignore")
def moe_gate_grad(
    logits: np.ndarray,
    expert_ids: np.ndarray,
    weights_grad: np.ndarray,
    scoring: str,
    renormalize: bool,
    scale: float,
) -> np.ndarray:
    x, grad = logits.astype(np.float64), np.zeros(logits.shape)
    picked = np.take_along_axis(x, expert_ids, 1)
    if renormalize:  # The other logits then play no part.
        chosen = chosen_scores(picked, np.indices(picked.shape)[1], scoring, True)
    else:
        chosen = chosen_scores(x, expert_ids, scoring, False)
    upstream = weights_grad.astype(np.float64)
    if renormalize:  # A common part changes nothing, and would leave a rounding error.
        upstream -= upstream[:, :1].copy()
    of_logs = scale * chosen * upstream  # The gradient of the scores' logarithms.
    if renormalize:
        of_logs -= chosen * of_logs.sum(axis=1, keepdims=True)
    if scoring == "sigmoid":
        of_logs *= np.exp(log_scores(-picked, scoring))
    np.put_along_axis(grad, expert_ids, of_logs, 1)
    if scoring == "softmax" and not renormalize and picked.size:
        grad -= np.exp(log_scores(x, scoring)) * of_logs.sum(axis=1, keepdims=True)
    return grad.astype(logits.dtype)
