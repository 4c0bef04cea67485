import numpy as np


def number_count(numbers: np.ndarray, upper_range: int) -> np.ndarray:
    ids = numbers.astype(np.int64).ravel()
    counts = np.bincount(ids[(ids >= 0) & (ids < upper_range)], minlength=upper_range)
    return counts.astype(np.int32 if numbers.dtype == np.int32 else np.int64)
