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
TOTALS_WORDS = 6 + 128
# The mailbox's words, after a `Survey` that is waited for. One that is not comes last.
HAS_NAN, FLAG, LATE_SURVEY = range(4, 7)

ADVICE = "the shape of its output depends on x"


class Survey(NamedTuple):
    """The keys' range, and about how many are distinct. `totals` has the first zero."""

    low: int
    high: int
    distinct: int
    totals: Tensor


def elements(x: Tensor, totals: int, box: Any) -> bytes:
    """Once the kernel that gets this has ended, the mailbox's HAS_NAN is set."""
    box.words[HAS_NAN] = 0
    return ELEMENTS.pack(x.ptr, x.size, totals, box.ptr + 8 * HAS_NAN, box.key, kind_of(x.dtype))


def blocks_for(ctx: CUDAContext, x: Tensor) -> int:
    return ctx.blocks(x.size, THREADS * HELD, per_sm=1)


def survey(ctx: CUDAContext, x: Tensor, box: Any) -> Survey:
    totals = ctx.zeros(TOTALS_WORDS, WIDE)
    source, kernel = elements(x, totals.ptr, box), SURVEY[BITS[x.dtype.itemsize]]
    ctx.launch(kernel, blocks_for(ctx, x), THREADS, source, False, box.ptr)
    ctx.receive(box)  # A sync, to choose the algorithm.
    return read_survey(box, 0, totals)


def read_survey(box: Any, first_word: int, totals: Tensor) -> Survey:
    distinct, _, low, high = box.words[first_word : first_word + 4]
    return Survey(low % 2**64, high % 2**64, distinct, totals)
