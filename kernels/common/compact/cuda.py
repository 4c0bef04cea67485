"""Scan and compact on the GPU: mark elements, learn how many there are, and write them out.

That is two launches with a wait between them. A small call is mostly the host's time, so it may
instead work *at once*: in one launch, into room for every element, which is then trimmed.
"""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

import opframe

from ..dtypes import FLOATS, IDS, MOVABLE, ORDERED
from ..layout import CONTIGUOUS, POSITION_BITS, layout_of

WORDS = ("uint8", "uint16", "uint32", "uint64")
LAYOUTS = (CONTIGUOUS, *POSITION_BITS)
MARK_NONZERO = opframe.CudaKernel(
    "mark.cu", "mark_nonzero", WORDS, (False, False, True, False), LAYOUTS
)
MARK_NONZERO_BYTES = opframe.CudaKernel("mark.cu", "mark_nonzero_bytes")
MARK_CHANGES = opframe.CudaKernel("mark.cu", "mark_changes", ("uint8", "float64"))
WRITE_SELECTED = opframe.CudaKernel("write.cu", "write_selected", (*WORDS, "complex64"), LAYOUTS)
WRITE_RUNS = opframe.CudaKernel("write.cu", "write_runs", WORDS, IDS)
SELECT_AT_ONCE = opframe.CudaKernel("write.cu", "select_at_once", ("uint8", "complex64"))
RUNS_AT_ONCE = opframe.CudaKernel("write.cu", "runs_at_once", ("uint64", "float16"), IDS)
MARKS = struct.Struct("6q")  # struct Marks, in marks.cuh

# As in marks.cuh.
MARK_THREADS, TILE_THREADS = 512, 256
SPAN, PER_BLOCK = 32 * MARK_THREADS, 32 * TILE_THREADS
# The most that a call at once allocates for a result that it may not have.
MAX_ROOM_BYTES = 32 << 20
INT64 = np.dtype(np.int64)

# One kernel moves all dtypes of a width. A complex number is aligned only as its parts are.
MOVED_AS = {
    dtype: dtype.name if dtype.kind == "c" else f"uint{8 * dtype.itemsize}"
    for dtype in map(np.dtype, MOVABLE)
}
COMPARED_AS = {
    np.dtype(name): name if name in FLOATS else MOVED_AS[np.dtype(name)] for name in ORDERED
}


def nonzero_test(dtype: np.dtype) -> tuple[str, bool, int]:
    """The word that an element is made of, whether it has two, and the bits that zero lacks."""
    bits = 8 * dtype.itemsize // (2 if dtype.kind == "c" else 1)
    return f"uint{bits}", dtype.kind == "c", 2 ** (bits - (dtype.kind not in "biu")) - 1


NONZERO_TESTS = {dtype: nonzero_test(dtype) for dtype in MOVED_AS}


class Marks(NamedTuple):
    """A bit for each of n elements, with prefix sums.

    Kernels take `packed`. One that marks has `spans` blocks of MARK_THREADS, and one that reads
    tiles has `blocks` of TILE_THREADS, or more.
    """

    packed: bytes
    spans: int
    blocks: int
    memory: Any


