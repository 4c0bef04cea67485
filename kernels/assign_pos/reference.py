import numpy as np

from ..common.moe.rules import number_dtype


def assign_pos(x: np.ndarray, cum_count: np.ndarray, eff_num_len: int) -> np.ndarray:
    flat = x.reshape(-1)
    by_expert = np.argsort(flat, kind="stable")
    positions = by_expert[flat[by_expert] >= 0][:eff_num_len]
    out = np.full(eff_num_len, -1, number_dtype(x.dtype))
    out[: positions.size] = positions
    return out
