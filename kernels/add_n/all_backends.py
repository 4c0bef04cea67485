"""The kernel of add_n_grad. It moves no data: each gradient is `out_grad` itself."""

import opframe

from ..common.dtypes import SUMMABLE


@opframe.register_kernel("add_n_grad", backend=("cpu", "cuda"), dtypes=SUMMABLE, strided=True)
def add_n_grad(
    ctx: opframe.DeviceContext, inputs: opframe.TensorList, out_grad: opframe.Tensor
) -> list[opframe.Tensor]:
    if inputs.alike:
        return [out_grad] * len(inputs)
    return [out_grad if x.size else ctx.empty(x.shape, x.dtype) for x in inputs]
