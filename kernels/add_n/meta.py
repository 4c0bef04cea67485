from typing import Any

import opframe


def add_n(inputs: opframe.TensorList) -> Any:
    if inputs.alike:
        return inputs[0]
    if not inputs:
        raise ValueError("inputs must hold at least one array, got an empty list")
    model = next((i for i, x in enumerate(inputs) if x.size), 0)
    shape, dtype = inputs[model].shape, inputs[model].dtype
    for i, x in enumerate(inputs):
        if x.dtype != dtype:
            raise TypeError(f"inputs[{i}] must be {dtype} as inputs[{model}] is, got {x.dtype}")
        if x.shape != shape and x.size:
            raise ValueError(
                f"inputs[{i}] must have the shape of inputs[{model}], {shape}, got {x.shape}; "
                "nothing is broadcast"
            )
    return inputs[model]


def add_n_grad(inputs: opframe.TensorList, out_grad: Any) -> list[Any]:
    out = add_n(inputs)
    if out_grad.dtype != out.dtype:
        raise TypeError(f"out_grad must be {out.dtype} as the inputs are, got {out_grad.dtype}")
    if out_grad.shape != out.shape:
        raise ValueError(f"out_grad must have the shape {out.shape}, got {out_grad.shape}")
    return [inputs[0]] * len(inputs) if inputs.alike else list(inputs)
