"""A call as a node of torch's autograd."""

from typing import Any

import torch

from ...core.errors import OpNotImplementedError
from ...core.place import CPU
from ...core.tensor import ShapeOnlyTensor
from ...dispatch.gradients import RecordedCall
from .arrays import FROM_TORCH, LIBRARY, TO_TORCH, place_of
from .internals import TORCH


class TorchCall(RecordedCall):
    library = LIBRARY
    array_type = torch.Tensor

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


class Opframe(torch.autograd.Function):
    """Its arguments are a `TorchCall`, then the op's inputs with the lists spread out."""

    @staticmethod
    def forward(ctx: Any, call: TorchCall, *inputs: Any) -> tuple[Any, ...]:
        outputs = call.forward(inputs)
        ctx.call = call
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*call.save(inputs, outputs))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        dense = [grad if grad is None else readable(grad) for grad in grads]
        return None, *ctx.call.backward(ctx.saved_tensors, dense, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise OpNotImplementedError(
            f"{ctx.call.op.name}: an input is a dual tensor, and ops have no forward-mode gradient"
        )


apply = TORCH.apply_of(Opframe)
