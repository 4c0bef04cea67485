from typing import Any

from ..common.tangents import at_indices


def topk_grad(
    xp: Any, x: Any, indices: Any, out_grad: Any, x_tangent: Any, axis: int | None, **_: Any
) -> Any:
    return at_indices(xp, x_tangent, indices, axis)
