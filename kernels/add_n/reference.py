import functools

import numpy as np


def add_n(inputs: list[np.ndarray]) -> np.ndarray:
    terms = [x for x in inputs if x.size] or inputs[:1]
    dtype = terms[0].dtype
    wide = np.float32 if dtype.name in ("float16", "bfloat16") else dtype
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(functools.reduce(np.add, (x.astype(wide) for x in terms))).astype(dtype)


def add_n_grad(inputs: list[np.ndarray], out_grad: np.ndarray) -> list[np.ndarray]:
    return [out_grad if x.size else np.empty_like(x) for x in inputs]
