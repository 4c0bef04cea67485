import numpy as np


def add_n_grad(inputs: list[np.ndarray], out_grad: np.ndarray) -> list[np.ndarray]:
    return [out_grad if x.size else np.empty_like(x) for x in inputs]
