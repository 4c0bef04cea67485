from typing import Any

from ..common.tangents import weighted


def segment_pool_grad(
    xp: Any,
    x: Any,
    segment_ids: Any,
    out: Any,
    out_grad: Any,
    x_tangent: Any,
    pooltype: str,
    sorted: bool,
) -> Any:
    if pooltype in ("MAX", "MIN"):
        x, out = xp.stop_gradient(x), xp.stop_gradient(out)
        won = xp.run("segment_pool_grad", x, segment_ids, out, xp.ones_like(out), pooltype, sorted)
        x_tangent, pooltype = weighted(xp, x_tangent, won), "SUM"
    return xp.run("segment_pool", x_tangent, segment_ids, pooltype, out.shape[0], sorted)
