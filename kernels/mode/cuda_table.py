"""The host's side of the hash table in table.cuh."""

import random

import opframe

DTYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64")
MAX_THREADS = 1024
# Room for the table's spare slot and for a kernel's own shared variables.
RESERVED_SHARED = 1024

# Its own generator, so that a call leaves the caller's `random` stream alone.
_seeds = random.Random()


def draw_seed() -> int:
    return _seeds.getrandbits(64) | 1


def slot_bytes(itemsize: int, count_bytes: int = 4) -> int:
    return max(itemsize, 4) + count_bytes


def most_slots(shared_memory: int, slot_size: int) -> int:
    """The largest table that fits, a multiple of 32 slots."""
    return (shared_memory - RESERVED_SHARED) // slot_size // 32 * 32


def table_bytes(slots: int, slot_size: int) -> int:
    return (slots + 1) * slot_size


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def resident_blocks(ctx: opframe.CUDAContext, threads: int, shared: int) -> int:
    """How many blocks run at once. The kernels take up to 64 registers: 1024 threads an SM."""
    device = ctx.device
    by_memory = device.shared_memory_per_sm // (shared + 2 * RESERVED_SHARED)
    return device.sm_count * max(1, min(MAX_THREADS // threads, by_memory))
