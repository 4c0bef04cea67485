"""The host's side of the hash table in table.cuh."""

import secrets

# To a block, and to an SM too: the kernels that use a table take up to 64 registers.
MAX_THREADS = 1024
# Bytes of shared memory, for each table, that go to its gap and to a kernel's own variables.
RESERVED_SHARED = 1024
# Bytes of an SM's shared memory that CUDA keeps for each block.
SYSTEM_SHARED = 1024
GAP = 4  # as in table.cuh

# How many neighbouring rows a block may take at once, each with a table of its own.
WIDTHS = (1, 2, 4)
SECTOR_BYTES = 32
# The L2 cache delivers this many bytes in the time that a value takes to count.
FREE_BYTES = 12

# Of the hashes that count and that merge. Drawn once, so that equal calls make equal launches.
COUNT_SEED, MERGE_SEED = secrets.randbits(64) | 1, secrets.randbits(64) | 1


def width_for(inner: int, itemsize: int) -> int:
    """The fewest rows to a block with which the unused part of each sector read costs no time."""
    fetched = min(inner * itemsize, SECTOR_BYTES)
    return next(width for width in WIDTHS if fetched <= width * FREE_BYTES)


def most_slots(shared_memory: int, itemsize: int, count_bytes: int = 4) -> int:
    """The largest table that fits, a multiple of 32 slots."""
    return (shared_memory - RESERVED_SHARED) // (max(itemsize, 4) + count_bytes) // 32 * 32


def table_bytes(slots: int, itemsize: int, count_bytes: int = 4) -> int:
    return (slots + GAP) * (max(itemsize, 4) + count_bytes)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
