"""The best k of a row. A pass over a sample finds a bound that few more than k keys are within, and
a pass over the row collects those for the partial sort.
"""

import math

import numpy as np

from opframe.half import load, store

from ... import simd
from ...loops import count_ones, keep_small, loop, subroutine
from .partial_sort import SEED, partial_sort
from .vectors import PADDING, key_dtype, keys_at

# Twice as many groups as k leave about 1.4 k keys within the bound.
GROUPS_PER_RESULT = 2
# There is room for this many candidates for each result, and a few more.
ROOM_PER_RESULT = 3
# Keys and positions, and a spare array.
ARRAYS = 3
# The groups take one vector in so many. Skipping more saves reading, and lets more candidates in,
# each of which costs as much as reading this many elements.
MAX_STRIDE = 8
READS_PER_CANDIDATE = 64
MAX_INT32_ROW = 2**31 - PADDING


def position_dtype(length: int, itemsize: int) -> np.dtype:
    """Keys and positions share it, so that their lanes match."""
    return key_dtype(8 if length > MAX_INT32_ROW else itemsize)


def scratch_bytes(length: int, itemsize: int, k: int, limit: int) -> int:
    room = min(length, ROOM_PER_RESULT * k + PADDING)
    return min(ARRAYS * (room + PADDING) * position_dtype(length, itemsize).itemsize, limit)


def select(
    rows: np.ndarray,
    order: int,
    flip: int,
    first: int,
    inner: int,
    k: int,
    scratch: int,
    *results: np.ndarray,
) -> None:
    length = rows.shape[1]
    dtype = position_dtype(length, rows.itemsize)
    arrays = np.empty((ARRAYS, scratch // (ARRAYS * dtype.itemsize)), dtype)
    stride = min(MAX_STRIDE, math.isqrt(length // (READS_PER_CANDIDATE * k)) or 1)
    step = stride * simd.VECTOR_BYTES // dtype.itemsize
    sizes, span = (first, length, inner, k, step), np.empty(2, np.int64)
    best_of_rows(rows.reshape(-1), order, flip, *sizes, SEED, *arrays, span, *results)


@loop
def best_of_rows(
    bits: np.ndarray,
    order: int,
    flip: int,
    first: int,
    length: int,
    inner: int,
    k: int,
    step: int,
    seed: int,
    keys: np.ndarray,
    positions: np.ndarray,
    spare: np.ndarray,
    span: np.ndarray,
    out: np.ndarray,
    indices: np.ndarray,
) -> None:
    """A `k` too large for the scratch is found in rounds, each of what follows the last one's."""
    keep_small()
    room, lanes = len(keys) - PADDING, simd.lanes(keys)
    per_round = k if room >= length else min(k, room // 2)
    groups = -(-GROUPS_PER_RESULT * k // lanes) * lanes
    outer, column = divmod(first, inner)
    for start in range(0, len(bits), length):
        bound, last_key, last_position = simd.greatest(keys), ~simd.greatest(keys), -1
        if groups <= min(room, length // 2):
            least_of_groups(bits, start, start + length, step, order, flip, keys, groups)
            span[0] = span[1] = k - 1
            partial_sort(keys, positions[:0], spare, groups, span, seed + start)
            bound = load(keys, k - 1)
        for done in range(0, k, per_round):
            wanted, count, within = min(per_round, k - done), 0, bound
            for i in range(0, length, lanes):
                vector = keys_at(bits, start + i, order, keys) ^ flip
                kept = simd.bitmask(vector <= within)
                if not kept:
                    continue
                at = simd.lane_numbers(keys) + i
                if done:
                    later = (vector == last_key) & (at > last_position)
                    kept &= simd.bitmask((vector > last_key) | later)
                kept &= simd.first_lanes(keys, length - i)
                simd.store_where(positions, count, at, kept)
                count = simd.store_where(keys, count, vector, kept)
                if room <= count < length:  # The best stay, and only a better key may join them.
                    span[0] = span[1] = wanted - 1
                    partial_sort(keys, positions, spare, count, span, seed + i)
                    count, within = wanted, load(keys, wanted - 1) - 1
                    if load(keys, wanted - 1) == ~simd.greatest(keys):
                        break
            span[0], span[1] = 0, wanted - 1
            partial_sort(keys, positions, spare, count, span, seed + start)
            for j in range(wanted):
                place = (outer * k + done + j) * inner + column
                store(indices, place, load(positions, j))
                store(out, place, load(bits, start + load(positions, j)))
            last_key, last_position = load(keys, wanted - 1), load(positions, wanted - 1)
        outer, column = (outer + 1, 0) if column + 1 == inner else (outer, column + 1)


@subroutine
def least_of_groups(
    bits: np.ndarray,
    start: int,
    stop: int,
    step: int,
    order: int,
    flip: int,
    least: np.ndarray,
    groups: int,
) -> None:
    """Deal vectors out to the groups in turn, so that a run of good keys reaches many of them."""
    keep_small()
    lanes, group = simd.lanes(least), 0
    for i in range(0, groups, lanes):
        simd.store(least, i, simd.full(least, simd.greatest(least)))
    i = start
    while i + lanes <= stop:
        vector, held = keys_at(bits, i, order, least) ^ flip, simd.load(least, group)
        simd.overwrite(least, group, simd.where(vector < held, vector, held))
        group = group + lanes if group + lanes < groups else 0
        i += step + (count_ones(i) & 1)  # No period in the data is in step with this.
