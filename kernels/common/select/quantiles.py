"""Values at ranks along any axes, and their gradient: the body of the medians and quantiles."""

import opframe

from . import HIGHER, INTERPOLATIONS, LINEAR, LOWER, MIDPOINT, SKIPPED, Ranks, at_ranks
from .axes import INDEX, Axis, rows_of
from .layout import fill_with_nan, transpose
from .scatter import Sources, part_ties, share_out

Fractions = float | tuple[float, ...]


def median_ranks(mode: str, nan: int) -> Ranks:
    return Ranks((0.5,), LOWER if mode == "min" else MIDPOINT, nan)


def quantile_ranks(q: Fractions, interpolation: str, nan: int) -> Ranks:
    fractions = tuple(q) if isinstance(q, (tuple, list)) else (q,)
    return Ranks(fractions, INTERPOLATIONS.index(interpolation), nan)


def quantiles(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    axis: Axis,
    ranks: Ranks,
    indices: opframe.Tensor | None = None,
) -> opframe.Tensor:
    """The op's first output: elements of `x` if there are `indices` to fill, and else numbers."""
    out = ctx.output(0)
    if x.size and out.size:
        rows, order = rows_of(x.shape, axis)
        at_ranks(ctx, in_order(ctx, x, order), rows, ranks, out, indices)
    elif out.size:
        fill_with_nan(ctx, out)
    return out


def medians(
    ctx: opframe.DeviceContext, x: opframe.Tensor, axis: Axis, mode: str, nan: int
) -> tuple[opframe.Tensor, opframe.Tensor | None]:
    ranks = median_ranks(mode, nan)
    if mode == "avg":
        return quantiles(ctx, x, axis, ranks), None
    if isinstance(axis, int):
        indices = ctx.output(1)
        return quantiles(ctx, x, axis, ranks, indices), indices
    outer, _, inner = rows_of(x.shape, axis)[0]
    return quantiles(ctx, x, axis, ranks, ctx.empty(outer * inner, INDEX)), None


def gradient(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    axis: Axis,
    ranks: Ranks,
    out_grad: opframe.Tensor,
    indices: opframe.Tensor | None = None,
) -> opframe.Tensor:
    """Share each gradient between the positions of the two values that its result lies between.

    They are selected again, unless the forward op gave `indices`.
    """
    if not (x.size and out_grad.size):
        return ctx.output(zero=True)
    rows, order = rows_of(x.shape, axis)
    x = in_order(ctx, x, order)
    x_grad = ctx.zeros(x.shape, x.dtype) if order else ctx.output(zero=True)

    def positions(interpolation: int, fractions: opframe.Tensor | None = None) -> opframe.Tensor:
        values, found = ctx.empty(out_grad.size, x.dtype), ctx.empty(out_grad.size, INDEX)
        one_side = ranks._replace(interpolation=interpolation)
        at_ranks(ctx, x, rows, one_side, values, found, fractions)
        return found

    whole = ranks.nan != SKIPPED and all(q * (rows.length - 1) % 1 == 0 for q in ranks.q)
    if indices is not None:
        sources = Sources(indices)
    elif whole:
        sources = Sources(positions(LOWER))
    elif ranks.interpolation in (LINEAR, MIDPOINT):
        fractions = ctx.empty(out_grad.size, "float64")
        sources = Sources(positions(LOWER, fractions), positions(HIGHER), fractions)
        part_ties(ctx, x, rows, sources)
        if ranks.interpolation == MIDPOINT:
            sources = sources._replace(fractions=None)
    else:
        sources = Sources(positions(ranks.interpolation))
    share_out(ctx, out_grad, sources, x if ranks.nan == SKIPPED else None, rows, x_grad)
    if not order:
        return x_grad
    restored = ctx.output()
    transpose(ctx, x_grad, tuple(map(order.index, range(len(order)))), restored)
    return restored


def in_order(
    ctx: opframe.DeviceContext, x: opframe.Tensor, order: tuple[int, ...] | None
) -> opframe.Tensor:
    if order is None:
        return x
    copy = ctx.empty([x.shape[axis] for axis in order], x.dtype)
    transpose(ctx, x, order, copy)
    return copy
