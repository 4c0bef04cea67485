import numpy as np

import opframe
from opframe import half

from ..common.dtypes import FLOATS
from ..common.moe.rows.cpu import grain, scatter, sum_zero
from ..common.uneven import parallel_pieces


@opframe.register_kernel("moe_unpermute_grad", backend="cpu", dtypes=FLOATS)
def moe_unpermute_grad(
    ctx: opframe.CPUContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    out_grad: opframe.Tensor,
    weights: opframe.Tensor | None,
) -> tuple[opframe.Tensor, opframe.Tensor | None]:
    y_grad = ctx.output(0)
    scatter(ctx, out_grad, slots, weights, y_grad)
    if weights is None:
        return y_grad, None
    weights_grad = ctx.output(1)
    arrays = (half.view(tensor.data) for tensor in (out_grad, y, slots, weights_grad))
    tokens, k = slots.shape
    parallel_pieces(ctx, _dot, tokens, *arrays, sum_zero(y), grain=grain(y, k))
    return y_grad, weights_grad


# The sum may be reordered, so that it is vectorised; the order is fixed once it is compiled.
@opframe.jit(fastmath={"reassoc"}, allocates=False)
def _dot(
    start: int,
    stop: int,
    pieces: np.ndarray,
    out_grad: np.ndarray,
    y: np.ndarray,
    slots: np.ndarray,
    weights_grad: np.ndarray,
    zero: float,
) -> None:
    for piece in range(start, stop):
        for token in range(pieces[piece, 0], pieces[piece, 1]):
            for j in range(slots.shape[1]):
                total = zero
                if 0 <= slots[token, j] < len(y):
                    left, right = out_grad[token], y[slots[token, j]]
                    for column in range(len(left)):
                        total += half.load(left, column) * half.load(right, column)
                half.store(weights_grad[token], j, total)
