from typing import Any


def moe_unpermute_grad(
    xp: Any, y: Any, slots: Any, out_grad: Any, weights: Any, y_tangent: Any, weights_tangent: Any
) -> Any:
    moved = xp.run("moe_unpermute", y_tangent, slots, weights)
    return moved if weights is None else moved + xp.run("moe_unpermute", y, slots, weights_tangent)
