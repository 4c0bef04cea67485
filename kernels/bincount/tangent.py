from typing import Any


def bincount_grad(
    xp: Any, x: Any, weights: Any, out_grad: Any, weights_tangent: Any, axis: int | None
) -> Any:
    bins = out_grad.shape[axis or 0]
    return xp.run("bincount", x, weights_tangent, length=bins, deterministic=True, axis=axis)