def new_marks(ctx: opframe.CUDAContext, n: int, box: Any) -> Marks:
    """Room to mark n > 0 elements. After the launch, `ctx.receive(box)` is the number marked.

    With None for the mailbox there is nothing to wait for, and the call can be captured.
    """
    spans = -(-n // SPAN)
    words = spans * MARK_THREADS
    memory: Any = ctx.empty(6 * words // 8 + spans + 1, INT64)
    start = memory.ptr
    if box is not None:  # Its random key tells the blocks' posts from what the memory held.
        packed = MARKS.pack(n, start, start + 4 * words, start + 6 * words, box.key, box.ptr)
    elif spans == 1:
        packed = MARKS.pack(n, start, start + 4 * words, start + 6 * words, 0, 0)
    else:
        memory = memory, ctx.zeros(spans + 1, INT64)
        packed = MARKS.pack(n, start, start + 4 * words, memory[1].ptr, 0, 0)
    return Marks(packed, spans, -(-n // PER_BLOCK), memory)


def fits_at_once(ctx: opframe.CUDAContext, n: int, itemsize: int) -> bool:
    """Whether n elements take few enough blocks, and little enough room at `itemsize` each."""
    return n <= SPAN * ctx.device.sm_count and n * itemsize <= MAX_ROOM_BYTES


def at_once(
    ctx: opframe.CUDAContext,
    kernel: Any,
    box: Any,
    shape: tuple[int, ...],
    dtype: np.dtype,
    *arguments: Any,
) -> opframe.Tensor:
    """Launch `kernel(marks, out, *arguments)` on shape[0] elements, and give the rows it wrote."""
    n, *row = shape
    spans, row_bytes = -(-n // SPAN), math.prod(row) * dtype.itemsize
    # The blocks post their counts past the rows, which saves an allocation.
    room = ctx.empty((n + 8 * (spans + 1) // row_bytes + 1, *row), dtype)
    posts = room.ptr + n * row_bytes + 7 & -8
    packed = MARKS.pack(n, 0, 0, posts, box.key, box.ptr)
    ctx.launch(kernel, spans, MARK_THREADS, packed, room, *arguments)
    return ctx.trim(room, ctx.receive(box))  # A sync, for the size of the output.


def mark_nonzero(
    ctx: opframe.CUDAContext, x: opframe.Tensor, box: Any, shape: tuple[int, ...] | None = None
) -> Marks:
    """Mark what is not zero. Given a `shape`, `x` may be strided, and is broadcast to it."""
    marks = new_marks(ctx, x.size if shape is None else math.prod(shape), box)
    bits, layout = (CONTIGUOUS, b"") if shape is None else layout_of(x, shape)
    word, paired, nonzero = NONZERO_TESTS[x.dtype]
    if word == "uint8" and bits == CONTIGUOUS:
        ctx.launch(MARK_NONZERO_BYTES, marks.spans, MARK_THREADS // 2, marks.packed, x, nonzero)
    else:
        kernel = MARK_NONZERO[word, paired, bits]
        ctx.launch(kernel, marks.spans, MARK_THREADS, marks.packed, x, nonzero, layout)
    return marks


def mark_changes(ctx: opframe.CUDAContext, x: opframe.Tensor, box: Any) -> Marks:
    """Mark the first element of each run of equal ones. A NaN is a run of its own."""
    marks = new_marks(ctx, x.size, box)
    ctx.launch(MARK_CHANGES[COMPARED_AS[x.dtype]], marks.spans, MARK_THREADS, marks.packed, x)
    return marks


def write_selected(
    ctx: opframe.CUDAContext,
    marks: Marks,
    x: opframe.Tensor,
    shape: tuple[int, ...],
    out: opframe.Tensor,
) -> None:
    """Fill `out` with the marked elements of `x`, which may be strided, as broadcast to `shape`."""
    bits, layout = layout_of(x, shape)
    kernel = WRITE_SELECTED[MOVED_AS[x.dtype], bits]
    ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, x, out, layout)


def write_runs(
    ctx: opframe.CUDAContext,
    marks: Marks,
    x: opframe.Tensor | None,
    firsts: opframe.Tensor,
    index: opframe.Tensor | None,
    counts: opframe.Tensor | None,
) -> None:
    """Where marks start runs: each run's first element, each element's run and each run's length.

    With no `x`, `firsts` is int64 and gets positions. `index` and `counts` share a dtype.
    """
    numbered = counts if index is None else index
    kernel = WRITE_RUNS[MOVED_AS[firsts.dtype], INT64 if numbered is None else numbered.dtype]
    ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, x, firsts, index, counts)
