"""The CPU kernels of moe_gate and its gradient: the shared top-k, between two passes over rows."""

from typing import Any

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..common import simd
from ..common.dtypes import FLOATS, ORDERED
from ..common.keys import BITS, key_of, order_of
from ..common.select import Rows, top_k
from .cpu_scores import ONE, ZERO, F, largest_of, renormalized, sigmoid, softmax_of, sum_unit, term
from .meta import BAD_ID, REPEATED_ID

# Scoring fewer logits takes less time than waking a thread.
MIN_LOGITS_PER_THREAD = 1 << 16
# Tokens are taken so many logits at a time, which bounds the scratch.
MAX_SLAB_LOGITS = 1 << 20

# A check for division by zero would keep the loops scalar.
row_loop = opframe.jit(allocates=False, error_model="numpy")


@opframe.register_kernel("moe_gate", backend="cpu", dtypes=ORDERED)
def moe_gate(
    ctx: opframe.CPUContext,
    logits: opframe.Tensor,
    bias: opframe.Tensor | None,
    k: int,
    scoring: str,
    renormalize: bool,
    num_groups: int,
    top_groups: int,
    scale: float,
) -> tuple[opframe.Tensor, opframe.Tensor]:
    weights, ids = ctx.output(0), ctx.output(1)
    if not ids.size:
        return weights, ids
    tokens, experts = logits.shape
    is_sigmoid, slab = scoring == "sigmoid", MAX_SLAB_LOGITS // experts + 1
    settings = is_sigmoid, renormalize, F(scale), sum_unit(experts), bias is not None
    cost = 8 * k + (0 if is_sigmoid or renormalize else experts)
    for first in range(0, tokens, slab):
        x, slab_ids, slab_weights = (t.data[first : first + slab] for t in (logits, ids, weights))
        if x.dtype.kind in "biu":  # They are too rare to compile each type's loops for.
            x = x.astype(np.float64)
        merits = x
        if bias is not None or top_groups < num_groups:
            merits = merits_of(ctx, x, bias, is_sigmoid, num_groups, top_groups)
        best(ctx, merits, slab_ids)
        arrays = half.view(x), slab_ids, slab_weights
        ctx.parallel_for(weigh, len(x), *arrays, *settings, grain=grain(cost))
    return weights, ids


@opframe.register_kernel("moe_gate_grad", backend="cpu", dtypes=FLOATS)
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
    out, (tokens, experts), ids = ctx.output(), logits.shape, expert_ids.data
    arrays = half.view(logits.data), ids, weights_grad.data, half.view(out.data)
    settings = scoring == "sigmoid", renormalize, F(scale), sum_unit(experts)

    def run(start: int, stop: int) -> int:
        differentiate(start, stop, *arrays, *settings, np.empty(ids.shape[1], F))
        return first_fault(start, stop, ids, np.full(experts, -1))

    if (place := max(ctx.parallel_for(run, tokens, grain=grain(experts + 8 * ids.shape[1])))) >= 0:
        bad = int(ids.flat[place])
        ctx.report(REPEATED_ID if 0 <= bad < experts else BAD_ID, bad, experts)
    return out


def grain(logits_per_row: int) -> int:
    return MIN_LOGITS_PER_THREAD // logits_per_row + 1


def best(ctx: opframe.CPUContext, merits: np.ndarray, ids: np.ndarray) -> None:
    x, indices, out = (
        opframe.to_tensor(merits),
        opframe.to_tensor(ids),
        ctx.empty(ids.shape, merits.dtype),
    )
    top_k(ctx, x, Rows(len(merits), merits.shape[1], 1), ids.shape[1], True, True, out, indices)


