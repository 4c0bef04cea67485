from typing import Any

from ..common.tangents import by_shares


def quantile_grad(xp: Any, x: Any, out_grad: Any, x_tangent: Any, q: Any, **attrs: Any) -> Any:
    """It serves nanquantile too: `xp.op` is whichever backward op this is the tangent of."""

    def of_one(q: float, like: Any) -> Any:
        shares = xp.run(xp.op.name, xp.stop_gradient(x), xp.ones_like(like), q, **attrs)
        return by_shares(xp, x_tangent, shares, attrs["axis"], like)

    if not isinstance(q, (tuple, list)):
        return of_one(q, out_grad)
    return xp.stack([of_one(one, out_grad[0]) for one in q]) if q else xp.zeros_like(out_grad)
