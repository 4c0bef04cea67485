"""Rows whose hash table fits the caches: each thread counts whole rows, one after another."""

import numpy as np

from ..common.columns import contiguous_rows
from ..common.loops import loop
from .cpu_keys import last_position
from .cpu_table import Table, best, count_row, new_table


def medium_rows(
    start: int, stop: int, x: np.ndarray, order: int, out: np.ndarray, indices: np.ndarray
) -> None:
    """Find the modes of some of the rows that run along axis 1 of `x`."""
    table = new_table(x.shape[1])
    for first, rows in contiguous_rows(x, start, stop):
        count_rows(rows, order, table, out[first:], indices[first:])


@loop
def count_rows(
    rows: np.ndarray, order: int, table: Table, out: np.ndarray, indices: np.ndarray
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        count_row(table, row, order)
        _, key = best(table, order, -1, 0)
        indices[i] = last_position(row, key, order)
        out[i] = row[indices[i]]
