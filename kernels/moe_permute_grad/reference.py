import numpy as np

from ..moe_unpermute.reference import moe_unpermute


def moe_permute_grad(y_grad: np.ndarray, slots: np.ndarray) -> np.ndarray:
    return moe_unpermute(y_grad, slots, None)
