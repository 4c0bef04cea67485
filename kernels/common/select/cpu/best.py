"""The best k of each row. One pass finds a bound that few more than k keys are within, and a second
collects those for the partial sort. Keys are inverted for the largest, so the best are the least.
"""

import math

import numpy as np

import opframe
from opframe.half import load, store

from ... import simd
from ...keys import as_bits, order_of
from ...loops import keep_small, loop, subroutine
from .. import Rows
from .partial_sort import SEED, partial_sort
from .sharing import for_rows, read_only, scratch_limit
from .vectors import PADDING, key_dtype, keys_at

# Twice as many groups as k leave about 1.4 k keys within the bound.
GROUPS_PER_RESULT = 2
# There is room for this many candidates for each result, and a few more.
ROOM_PER_RESULT = 3
# Keys and positions, and a spare array.
ARRAYS = 3
# Threads share one row if each gets this many elements, and this many for each result.
MIN_PIECE = 1 << 18
MIN_PIECE_PER_RESULT = 16
# The groups take a vector from every so many elements. They are primes, to be out of step with the
# data. A longer step saves reading, and lets more candidates in, which cost this many reads each.
STEPS = (11, 17, 37, 67, 131)
READS_PER_CANDIDATE = 64
MAX_INT32_ROW = 2**31 - PADDING


def top_k(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    rows: Rows,
    k: int,
    largest: bool,
    ordered: bool,
    out: opframe.Tensor,
    indices: opframe.Tensor,
) -> None:
    bits, order = as_bits(x.data).reshape(rows), order_of(x.dtype)
    results = as_bits(out.data).reshape(-1), indices.data.reshape(-1)
    dtype = key_dtype(8 if rows.length > MAX_INT32_ROW else bits.itemsize)
    most = scratch_limit(bits) // (ARRAYS * dtype.itemsize)
    room = min(rows.length, ROOM_PER_RESULT * k + PADDING, most)
    piece = max(MIN_PIECE, MIN_PIECE_PER_RESULT * k)
    lanes = simd.VECTOR_BYTES // dtype.itemsize
    ideal = lanes * math.isqrt(rows.length // (READS_PER_CANDIDATE * k))
    step = next((step for step in STEPS if step > max(lanes, ideal)), STEPS[-1])

    def select(first: int, batch: np.ndarray, inner: int, *results: np.ndarray) -> None:
        arrays = *np.empty((ARRAYS, room + PADDING), dtype), np.empty(2, np.int64)
        sizes = first, batch.shape[1], inner, k, step
        best_of_rows(batch.reshape(-1), order, -largest, *sizes, SEED, *arrays, *results)

    def best_of_piece(start: int, stop: int, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, positions = np.empty(k, row.dtype), np.empty(k, np.int64)
        select(0, row[None, start:stop], 1, values, positions)
        return values, positions + start

    def select_in_pieces(first: int, batch: np.ndarray) -> None:
        for number, row in enumerate(batch, first):
            found = ctx.parallel_for(best_of_piece, rows.length, row, grain=piece)
            values, positions = map(np.concatenate, zip(*found, strict=True))
            values, winners = best_of_piece(0, len(values), read_only(values))
            outer, column = divmod(number, rows.inner)
            for result, part in zip(results, (values, positions[winners]), strict=True):
                result.reshape(rows.outer, k, rows.inner)[outer, :, column] = part

    def select_whole(first: int, batch: np.ndarray) -> None:
        select(first, batch, rows.inner, *results)

    shared = rows.length >= 2 * piece and rows.outer * rows.inner < ctx.threads
    scratch = ARRAYS * (room + PADDING) * dtype.itemsize
    for_rows(ctx, bits, select_in_pieces if shared else select_whole, scratch)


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
    per_round = k if room == length else min(k, room // 2)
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
    """Deal the row out to the groups in turn, so that a run of good keys reaches many of them."""
    keep_small()
    lanes, group = simd.lanes(least), 0
    for i in range(0, groups, lanes):
        simd.store(least, i, simd.full(least, simd.greatest(least)))
    for i in range(start, stop - lanes + 1, step):
        vector, held = keys_at(bits, i, order, least) ^ flip, simd.load(least, group)
        simd.store(least, group, simd.where(vector < held, vector, held))
        group = group + lanes if group + lanes < groups else 0
