"""The host's side of the hash table in table.cuh."""

import functools
import secrets

# The kernels take any ordered dtype. These show each kind of key.
KINDS = ("float16", "float32", "float64", "uint16", "bool", "int64")
# To a block, and to an SM too: the kernels that use a table take up to 64 registers.
MAX_THREADS = 1024
# Bytes of shared memory, for each table, that go to its gap and to a kernel's own variables.
RESERVED_SHARED = 1024
# Bytes of an SM's shared memory that CUDA keeps for each block.
SYSTEM_SHARED = 1024
GAP = 4  # as in table.cuh

# How many neighbouring rows a block may take at once, each with a table of its own.
WIDTHS = (1, 2, 4, 8)
# A table in less shared memory than this cannot take a batch from each warp.
MIN_TABLE_BYTES = 12 * 1024
# Fetching this many bytes takes no longer than counting a value.
FREE_BYTES = 12
# The share of lanes that may idle because the width does not divide the number of rows.
MAX_IDLE = 1 / 5
# Wider blocks are fewer, so each row of the width needs this many values for each SM.
MIN_VALUES_PER_SM = 1024
# Narrow tables make more dumps, which the merge feels as it would a row `width` times as long.
MAX_WIDTH_TIMES_LENGTH = 2**23
# Loads in flight each hold a line of the L1 cache, which has the memory that tables leave. A wide
# block uses little of each line, so its tables keep to this share of an SM's shared memory.
WIDE_SHARE = 0.7

# Of the hashes that count and that merge. Drawn once, so that equal calls make equal launches.
COUNT_SEED, MERGE_SEED = secrets.randbits(64) | 1, secrets.randbits(64) | 1


@functools.lru_cache(maxsize=256)
def widths_for(
    rows: int, length: int, inner: int, itemsize: int, sms: int, per_block: int
) -> tuple[int, ...]:
    """The numbers of rows that a block may take at once, the best first.

    That is the fewest with which the bytes that it skips between two values cost no time.
    """
    widths = [1]
    for width in WIDTHS[1:]:
        if (
            inner * itemsize > widths[0] * FREE_BYTES
            and width * MIN_TABLE_BYTES <= per_block
            and width * length <= MAX_WIDTH_TIMES_LENGTH
            and rows * length >= width * sms * MIN_VALUES_PER_SM
            and rows >= (1 - MAX_IDLE) * width * ceil_div(rows, width)
        ):
            widths.insert(0, width)
    return tuple(widths)


def block_memory(per_sm: int, blocks: int, width: int) -> int:
    """The bytes of shared memory for each of the blocks on an SM."""
    return (per_sm if width == 1 else int(per_sm * WIDE_SHARE)) // blocks - SYSTEM_SHARED


def most_slots(shared_memory: int, itemsize: int, count_bytes: int = 4) -> int:
    """The largest table that fits, a multiple of 32 slots."""
    return (shared_memory - RESERVED_SHARED) // (max(itemsize, 4) + count_bytes) // 32 * 32


def table_bytes(slots: int, itemsize: int, count_bytes: int = 4) -> int:
    return (slots + GAP) * (max(itemsize, 4) + count_bytes)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
