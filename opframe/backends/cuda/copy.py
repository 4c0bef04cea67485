"""Strided copies on a GPU. CuPy's own cannot take memory that is off its dtype's alignment."""

import math
import struct
from typing import Any

from ...core.memory import contiguous_strides
from ...core.tensor import Tensor
from . import driver
from .kernel import CudaKernel

WORDS = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64"}
COPY = CudaKernel("copy.cu", "copy", list(WORDS.values()), ("uint32", "uint64"))
THREADS = 256


def byte_strides(tensor: Tensor) -> tuple[int, ...]:
    itemsize = tensor.dtype.itemsize
    return tensor.byte_strides or tuple(
        step * itemsize for step in contiguous_strides(tensor.shape)
    )


def copy(ctx: Any, target: Tensor, source: Tensor) -> None:
    if not source.size:
        return
    if target.byte_strides is None and source.byte_strides is None:
        driver.call("cuMemcpyAsync", target.ptr, source.ptr, source.nbytes, ctx.stream)
        return
    # (size, target stride, source stride), innermost first, merged where both arrays allow it.
    axes = [(source.dtype.itemsize, 1, 1)]
    outermost_first = zip(source.shape, byte_strides(target), byte_strides(source), strict=True)
    for size, to, origin in reversed(list(outermost_first)):
        inner, inner_to, inner_origin = axes[-1]
        if (to, origin) == (inner * inner_to, inner * inner_origin):
            axes[-1] = (inner * size, inner_to, inner_origin)
        elif size > 1:
            axes.append((size, to, origin))
    (run, _, _), *outer = axes
    word = math.gcd(8, run, target.ptr, source.ptr, *(step for axis in outer for step in axis[1:]))
    layout = [run // word, 1, 1] if run > word else []
    for size, to, origin in outer:
        layout += [size, to // word, origin // word]
    words = source.nbytes // word
    ctx.launch(
        COPY[WORDS[word], "uint32" if words < 2**32 else "uint64"],
        ctx.blocks(words, THREADS, per_sm=32),
        THREADS,
        *(target, source, words, len(layout) // 3, struct.pack(f"{len(layout)}q", *layout)),
    )
