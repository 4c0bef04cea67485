"""The bins of many short rows on the CPU, each over the range of its own data."""

import math

import numpy as np

from ..common.loops import loop
from .binning import (
    bins_per_unit,
    estimate_bins,
    find_integer_bins,
    integer_edges,
    real_edges,
    settle_bins,
)
from .meta import is_floating


def find_bins_by_row(rows: np.ndarray, bins: int, ids: np.ndarray, per_unit: np.ndarray) -> bool:
    """Fill in each element's bin and each row's bins per unit. True if a row holds an infinity."""
    if is_floating(rows.dtype):
        memo = np.empty(8), np.empty(8, np.int32)
        return bin_real_rows(rows.astype(np.float64), bins, ids, per_unit, *memo)
    values = rows.astype(np.int64)
    if rows.dtype == np.uint64:  # Moving all the values down keeps their order and their bins.
        values ^= np.int64(-(2**63))
    bin_integer_rows(values, bins, ids, per_unit)
    return False


@loop
def bin_real_rows(
    rows: np.ndarray,
    bins: int,
    ids: np.ndarray,
    per_unit: np.ndarray,
    tested: np.ndarray,
    tested_bins: np.ndarray,
) -> bool:
    infinite = False
    for row in range(len(rows)):
        x, low, high = rows[row], math.inf, -math.inf
        for value in x:
            low, high = value if value < low else low, value if value > high else high
        infinite |= low == -math.inf or high == math.inf
        if math.isinf(low) or math.isinf(high):  # So also for a row of NaN.
            low, high = 0.0, 1.0
        edges = real_edges(low, high, bins, False)
        per_unit[row] = bins_per_unit(edges)
        if estimate_bins((low, high), edges, x, ids[row]):
            for slot in range(len(tested_bins)):
                tested_bins[slot] = -1
            settle_bins(low, high, float(bins), x, ids[row], tested, tested_bins)
    return infinite


@loop
def bin_integer_rows(rows: np.ndarray, bins: int, ids: np.ndarray, per_unit: np.ndarray) -> None:
    one = np.uint64(1)
    for row in range(len(rows)):
        low = high = rows[row, 0]
        for value in rows[row]:
            low, high = min(low, value), max(high, value)
        start, width = np.uint64(low), np.uint64(high) - np.uint64(low)
        if not width:
            start, width = start - one, one + one
        per_unit[row] = bins / width
        find_integer_bins(integer_edges(start, width, bins), bins, rows[row], ids[row])
