from typing import Any


def quantile_grad(xp: Any, x: Any, out_grad: Any, q: Any, axis: Any, **attrs: Any) -> Any:
    """With a list of `q`, its axis comes before the batch's."""
    if x.ndim == 1:
        return NotImplemented
    given = range(x.ndim - 1) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = [one % (x.ndim - 1) + 1 for one in given]
    return xp.run(xp.op.name, x, xp.moveaxis(out_grad, 0, 1), q, axes, **attrs)
