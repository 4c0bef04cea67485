from typing import Any


def repeat_interleave_with_tensor_index_grad(
    xp: Any, x: Any, repeats: Any, out_grad: Any, x_tangent: Any, axis: int | None
) -> Any:
    size = out_grad.shape[axis or 0]
    return xp.run("repeat_interleave_with_tensor_index", x_tangent, repeats, axis, size)
