"""The selecting blocks on the CPU, by a stable sort of each row's keys."""

import numpy as np

import opframe

from ..keys import as_bits, key_of, order_of
from ..loops import loop
from . import HIGHER, LOWER, MIDPOINT, NEAREST, SKIPPED, SPREADS, Ranks, Rows


@loop
def write_keys(bits: np.ndarray, order: int, keys: np.ndarray) -> None:
    for i in range(len(bits)):
        keys[i] = key_of(bits[i], order, bits.itemsize)


def keys_of(x: opframe.Tensor, rows: Rows) -> np.ndarray:
    bits = as_bits(x.data).reshape(-1)
    keys = np.empty_like(bits)
    write_keys(bits, order_of(x.dtype), keys)
    return keys.reshape(rows)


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
    keys = keys_of(x, rows)
    best = np.argsort(~keys if largest else keys, 1, kind="stable")[:, :k]
    indices.data.reshape(best.shape)[...] = best
    out.data.reshape(best.shape)[...] = np.take_along_axis(x.data.reshape(rows), best, 1)


def at_ranks(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    rows: Rows,
    ranks: Ranks,
    out: opframe.Tensor,
    indices: opframe.Tensor | None = None,
    fractions: opframe.Tensor | None = None,
) -> None:
    keys, values = keys_of(x, rows), x.data.reshape(rows)
    ascending, is_nan = np.sort(keys, 1), np.iinfo(keys.dtype).max
    nans = (keys == is_nan).sum(1, keepdims=True) * (order_of(x.dtype) > 0)
    n = rows.length - nans * (ranks.nan == SKIPPED)
    void = (n == 0) | (nans > 0) & (ranks.nan == SPREADS)
    shape = len(ranks.q), rows.outer, 1, rows.inner

    def first_position(rank: np.ndarray) -> np.ndarray:
        key = np.take_along_axis(ascending, rank.astype(np.int64), 1)
        return (keys == key).argmax(1, keepdims=True)

    for number, q in enumerate(ranks.q):
        h = np.where(void, rows.length - 1, q * (n - 1) if ranks.k is None else ranks.k)
        t = h - np.floor(h)
        if rounding := {LOWER: np.floor, HIGHER: np.ceil, NEAREST: np.rint}.get(
            ranks.interpolation
        ):
            h = rounding(h)
        below, above = first_position(np.floor(h)), first_position(np.ceil(h))
        a, b = (np.take_along_axis(values, at, 1) for at in (below, above))
        if indices is not None:
            indices.data.reshape(shape)[number], out.data.reshape(shape)[number] = below, a
            if fractions is not None:
                fractions.data.reshape(shape)[number] = t
            continue
        with np.errstate(all="ignore"):
            t = np.where((ranks.interpolation == MIDPOINT) & (t > 0), 0.5, t)
            result = between(a.astype(np.float64) + 0, b.astype(np.float64) + 0, t)
            out.data.reshape(shape)[number] = np.where(void, np.nan, result)


def between(a: np.ndarray, b: np.ndarray, t: np.ndarray) -> np.ndarray:
    cases = [
        ((t == 0) | (a == b), a),
        ((a == -np.inf) & (b == np.inf), np.select([t < 0.5, t > 0.5], [a, b])),
        (a == -np.inf, a),
        (b == np.inf, b),
        (t == 0.5, np.where(np.isinf(a + b), a * 0.5 + b * 0.5, (a + b) * 0.5)),
        (np.isinf(b - a), a * (1 - t) + b * t),
        (t < 0.5, a + (b - a) * t),
    ]
    conditions, choices = zip(*cases, strict=True)
    return np.select(conditions, choices, b - (b - a) * (1 - t))
