"""Orders of values that a shuffle never gives. Each takes a length and a bound on the values."""

import numpy as np


def periodic(n, bound):
    return (n - 1 - np.arange(n)) % bound


def strided(n, bound):
    """Neighbours are 32 apart, which is the number of banks in a GPU's shared memory."""
    steps = 32 * np.arange(n)
    return (steps + steps // bound) % bound


def ascending(n, bound):
    return np.arange(n) * bound // n


def descending(n, bound):
    return ascending(n, bound)[::-1].copy()


def blocked(n, bound):
    return np.random.default_rng(0).integers(bound, size=n)[np.arange(n) // 256]


def interleaved_columns(n, bound):
    """Four columns, each with its own quarter of the values."""
    return (np.arange(n) % 4 * bound + np.random.default_rng(0).integers(bound, size=n)) // 4


def rare_outliers(n, bound):
    values = np.random.default_rng(0).integers(2, size=n)
    values[n // 7 :: n // 3] = bound - 1
    return values


def mostly_equal(n, bound):
    rng = np.random.default_rng(0)
    return np.where(rng.random(n) < 0.99, bound // 2, rng.integers(bound, size=n))


ARRANGEMENTS = [
    periodic,
    strided,
    ascending,
    descending,
    blocked,
    interleaved_columns,
    rare_outliers,
    mostly_equal,
]
