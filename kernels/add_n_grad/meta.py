from typing import Any

import opframe

from ..add_n.meta import add_n


def add_n_grad(inputs: opframe.TensorList, out_grad: Any) -> list[Any]:
    out = add_n(inputs)
    if out_grad.dtype != out.dtype:
        raise TypeError(f"out_grad must be {out.dtype} as the inputs are, got {out_grad.dtype}")
    if out_grad.shape != out.shape:
        raise ValueError(f"out_grad must have the shape {out.shape}, got {out_grad.shape}")
    return [inputs[0]] * len(inputs) if inputs.alike else list(inputs)
