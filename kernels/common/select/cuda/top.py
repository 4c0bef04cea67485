"""`top_k` on the GPU: a row goes to a thread or a team, or for a large k to many blocks."""

import opframe
from opframe import CUDAContext, Tensor

from .. import Rows
from .best import Best
from .gather import by_gathering
from .keys import TYPES, element_type, flip_for
from .teams import ROWS_IN_BLOCK, fits_thread, padded_for_thread
from .top_k_in_teams import choose_descent, in_teams

IN_THREADS = opframe.CudaKernel("in_threads.cu", "top_k_in_threads", TYPES[1:], (12, 48))

# A thread goes over its row once for each result, so it takes the longer rows only for a small k.
MAX_THREAD_ROW, MAX_THREAD_STEPS = 32, 512


def top_k(
    ctx: CUDAContext,
    x: Tensor,
    rows: Rows,
    k: int,
    largest: bool,
    ordered: bool,
    out: Tensor,
    indices: Tensor,
) -> None:
    best, length = Best(out, indices, k, rows.inner, flip_for(x.dtype, largest)), rows.length
    if length <= MAX_THREAD_ROW or (
        fits_thread(length, x.dtype) and length * k <= MAX_THREAD_STEPS
    ):
        in_threads(ctx, x, rows, best)
    elif descent := choose_descent(ctx, x, length, k):
        in_teams(ctx, x, rows, descent, best)
    else:
        by_gathering(ctx, x, rows, largest, ordered, best)


def in_threads(ctx: CUDAContext, x: Tensor, rows: Rows, best: Best) -> None:
    count = rows.outer * rows.inner
    kernel = IN_THREADS[element_type(x.dtype), padded_for_thread(rows.length)]
    arguments = x, count, rows.length, best.packed(0)
    ctx.launch(kernel, -(-count // ROWS_IN_BLOCK), ROWS_IN_BLOCK, *arguments)
