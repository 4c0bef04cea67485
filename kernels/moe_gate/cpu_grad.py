"""The CPU kernel of moe_gate_grad."""

from typing import Any

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from .cpu_scores import ONE, ZERO, F, exp_negative, grain, row_loop, sigmoid, softmax_of, weigh
from .meta import BAD_ID, REPEATED_ID

# A thread takes so many choices at a time, which bounds its scratch.
MAX_SLAB_IDS = 1 << 14


def moe_gate_grad(
    ctx: opframe.CPUContext,
    logits: opframe.Tensor,
    expert_ids: opframe.Tensor,
    weights_grad: opframe.Tensor,
    scoring: str,
    renormalize: bool,
    scale: float,
) -> opframe.Tensor:
    if not expert_ids.size:
        return ctx.output(zero=True)
    (tokens, k), experts, ids = expert_ids.shape, logits.shape[1], expert_ids.data
    if (place := first_fault(ids, np.full(experts, -1))) >= 0:
        bad = int(ids.flat[place])
        ctx.report(REPEATED_ID if 0 <= bad < experts else BAD_ID, bad, experts)
        ids = ids.clip(0, experts - 1)
    out, is_sigmoid, slab = ctx.output(), scoring == "sigmoid", MAX_SLAB_IDS // k + 1

    def run(start: int, stop: int, *arrays: np.ndarray) -> None:
        for first in range(start, stop, slab):
            x, chosen, grads, result = (array[first : min(first + slab, stop)] for array in arrays)
            softmax = softmax_of(x, not is_sigmoid and not renormalize)
            given, scores = (
                (half.view(x), chosen, *softmax, is_sigmoid, renormalize),
                np.empty_like(grads),
            )
            weigh(*given, ONE, scores)
            spread(*given, F(scale), scores, grads, half.view(result))

    arrays = logits.data, ids, weights_grad.data, out.data
    ctx.parallel_for(run, tokens, *arrays, grain=grain(experts + 8 * k))
    return out


@row_loop
def first_fault(ids: np.ndarray, last_token: np.ndarray) -> int:
    """The flat place of an id that is out of range or repeated, or -1."""
    for token in range(len(ids)):
        for j in range(ids.shape[1]):
            expert = ids[token, j]
            if not 0 <= expert < len(last_token) or last_token[expert] == token:
                return token * ids.shape[1] + j
            last_token[expert] = token
    return -1


@row_loop
def spread(
    logits: np.ndarray,
    ids: np.ndarray,
    shifts: np.ndarray,
    totals: np.ndarray,
    is_sigmoid: bool,
    renormalize: bool,
    scale: Any,
    scores: np.ndarray,
    grads: np.ndarray,
    out: np.ndarray,
) -> None:
    k = ids.shape[1]
    for token in range(len(ids)):
        row, result = logits[token], out[token]
        # Scores that share a sum take from each other. If they add up to 1, only the gradients'
        # differences matter, and taking those first keeps a large score's from cancelling.
        shared, base = ZERO, grads[token, 0] if renormalize else ZERO
        for j in range(k if renormalize or not is_sigmoid else 0):
            shared += scores[token, j] * (grads[token, j] - base)
        if len(shifts):
            each, shift = -scale * shared / totals[token], shifts[token]
            for e in range(len(row)):
                store(result, e, each * exp_negative(F(load(row, e)) - shift))
        else:
            for e in range(len(row)):
                store(result, e, ZERO)
        for j in range(k):
            grad = scale * scores[token, j] * (grads[token, j] - base - shared)
            if is_sigmoid:
                grad *= sigmoid(-F(load(row, ids[token, j])))
            store(result, ids[token, j], grad)
