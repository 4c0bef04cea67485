"""The values at given ranks. A row that fits the caches is copied as keys and partly sorted."""

import numpy as np

import opframe
from opframe.half import load, store

from ... import simd
from ...keys import SIGNED, as_bits, order_of
from ...loops import keep_small, loop
from .. import Ranks, Rows
from . import long_rows
from .numbers import NO_RANK, between, count_values, ranks_of, value_of
from .partial_sort import SEED, partial_sort
from .sharing import for_rows
from .vectors import PADDING, find, key_dtype, write_keys

# Past this length, drawing a sample costs less than the passes that it saves.
MAX_COPIED_ROW = 1 << 18


def at_ranks(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    rows: Rows,
    ranks: Ranks,
    out: opframe.Tensor,
    indices: opframe.Tensor | None = None,
    fractions: opframe.Tensor | None = None,
) -> None:
    bits, order = as_bits(x.data).reshape(rows), order_of(x.dtype)
    if rows.length > MAX_COPIED_ROW:
        long_rows.at_ranks(ctx, bits, order, ranks, out, indices, fractions)
        return

    def flat(tensor: opframe.Tensor | None, dtype: np.dtype | type) -> np.ndarray:
        """An empty array stands for an absent one, so that one loop serves each width."""
        return np.empty(0, dtype) if tensor is None else tensor.data.reshape(-1).view(dtype)

    numbers, elements = (out, None) if indices is None else (None, out)
    results = (
        flat(numbers if out.dtype.itemsize == 4 else None, np.float32),
        flat(numbers if out.dtype.itemsize == 8 else None, np.float64),
        flat(elements, bits.dtype),
        flat(indices, np.int64),
        flat(fractions, np.float64),
    )
    dtype, q = key_dtype(bits.itemsize), np.array([ranks.q, sorted(ranks.q)], np.float64)
    rules = NO_RANK if ranks.k is None else ranks.k, ranks.interpolation, ranks.nan

    def select(first: int, batch: np.ndarray) -> None:
        scratch = *np.empty((2, rows.length + PADDING), dtype), np.empty(q.size, np.int64)
        sizes = first, rows.length, rows.outer * rows.inner
        rank_rows(batch.reshape(-1), order, *sizes, *q, *rules, SEED, *scratch, *results)

    for_rows(ctx, bits, select, 2 * (rows.length + PADDING) * dtype.itemsize + q.nbytes)


@loop
def rank_rows(
    bits: np.ndarray,
    order: int,
    row: int,
    length: int,
    rows: int,
    q: np.ndarray,
    ascending_q: np.ndarray,
    k: int,
    interpolation: int,
    nan: int,
    seed: int,
    keys: np.ndarray,
    spare: np.ndarray,
    spans: np.ndarray,
    singles: np.ndarray,
    doubles: np.ndarray,
    elements: np.ndarray,
    indices: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """`bits` holds rows from number `row` on. Their results go to the arrays that are not empty."""
    keep_small()
    itemsize, spanned = simd.itemsize(bits), 0
    for start in range(0, len(bits), length):
        tops = write_keys(bits, start, start + length, order, keys)
        count = count_values(length, tops if order > SIGNED else 0, nan)
        if count:
            for j in range(len(q) if count != spanned else 0):
                below, above, _ = ranks_of(load(ascending_q, j), count, k, interpolation)
                spans[2 * j], spans[2 * j + 1], spanned = below, above, count
            partial_sort(keys, keys[:0], spare, length, spans, seed + start)
        for j in range(len(q)):
            place, key, t, number = j * rows + row, simd.greatest(bits), 0.0, np.nan
            if count:
                below, above, t = ranks_of(load(q, j), count, k, interpolation)
                key = np.int64(load(keys, below))
                if not len(indices):
                    a = value_of(key, order, itemsize)
                    b = value_of(np.int64(load(keys, above)), order, itemsize)
                    number = between(a, b, t, interpolation)
            if len(indices):
                at = find(bits, start, start + length, order, key, keys)
                store(indices, place, at - start)
                store(elements, place, load(bits, at))
                if len(fractions):
                    store(fractions, place, t)
            elif len(singles):
                store(singles, place, number)
            else:
                store(doubles, place, number)
        row += 1
