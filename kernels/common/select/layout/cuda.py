import struct

import opframe

from ...dtypes import INT32_MAX

THREADS = 256

TRANSPOSE = opframe.CudaKernel("layout.cu", "transpose", (1, 2, 4, 8), ("uint32", "uint64"))
FILL_WITH_NAN = opframe.CudaKernel("layout.cu", "fill_with_nan", ("float32", "float64"))


def transpose(
    ctx: opframe.CUDAContext, x: opframe.Tensor, order: tuple[int, ...], out: opframe.Tensor
) -> None:
    axes = [(x.shape[axis], x.strides[axis]) for axis in reversed(order) if x.shape[axis] != 1]
    layout = b"".join(struct.pack("2q", *axis) for axis in axes)
    kernel = TRANSPOSE[x.dtype.itemsize, "uint32" if x.size <= INT32_MAX else "uint64"]
    ctx.launch(kernel, ctx.blocks(x.size, THREADS), THREADS, x, out, x.size, len(axes), layout)


def fill_with_nan(ctx: opframe.CUDAContext, out: opframe.Tensor) -> None:
    ctx.launch(FILL_WITH_NAN[out.dtype], ctx.blocks(out.size, THREADS), THREADS, out, out.size)