def merits_of(
    ctx: opframe.CPUContext,
    logits: np.ndarray,
    bias: opframe.Tensor | None,
    is_sigmoid: bool,
    groups: int,
    top_groups: int,
) -> np.ndarray:
    """What experts are chosen by. With groups it is keys, as closed ones must be below -inf."""
    (tokens, experts), grouped = logits.shape, top_groups < groups
    dtype = half.accumulator(logits.dtype) if bias is None else np.dtype(F)
    merits = np.empty(logits.shape, BITS[dtype.itemsize] if grouped else dtype)
    ratings = np.empty((tokens, groups if grouped else 0), dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        added = np.empty(0, F) if bias is None else bias.data.astype(F)
    arrays = half.view(logits), added, merits.view(dtype), ratings
    ctx.parallel_for(rate, tokens, *arrays, is_sigmoid, sum_unit(experts), grain=grain(experts))
    if grouped:
        opened = np.empty((tokens, top_groups), "int64")
        best(ctx, ratings, opened)
        by_group = merits.reshape(tokens, groups, -1), opened, ratings
        ctx.parallel_for(close_groups, tokens, *by_group, order_of(dtype), grain=4 * grain(experts))
    return merits


@row_loop
def rate(
    start: int,
    stop: int,
    logits: np.ndarray,
    bias: np.ndarray,
    merits: np.ndarray,
    ratings: np.ndarray,
    is_sigmoid: bool,
    unit: Any,
) -> None:
    experts, groups = logits.shape[1], ratings.shape[1]
    size = experts // max(groups, 1)
    for token in range(start, stop):
        row, merit = logits[token], merits[token]
        if not len(bias):
            for e in range(experts):
                store(merit, e, load(row, e))
        elif is_sigmoid:
            for e in range(experts):
                store(merit, e, sigmoid(F(load(row, e))) + load(bias, e))
        else:
            shift, total = softmax_of(row, unit)
            for e in range(experts):
                store(merit, e, term(F(load(row, e)), False, shift) / total + load(bias, e))
        for group in range(groups):
            first = second = merit.dtype.type(-np.inf)
            has_nan = False
            for e in range(group * size, (group + 1) * size):
                x = load(merit, e)
                lower = simd.where(x < first, x, first)
                second = simd.where(second > lower, second, lower)
                first = simd.where(first > x, first, x)
                has_nan |= x != x
            rating = first + second if len(bias) and size > 1 else first
            ratings[token, group] = np.nan if has_nan else rating


@row_loop
def close_groups(
    start: int, stop: int, merits: np.ndarray, opened: np.ndarray, flags: np.ndarray, order: int
) -> None:
    """Turns the open groups' bits into keys, and the others' into the least integer."""
    itemsize = simd.itemsize(merits)
    for token in range(start, stop):
        for group in range(flags.shape[1]):
            flags[token, group] = 0
        for j in range(opened.shape[1]):
            flags[token, opened[token, j]] = 1
        for group in range(flags.shape[1]):
            part, is_open = merits[token, group], flags[token, group] != 0
            for e in range(len(part)):
                key = key_of(load(part, e), order, itemsize)
                store(part, e, simd.where(is_open, key, -1 << 8 * itemsize - 1))


@row_loop
def weigh(
    start: int,
    stop: int,
    logits: np.ndarray,
    ids: np.ndarray,
    weights: np.ndarray,
    is_sigmoid: bool,
    renormalize: bool,
    scale: Any,
    unit: Any,
    biased: bool,
) -> None:
    for token in range(start, stop):
        row, chosen, shift, total = logits[token], weights[token], ZERO, ONE
        for j in range(len(chosen)):
            store(chosen, j, load(row, ids[token, j]))
        if renormalize:
            shift, total = renormalized(chosen, is_sigmoid)
            # With a bias, the logit that made a softmax NaN need not be among those chosen.
            if biased and not is_sigmoid:
                total += ZERO * largest_of(row)
        elif not is_sigmoid:
            shift, total = softmax_of(row, unit)
        for j in range(len(chosen)):
            store(chosen, j, term(load(chosen, j), is_sigmoid, shift) / total * scale)


@row_loop
def differentiate(
    start: int,
    stop: int,
    logits: np.ndarray,
    ids: np.ndarray,
    grads: np.ndarray,
    out: np.ndarray,
    is_sigmoid: bool,
    renormalize: bool,
    scale: Any,
    unit: Any,
    chosen: np.ndarray,
) -> None:
    experts, dense = logits.shape[1], not is_sigmoid and not renormalize
    for token in range(start, stop):
        row, result, shift, total = logits[token], out[token], ZERO, ONE
        for j in range(len(chosen)):
            store(chosen, j, load(row, ids[token, j] if 0 <= ids[token, j] < experts else 0))
        if renormalize:
            shift, total = renormalized(chosen, is_sigmoid)
        elif dense:
            shift, total = softmax_of(row, unit)
        # Scores that share a sum take from each other. If they add up to 1, only the gradients'
        # differences matter, and taking those first keeps a large score's from cancelling.
        shared, base = ZERO, grads[token, 0] if renormalize else ZERO
        for j in range(len(chosen) if dense or renormalize else 0):
            shared += term(load(chosen, j), is_sigmoid, shift) / total * (grads[token, j] - base)
        if dense:
            for e in range(experts):
                store(result, e, -scale * shared * (term(F(load(row, e)), False, shift) / total))
        else:
            for e in range(experts):
                store(result, e, ZERO)
        for j in range(len(chosen)):
            x = load(chosen, j)
            grad = scale * (term(x, is_sigmoid, shift) / total) * (grads[token, j] - base - shared)
            if 0 <= ids[token, j] < experts:
                store(result, ids[token, j], grad * sigmoid(-x) if is_sigmoid else grad)


@row_loop
def first_fault(start: int, stop: int, ids: np.ndarray, last_token: np.ndarray) -> int:
    """The flat place of an id that is out of range or repeated, or -1."""
    for token in range(start, stop):
        for j in range(ids.shape[1]):
            expert = ids[token, j]
            if not 0 <= expert < len(last_token) or last_token[expert] == token:
                return token * ids.shape[1] + j
            last_token[expert] = token
    return -1
