"""The op and its gradient, as the steps that each backend's module provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opframe import DeviceContext, Tensor

from ..common.axis import split, with_length
from ..common.segments.pools import SUM


@dataclass(frozen=True)
class Steps:
    add_up: Callable[..., tuple[Any, int]]
    expand: Callable[..., None]
    repeat_slices: Callable[..., None]
    reduce_segments: Callable[..., None]

    def repeat(
        self,
        ctx: DeviceContext,
        x: Tensor,
        repeats: Tensor,
        axis: int | None,
        output_size: int | None,
    ) -> Tensor:
        outer, _, inner = split(x.shape, axis)
        offsets, rows = self.add_up(ctx, repeats, output_size)
        out = ctx.output(shape=with_length(x.shape, axis, rows))
        if out.size and outer == inner == 1:
            self.expand(ctx, x, repeats, offsets, out)
        elif out.size:
            self.repeat_slices(ctx, x, repeats, offsets, out, rows, inner)
        return out

    def gradient(
        self, ctx: DeviceContext, x: Tensor, repeats: Tensor, out_grad: Tensor, axis: int | None
    ) -> Tensor:
        shape = _, rows, _ = split(out_grad.shape, axis)
        offsets, _ = self.add_up(ctx, repeats, rows)
        x_grad = ctx.output(zero=True)
        if x.size and rows:
            sources = ctx.empty(rows, "int64")
            self.expand(ctx, None, repeats, offsets, sources)
            self.reduce_segments(ctx, out_grad, sources, x_grad, shape, repeats.size, SUM)
        return x_grad
