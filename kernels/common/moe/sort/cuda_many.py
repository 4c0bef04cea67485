"""The launches of sort_many.cu: routing to more experts than a block can keep cursors for."""

import struct

import numpy as np

import opframe

from ...group.cuda import group_by_id
from ...sort.cuda import MAX_L2_SHARE, THREADS, WORDS, chunk_items, window_bits
from ..cuda_ids import integers

TYPES = ("int32", "int64", "int64"), (False, False, True)
FIND_EXPERTS = opframe.CudaKernel("sort_many.cu", "find_experts", *TYPES, WORDS)
SCAN_EXPERTS = opframe.CudaKernel("sort_many.cu", "scan_experts", *TYPES, WORDS)
ASSIGN_SLOTS = opframe.CudaKernel(
    "sort_many.cu", "assign_slots", *TYPES, WORDS, (True, True, False, False)
)
WRITE_ANSWERS = opframe.CudaKernel("sort_many.cu", "write_answers", WORDS)
SORTED = struct.Struct("5q")  # struct Sorted, in sort_many.cu

# What a block of find_experts takes at a time.
EXPERTS_PER_ROUND = THREADS // 32 * 31


def sort_many(
    ctx: opframe.CUDAContext,
    types: tuple[np.dtype, bool],
    arguments: bytes,
    ids: opframe.Tensor,
    experts: int,
    *,
    places: int,
    limited: bool,
    checks_sizes: bool,
    has_offsets: bool,
    order_size: int,
    answers: opframe.Tensor | None,
) -> None:
    """`arguments` is a `Sort` of these `types`, and `answers` is its `slots` or its `kept_ids`.

    The tokens take at most `places`. They are `limited` if limits or padding shift the offsets.
    """
    n = ids.size
    tokens, spare = group_by_id(ctx, ids, experts, largest=places)
    word = tokens.dtype
    variant = *types, word

    span = -(-experts // ctx.blocks(experts, EXPERTS_PER_ROUND, per_sm=4))
    spans = -(-experts // span)
    firsts = ctx.empty(experts + 1, word) if limited else None
    sums = ctx.empty(spans + 1, word)
    reported = ctx.zeros(1, "uint32") if checks_sizes else None
    pointers = (0 if part is None else part.ptr for part in (tokens, firsts, sums, reported))
    scratch = SORTED.pack(*pointers, span)
    ctx.launch(FIND_EXPERTS[variant], spans, THREADS, arguments, scratch)
    if limited and has_offsets:
        ctx.launch(SCAN_EXPERTS[variant], spans, THREADS, arguments, scratch)

    chunk = chunk_items(word)
    blocks = max(-(-n // chunk), ctx.blocks(order_size, chunk))
    staged = answers is not None and answers.nbytes > MAX_L2_SHARE * ctx.device.l2_bytes
    filled = ctx.zeros(THREADS, word) if staged else None
    kernel = ASSIGN_SLOTS[(*variant, staged)]
    ctx.launch(kernel, blocks, THREADS, arguments, scratch, spare, filled, window_bits(n))
    if staged and answers is not None:
        out = struct.pack("2q", *integers(answers))
        ctx.launch(WRITE_ANSWERS[word], -(-n // THREADS), THREADS, spare, n, out)
