from typing import Any

from ..common.tangents import by_shares


def median_grad(xp: Any, x: Any, out_grad: Any, indices: Any, x_tangent: Any, **attrs: Any) -> Any:
    """It serves nanmedian too: `xp.op` is whichever backward op this is the tangent of."""
    shares = xp.run(xp.op.name, xp.stop_gradient(x), xp.ones_like(out_grad), indices, **attrs)
    return by_shares(xp, x_tangent, shares, attrs["axis"], out_grad)
