import numpy as np

import opframe


def transpose(
    ctx: opframe.CPUContext, x: opframe.Tensor, order: tuple[int, ...], out: opframe.Tensor
) -> None:
    bits = f"u{x.dtype.itemsize}"
    np.copyto(out.data.view(bits), x.data.view(bits).transpose(order))


def fill_with_nan(ctx: opframe.CPUContext, out: opframe.Tensor) -> None:
    out.data.fill(np.nan)
