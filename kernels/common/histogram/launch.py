"""Chooses and launches the CUDA histogram that `bincount` and `number_count` share."""

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

# How a bin is accumulated: `enum Sum` in terms.cuh.
COUNT32, COUNT64, FLOAT, EXACT = SUMS = range(4)
# Bytes of a bin in shared memory and in the table, by way of summing.
PARTIAL_BYTES = (4, 4, 8, 16)
TOTAL_BYTES = (4, 8, 8, 16)
BYTE = np.dtype("uint8")

IDS = ("int32", "int64")
WEIGHTS = ("uint8", "uint8", "float16", "int32", "uint8", "uint8", "bfloat16", "int64")
WEIGHTS += ("uint8", "uint8", "float32", "float64")
WINDOW = opframe.CudaKernel("window.cu", "count_in_window", IDS, WEIGHTS, SUMS)
CACHED = opframe.CudaKernel("cached.cu", "count_through_cache", IDS, WEIGHTS, SUMS)
FINISH = opframe.CudaKernel("finish.cu", "finish", ("int64", "int32", "float32", "float64"), SUMS)

THREADS = 1024
# One block reads this many elements in less time than the host takes to zero a table for several.
MAX_LONE_BLOCK = 1 << 15
ELEMENTS_PER_BLOCK = 1 << 13
# Room for the kernels' static shared memory.
RESERVED_SHARED = 512
# Each window reads x again, from the L2 cache. Past this many bytes per element, atomics on the
# table are quicker.
MAX_REREAD_BYTES = 24
# The part of the L2 cache that a table can stay in while x streams through.
L2_SHARE = 0.4
MAX_SPANS = 8
MAX_CACHE_SLOTS_LOG2 = 13


def window_bins(ctx: CUDAContext, how: int) -> int:
    """The most bins that one block can hold."""
    return (ctx.device.shared_memory - RESERVED_SHARED) // PARTIAL_BYTES[how]


def counts_like(ctx: CUDAContext, out_dtype: np.dtype, n: int, bins: int) -> int:
    """How to count n elements: in the output's own width, unless that overflows or spills L2."""
    if out_dtype.itemsize == 4:
        return COUNT32 if n < 2**31 else COUNT64
    spills = 8 * bins > L2_SHARE * ctx.device.l2_bytes / 2 and n > bins
    return COUNT32 if spills and n < 2**32 else COUNT64


class Histogram:
    """The sums of `weights`, or the counts, by id in [0, bins). Other ids are left out."""

    __slots__ = ("bins", "ctx", "exponents", "how", "table", "weights", "x")

    def __init__(
        self,
        ctx: CUDAContext,
        x: Tensor,
        bins: int,
        how: int,
        weights: Tensor | None = None,
        exponents: Tensor | None = None,
    ) -> None:
        self.ctx, self.x, self.bins, self.how = ctx, x, bins, how
        self.weights, self.exponents = weights, exponents

    def into_output(self, verdict: int | None = None, overflow: int | None = None) -> Tensor:
        """Count, and give the op's output, which has `bins` elements."""
        out = self.ctx.output()
        if out.dtype.itemsize == TOTAL_BYTES[self.how]:
            self.count(None, verdict, table=out)
        else:
            self.count(None, verdict)
            self.finish(out, overflow)
        return out

    def count(
        self,
        mailbox: int | None,
        verdict: int | None,
        likely: int | None = None,
        table: Tensor | None = None,
    ) -> int:
        """Fill the table, and return how many blocks each put their largest id in `mailbox`.

        `verdict` hears of an id outside the bins. Nearly all ids are below `likely`.
        """
        ctx, x, bins, how = self.ctx, self.x, self.bins, self.how
        self.table = table = table or ctx.empty(bins * TOTAL_BYTES[how], BYTE)
        likely = likely or bins
        n = x.size
        blocks = 1 if n <= MAX_LONE_BLOCK else ctx.blocks(n, ELEMENTS_PER_BLOCK, per_sm=1)
        room = window_bins(ctx, how)
        overwrites = blocks == 1 and likely == bins <= room
        if not overwrites:
            ctx.zero(table)
        variant = x.dtype, BYTE if self.weights is None else self.weights.dtype, how
        common = x, self.weights, n, self.exponents, table, bins, mailbox, verdict
        element_bytes = x.dtype.itemsize + (0 if self.weights is None else variant[1].itemsize)

        windows = -(-likely // room) or 1
        if windows == 1 or (windows * element_bytes <= MAX_REREAD_BYTES and n > likely * blocks):
            window = -(-likely // windows)
            blocks = max(min(blocks, ctx.device.sm_count // windows), (n >> 31) + 1)
            copies_log2 = 0
            if how >= FLOAT:  # Zeroing and merging the copies must cost less than counting does.
                copies = min(THREADS, min(room, n // blocks // 4) // max(window, 1))
                copies_log2 = max(copies.bit_length() - 1, 0)
            ctx.launch(
                WINDOW[variant], (blocks, windows), THREADS, *common, window, copies_log2,
                overwrites, shared=PARTIAL_BYTES[how] * window << copies_log2,
            )  # fmt: skip
            return blocks

        blocks = max(ctx.blocks(n, THREADS, per_sm=1), (n >> 31) + 1)
        spans = -(-likely * TOTAL_BYTES[how] // int(L2_SHARE * ctx.device.l2_bytes))
        if spans > MAX_SPANS or n < likely:
            spans = 1
        slot_bytes = PARTIAL_BYTES[how] + x.dtype.itemsize
        slots = min(room * PARTIAL_BYTES[how] // slot_bytes, max(n // blocks // 16, 32))
        slots_log2 = min(slots.bit_length() - 1, MAX_CACHE_SLOTS_LOG2)
        ctx.launch(
            CACHED[variant], (blocks, spans), THREADS, *common, -(-likely // spans), slots_log2,
            shared=slot_bytes << slots_log2,
        )  # fmt: skip
        return blocks

    def finish(self, out: Tensor, overflow: int | None = None) -> None:
        """Write the table to `out`, which may have more bins or fewer."""
        self.ctx.launch(
            FINISH[out.dtype, self.how], self.ctx.blocks(out.size, 256, per_sm=32), 256,
            out, out.size, self.table, self.bins, self.exponents, self.x.size, overflow,
        )  # fmt: skip
