"""A call as a node of Paddle's autograd."""

from typing import Any

import paddle

from ...core.errors import OpNotImplementedError, OpValueError
from ...dispatch.gradients import RecordedCall
from .arrays import LIBRARY, TO_PADDLE, alias, is_inexact, their_place


class PaddleCall(RecordedCall):
    library = LIBRARY
    array_type = paddle.Tensor

    def zeros(self, like: Any) -> Any:
        dtype, place = TO_PADDLE[like.dtype], their_place(like.place)
        return paddle._C_ops.full(like.shape, 0, dtype, place)


class Opframe(paddle.autograd.PyLayer):
    """Paddle sees only the inputs that need a gradient, and the outputs that can carry one.

    `call` brings all the inputs in, and takes all the outputs back.
    """

    @staticmethod
    def forward(ctx: Any, recorded: PaddleCall, call: dict[str, Any], *tracked: Any) -> Any:
        results = recorded.forward(call["inputs"])
        # The outputs are aliases: Paddle would never free a node that saved its own output, and
        # takes an output that is an input for a change in place.
        call["outputs"] = outputs = [y if y is None else alias(y) for y in results]
        saved = recorded.save(call["inputs"], results)
        ctx.recorded, ctx.wanted = recorded, call["wanted"]
        ctx.carries = [y is not None and is_inexact(y) for y in outputs]
        ctx.reads_output = any(y is kept and is_inexact(y) for y in results for kept in saved)
        ctx.versions = [array.inplace_version for array in saved]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        carriers = [y for y, carries in zip(outputs, ctx.carries, strict=True) if carries]
        return carriers or [paddle.empty([0])]  # Paddle refuses a node with no output.

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        saved, name = ctx.saved_tensor(), ctx.recorded.op.name
        if ctx.versions != [array.inplace_version for array in saved]:
            raise OpValueError(f"{name}: a tensor that its gradient needs was changed in place")
        if ctx.reads_output and paddle.is_grad_enabled():
            raise OpNotImplementedError(
                f"{name}: its backward op reads its output, so Paddle cannot use create_graph=True"
            )
        given = iter(grads)
        output_grads = [next(given) if carries else None for carries in ctx.carries]
        input_grads = ctx.recorded.backward(saved, output_grads, ctx.wanted)
        # Paddle accumulates into a gradient in place, so none may share another's memory.
        taken = {grad.data_ptr() for grad in grads if grad is not None}
        owned = []
        for grad in (grad for grad in input_grads if grad is not None):
            owned.append(grad.clone() if grad.data_ptr() in taken else grad)
            taken.add(grad.data_ptr())
        return tuple(owned)


def apply(recorded: PaddleCall, *inputs: Any) -> list[Any]:
    wanted = [isinstance(x, paddle.Tensor) and LIBRARY.needs_gradient(x) for x in inputs]
    call: dict[str, Any] = {"inputs": inputs, "wanted": wanted}
    Opframe.apply(recorded, call, *(x for x, needs in zip(inputs, wanted, strict=True) if needs))
    return call["outputs"]
