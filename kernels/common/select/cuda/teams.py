"""How many threads share a row, and the shared memory that they take: see team.cuh and held.cuh."""

from typing import Any, NamedTuple

import numpy as np

from opframe import CUDAContext

from .keys import key_type, power_of_two_from

WHOLE_BLOCK, LANES_IN_BLOCK = 0, 128
LANES = (8, 32, WHOLE_BLOCK)
MAX_THREADS = 1024
BYTES_AFTER_BINS, BIN_BYTES_PER_THREAD = 16, 32
# What the block helpers take.
STATIC_BYTES = 1024
# With this many keys for each thread, a round's fixed cost is a small part of it.
KEYS_PER_THREAD = 32
# Sorting and writing a key is as much work as holding this many.
KEYS_PER_SORTED = 8
# Where rows are too few to fill the GPU, threads go down to this many.
MIN_KEYS_PER_THREAD = 4
# What a row in one thread's registers is padded to, and the most bytes of keys there.
THREAD_ROWS = (4, 8, 12, 16, 24, 32, 48, 64)
MAX_THREAD_BYTES = 256
ROWS_IN_BLOCK = 128  # as in in_threads.cu


class Team(NamedTuple):
    threads: int

    @property
    def lanes(self) -> int:
        return self.threads if self.threads <= 32 else WHOLE_BLOCK

    @property
    def per_block(self) -> int:
        return max(LANES_IN_BLOCK // self.threads, 1) if self.lanes else 1

    def bytes_with(self, more: int) -> int:
        """The shared memory of a team that has its bins and `more` bytes."""
        return BIN_BYTES_PER_THREAD * self.threads + BYTES_AFTER_BINS + -(-more // 16) * 16

    def fits(self, ctx: CUDAContext, team_bytes: int) -> bool:
        return self.per_block * team_bytes + STATIC_BYTES <= ctx.device.shared_memory

    def launch(self, ctx: CUDAContext, kernel: Any, rows: int, team_bytes: int, *args: Any) -> None:
        blocks, threads = -(-rows // self.per_block), self.per_block * self.threads
        ctx.launch(kernel, blocks, threads, *args, shared=self.per_block * team_bytes)


def team_for(ctx: CUDAContext, rows: int, keys: int) -> Team:
    spare = min(ctx.device.sm_count * MAX_THREADS // (2 * rows), keys // MIN_KEYS_PER_THREAD)
    threads = power_of_two_from(max((keys - 8) // KEYS_PER_THREAD, spare // 2 + 1))
    return Team(8 if threads <= 8 else min(max(threads, 32), MAX_THREADS))


def fits_thread(length: int, dtype: np.dtype) -> bool:
    return length * key_type(dtype).itemsize <= MAX_THREAD_BYTES


def padded_for_thread(length: int) -> int:
    return next(size for size in THREAD_ROWS if size >= length)
