import opframe

from ...dtypes import FLOATS
from .. import Rows
from ..axes import BAD_INDEX
from . import Sources

THREADS = 256
# The most elements that one thread searches for the end of a tie.
SEARCH = 256

PUT = opframe.CudaKernel("scatter.cu", "put", ("uint16", "uint32", "uint64"))
PART_TIES = opframe.CudaKernel("scatter.cu", "part_ties", FLOATS)
# The gradient of a half's mean or quantile arrives as float32.
SHARE_OUT = opframe.CudaKernel("scatter.cu", "share_out", FLOATS, (False, True))


def put(
    ctx: opframe.CUDAContext,
    out_grad: opframe.Tensor,
    indices: opframe.Tensor,
    rows: Rows,
    x_grad: opframe.Tensor,
) -> None:
    size, verdict = out_grad.size, ctx.verdict(BAD_INDEX, wait=False)
    sizes = size, size // rows.outer, rows.length, rows.inner
    kernel, blocks = PUT[f"uint{8 * x_grad.dtype.itemsize}"], ctx.blocks(size, THREADS)
    ctx.launch(kernel, blocks, THREADS, out_grad, indices, x_grad, *sizes, verdict)


def part_ties(ctx: opframe.CUDAContext, x: opframe.Tensor, rows: Rows, sources: Sources) -> None:
    size, searchers = sources.lower.size, -(-rows.length // SEARCH)
    sizes = size, searchers, rows.outer * rows.inner, rows.length, rows.inner
    blocks = ctx.blocks(size * searchers, THREADS)
    ctx.launch(PART_TIES[x.dtype], blocks, THREADS, x, *sources, *sizes)


def share_out(
    ctx: opframe.CUDAContext,
    out_grad: opframe.Tensor,
    sources: Sources,
    x: opframe.Tensor | None,
    rows: Rows,
    x_grad: opframe.Tensor,
) -> None:
    size, verdict = out_grad.size, ctx.verdict(BAD_INDEX, wait=False)
    sizes = size, rows.outer * rows.inner, rows.length, rows.inner
    kernel = SHARE_OUT[x_grad.dtype, out_grad.dtype != x_grad.dtype]
    arguments = out_grad, *sources, x, x_grad, *sizes, verdict
    ctx.launch(kernel, ctx.blocks(size, THREADS), THREADS, *arguments)
