"""A call as a node of torch's autograd, and under the transforms of `torch.func`."""

from typing import Any

import torch
from torch.autograd import forward_ad

from ...core.errors import as_op_error
from ...core.place import CPU
from ...core.tensor import ShapeOnlyTensor
from ...dispatch.batching import BatchedCall
from ...dispatch.namespace import each, result_of
from ...dispatch.tangents import DifferentiableCall
from .arrays import FROM_TORCH, LIBRARY, TO_TORCH, may_be_dual, place_of
from .internals import TORCH, with_tangents
from .namespace import TorchNamespace


class TorchCall(DifferentiableCall):
    library = LIBRARY
    array_type = torch.Tensor
    namespace = TorchNamespace

    def shape_only(self, array: Any) -> ShapeOnlyTensor:
        """Its owner is the tensor's device, and its sizes may be symbolic."""
        if not isinstance(array, torch.Tensor):
            return super().shape_only(array)
        device, dtype = array.device, FROM_TORCH[array.dtype]
        place = place_of(device) if array.is_cuda else CPU
        return ShapeOnlyTensor(LIBRARY, place, tuple(array.shape), dtype, device, 0)

    def zeros(self, like: ShapeOnlyTensor) -> Any:
        return zeros(like, like.shape)


def zeros(like: ShapeOnlyTensor, shape: tuple[int, ...]) -> Any:
    return torch.zeros(shape, dtype=TO_TORCH[like.dtype], device=like.owner or str(like.place))


def readable(grad: Any) -> Any:
    """torch's own formulas may hand on a sparse tensor or a lazy view."""
    if grad.layout != torch.strided:
        return grad.to_dense()
    return grad.clone() if grad.is_conj() or grad.is_neg() else grad


def remember(ctx: Any, call: TorchCall, inputs: Any, outputs: Any) -> None:
    ctx.call = call
    ctx.set_materialize_grads(False)
    saved = call.save(inputs, outputs)
    ctx.save_for_backward(*saved)
    if may_be_dual():
        call.note_results(outputs)
        ctx.save_for_forward(*saved)


class Opframe(torch.autograd.Function):
    """Its arguments are a `TorchCall`, then the op's inputs with the lists spread out."""

    @staticmethod
    def forward(ctx: Any, call: TorchCall, *inputs: Any) -> tuple[Any, ...]:
        outputs = call.forward(inputs)
        remember(ctx, call, inputs, outputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        dense = [grad if grad is None else readable(grad) for grad in grads]
        return None, *ctx.call.backward(ctx.saved_tensors, dense, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        with with_tangents():
            primals = [forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
            return tuple(ctx.call.tangents(primals, each(readable, tangents)))


class OpframeTransformed(Opframe):
    """The same node in the form that `torch.func` needs, which costs more to call."""

    @staticmethod
    def forward(call: TorchCall, *inputs: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return tuple(call.forward(inputs))

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], outputs: Any) -> None:
        remember(ctx, arguments[0], arguments[1:], outputs)

    @staticmethod
    def vmap(info: Any, axes: Any, call: TorchCall, *inputs: Any) -> Any:
        op, arrays, axes = call.op, call.nested(inputs), call.nested(axes[1:])
        try:
            batch = BatchedCall(TorchNamespace(op), arrays, axes, call.attrs, info.batch_size)
            outputs = call.wire(result_of(op, batch.run()))
        except Exception as error:
            raise as_op_error(op.name, error) from error.__cause__
        return tuple(outputs), tuple(each(lambda _: 0, outputs))


apply = TORCH.apply_of(Opframe)
