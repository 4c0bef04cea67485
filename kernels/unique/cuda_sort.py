"""Many distinct values on the GPU: sort the keys, and write out their runs."""

from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.compact.cuda import MARK_THREADS, TILE_THREADS, new_marks
from ..common.sort.cuda import BITS, NARROW, WIDE, WORDS
from ..common.sort.cuda_leading import sort_range
from .cuda_elements import Survey
from .cuda_outputs import new_inverse, write_groups
from .groups import Groups, Wanted

MARK_RUNS = opframe.CudaKernel("runs.cu", "mark_runs", WORDS, (False, True))
WRITE_RUNS = opframe.CudaKernel("runs.cu", "write_runs", (NARROW, WIDE), WORDS, (False, True))


def by_sorting(ctx: CUDAContext, x: Tensor, wanted: Wanted, found: Survey, box: Any) -> Groups:
    positions = wanted.firsts or wanted.inverse
    items = sort_range(ctx, x, x.size, found.low, found.high, positions, box)
    marks = new_marks(ctx, x.size, box)
    ctx.launch(MARK_RUNS[items.dtype, positions], marks.spans, MARK_THREADS, marks.packed, items)
    inverse = new_inverse(ctx, x, wanted)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.

    def write(outputs: bytes) -> None:
        kernel = WRITE_RUNS[BITS[x.dtype.itemsize], items.dtype, positions]
        ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, items, found.low, outputs)

    return write_groups(ctx, x, wanted, keys, inverse, found.first_zero, box, write)
