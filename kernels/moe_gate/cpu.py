"""The CPU kernel of moe_gate: the shared top-k, between two passes over rows."""

import numpy as np

import opframe
from opframe import half

from ..common.dtypes import FLOATS, ORDERED
from ..common.keys import BITS, order_of
from ..common.select import Rows, top_k
from .cpu_grad import moe_gate_grad
from .cpu_groups import close_groups, rate_groups, widen
from .cpu_scores import F, biased_sigmoid, biased_softmax, grain, softmax_of, weigh

# Tokens are taken so many logits at a time, which bounds the scratch.
MAX_SLAB_LOGITS = 1 << 20

opframe.register_kernel("moe_gate_grad", backend="cpu", dtypes=FLOATS)(moe_gate_grad)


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
    is_sigmoid, slab = scoring == "sigmoid", MAX_SLAB_LOGITS // logits.shape[1] + 1
    needs_rows = not is_sigmoid and (bias is not None or not renormalize)

    def weigh_range(start: int, stop: int, *arrays: np.ndarray) -> None:
        x, chosen, out = (array[start:stop] for array in arrays)
        weigh(
            half.view(x), chosen, *softmax_of(x, needs_rows), is_sigmoid, renormalize, F(scale), out
        )

    for first in range(0, logits.shape[0], slab):
        x, chosen, out = (t.data[first : first + slab] for t in (logits, ids, weights))
        if x.dtype.kind in "biu":  # They are too rare to compile each type's loops for.
            x = x.astype(np.float64)
        merits = x
        if bias is not None or top_groups < num_groups:
            merits = merits_of(ctx, x, bias, is_sigmoid, num_groups, top_groups)
        best(ctx, merits, chosen)
        cost = 8 * k + needs_rows * x.shape[1]
        ctx.parallel_for(weigh_range, len(x), x, chosen, out, grain=grain(cost))
    return weights, ids


def best(ctx: opframe.CPUContext, merits: np.ndarray, ids: np.ndarray) -> None:
    x, indices = opframe.to_tensor(merits), opframe.to_tensor(ids)
    rows = Rows(len(merits), merits.shape[1], 1)
    top_k(ctx, x, rows, ids.shape[1], True, True, ctx.empty(ids.shape, merits.dtype), indices)


def merits_of(
    ctx: opframe.CPUContext,
    logits: np.ndarray,
    bias: opframe.Tensor | None,
    is_sigmoid: bool,
    groups: int,
    top_groups: int,
) -> np.ndarray:
    """What experts are chosen by. With groups it is keys, as closed ones must be below -inf."""
    tokens, experts = logits.shape
    dtype, size = half.accumulator(logits.dtype) if bias is None else np.dtype(F), experts // groups
    merits, ratings = np.empty(logits.shape, dtype), np.empty((tokens, groups), dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        added = None if bias is None else bias.data.astype(F)

    def rate(start: int, stop: int) -> None:
        x, own = logits[start:stop], merits[start:stop]
        if added is None:
            widen(half.view(x.reshape(-1)), own.reshape(-1))
        elif is_sigmoid:
            biased_sigmoid(half.view(x), added, own)
        else:
            biased_softmax(half.view(x), *softmax_of(x, True), added, own)
        if top_groups < groups:
            by_two = added is not None and size > 1
            rate_groups(own.reshape(-1, size), by_two, ratings[start:stop].reshape(-1))

    ctx.parallel_for(rate, tokens, grain=grain(experts))
    if top_groups == groups:
        return merits
    opened, is_open = np.empty((tokens, top_groups), np.int64), np.zeros((tokens, groups), bool)
    best(ctx, ratings, opened)
    np.put_along_axis(is_open, opened, True, 1)
    keys = merits.view(BITS[dtype.itemsize])
    arguments = keys.reshape(-1, size), is_open.reshape(-1), order_of(dtype)
    ctx.parallel_for(close_groups, is_open.size, *arguments, grain=4 * grain(size))
    return keys
