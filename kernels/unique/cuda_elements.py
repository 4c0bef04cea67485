"""The first pass over x on the GPU, and the survey that chooses how to group it."""

import struct
from typing import Any, NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from ..common.sort.cuda import BITS, WIDE, kind_of

SURVEY = opframe.CudaKernel("survey.cu", "survey", list(BITS.values()))
ELEMENTS = struct.Struct("PqPPQi")  # struct Elements, in elements.cuh

# As in elements.cuh and survey.cu.
THREADS, HELD = 1024, 8
TOTALS_WORDS = 4 + 128
# The mailbox's words. The first two are a sealed number.
LOW, HIGH, HAS_NAN, FLAG = range(2, 6)

ADVICE = "the shape of its output depends on x"


class Survey(NamedTuple):
    """The keys' range, and about how many are distinct. `first_zero` is as in elements.cuh."""

    low: int
    high: int
    distinct: int
    first_zero: Tensor


def elements(x: Tensor, first_zero: int, box: Any) -> bytes:
    """Once the kernel that gets this has ended, the mailbox's HAS_NAN is set."""
    box.words[HAS_NAN] = 0
    return ELEMENTS.pack(
        x.ptr, x.size, first_zero, box.ptr + 8 * HAS_NAN, box.key, kind_of(x.dtype)
    )


def blocks_for(ctx: CUDAContext, x: Tensor) -> int:
    return ctx.blocks(x.size, THREADS * HELD, per_sm=1)


def survey(ctx: CUDAContext, x: Tensor, box: Any) -> Survey:
    totals = ctx.zeros(TOTALS_WORDS, WIDE)
    kernel = SURVEY[BITS[x.dtype.itemsize]]
    ctx.launch(kernel, blocks_for(ctx, x), THREADS, elements(x, totals.ptr, box), totals, box.ptr)
    distinct = ctx.receive(box)  # A sync, to choose the algorithm.
    return Survey(box.words[LOW] % 2**64, box.words[HIGH] % 2**64, distinct, totals)
