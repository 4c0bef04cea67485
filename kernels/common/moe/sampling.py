"""Inputs for the samples and tests of the routing ops."""

from collections.abc import Iterator

import numpy as np

from ..dtypes import IDS


def expert_ids(dtype: np.dtype, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int]]:
    """[S, k] ids with their number of experts: few to very many, one, all dropped, no tokens."""
    tokens, k = int(rng.integers(1, 700)), int(rng.integers(1, 5))
    few, many = int(rng.integers(2, 300)), int(rng.integers(1025, 3000))
    very_many = int(rng.integers(30_000, 70_000))
    least, most = -1 if dtype.kind == "i" else 0, int(np.iinfo(dtype).max)
    # How many there are picks the algorithm, which rarer types of ids share with these.
    for experts in (few, many, very_many) if dtype in IDS else (few,):
        yield rng.integers(least, min(experts, most + 1), (tokens, k)).astype(dtype), experts
    yield np.zeros((tokens, 1), dtype), 1
    yield np.full((k, k), least, dtype), few
    yield np.zeros((0, k), dtype), few


def eighths(shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """Values whose products and sums are exact in float32, whatever the order."""
    return (rng.integers(-16, 17, shape) / 8).astype(dtype)


def slots(tokens: int, k: int, dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows in random order, with about a quarter of them dropped."""
    rows = rng.permutation(tokens * k).astype(dtype).reshape(tokens, k)
    rows[rng.random(rows.shape) < 0.25] = -1
    return rows


def slots_and_widths(dtype: np.dtype, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int]]:
    """Slots for rows of `dtype`, with a width: whole 16-byte packs, odd, and empty each way."""
    tokens, k, packs = (int(size) for size in rng.integers(1, [20, 5, 9]))
    slot_dtype = np.dtype("int32" if dtype.itemsize == 2 else "int64")
    for shape in [(tokens, k, 8 * packs), (k, 2, 2 * packs - 1), (0, k, 8), (2, 0, 3), (2, k, 0)]:
        yield slots(*shape[:2], slot_dtype, rng), shape[2]
