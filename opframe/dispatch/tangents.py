"""Forward-mode and second derivatives, in any library.

A backward op is linear in the gradients that it takes, and its `tangent` is the same map run the
other way. That gives the backward op a gradient of its own, and forward mode is the gradient of a
gradient.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.errors import OpNotImplementedError, as_op_error
from ..core.tensor import ShapeOnlyTensor
from ..registry.lookup import linked
from ..registry.op import Op
from .gradients import RecordedCall, positions
from .namespace import Namespace, each, leaves, outputs_of

# With no `tangent`, forward mode runs the backward op once for each element of the outputs.
MAX_ELEMENTS_WITHOUT_TANGENT = 4096


def has_tangent(op: Op) -> bool:
    return op.entry.tangent is not None or op.rule("tangent") is not None


def gradient_inputs(op: Op) -> list[str]:
    return [name for name in op.entry.inputs if name.endswith("_grad")]


def run_tangent(xp: Namespace, inputs: dict[str, Any], attrs: Any, tangents: list[Any]) -> Any:
    """From a tangent for each output of the backward op `xp.op`, one for each gradient it takes."""
    op = xp.op
    moved = {n.removesuffix("_grad"): t for n, t in zip(op.output_names, tangents, strict=True)}
    if op.entry.tangent is None:
        function: Any = op.rule("tangent")
        found = function(xp, *inputs.values(), *moved.values(), **attrs)
        return [found] if len(gradient_inputs(op)) == 1 else list(found)
    forward, offered = linked(op, op.entry.tangent), {**attrs, **inputs, **moved}
    arguments = {name: offered[name] for name in forward.schema.names if name in offered}
    outputs = outputs_of(forward, xp.call(forward, *xp.bind(forward, arguments)))
    return [outputs[forward.output_names.index(name[:-5])] for name in gradient_inputs(op)]


class DifferentiableCall(RecordedCall):
    """A `RecordedCall` in a library that has a `Namespace`. Lists here are flat, as its are."""

    namespace: ClassVar[type[Namespace]]
    by_tangent = False

    def note_results(self, outputs: Sequence[Any]) -> None:
        """Keep the outputs' shapes, as `tangents` needs."""
        self.results = each(self.shape_only, outputs)

    def save(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        if self.backward_op is not None or not has_tangent(self.op):
            return super().save(inputs, outputs)
        self.by_tangent = True
        self.note_results(outputs)
        self.kept, self.saved_at = list(inputs), []
        for name, span in self.wiring.inputs.items():
            for i in positions(span):
                if isinstance(inputs[i], self.array_type):
                    self.kept[i] = self.shape_only(inputs[i])
                    self.saved_at += [] if self.op.entry.inputs[name].no_need_buffer else [i]
        return [inputs[i] for i in self.saved_at]

    def backward(
        self, saved: Sequence[Any], output_grads: Sequence[Any], wanted: Sequence[bool]
    ) -> list[Any]:
        if not self.by_tangent:
            return super().backward(saved, output_grads, wanted)
        try:
            return self.backward_by_tangent(self.restored(saved), output_grads, wanted)
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__

    def backward_by_tangent(
        self, arrays: list[Any], output_grads: Sequence[Any], wanted: Sequence[bool]
    ) -> list[Any]:
        """The gradients of a backward op. For what it only reads, the library finds them."""
        xp, spans = self.namespace(self.op), self.wiring.inputs
        dense = each(lambda y, g: self.zeros(y) if g is None else g, self.results, output_grads)
        tangents = [dense[span] for span in self.wiring.outputs.values()]
        taken = [i for name in gradient_inputs(self.op) for i in positions(spans[name])]
        present = [i for i in taken if arrays[i] is not None]
        read = [i for i in self.saved_at if wanted[i] and i not in taken]

        def pushed(*values: Any) -> list[Any]:
            now = dict(zip(read, values, strict=True))
            flat = [now.get(i, array) for i, array in enumerate(arrays)]
            found = run_tangent(
                xp, {n: flat[span] for n, span in spans.items()}, self.attrs, tangents
            )
            like = [flat[spans[name]] for name in gradient_inputs(self.op)]
            return leaves(each(lambda g, t: xp.astype(t, g.dtype), like, found))

        if read:
            found, pull = xp.vjp(pushed, [arrays[i] for i in read])
            found = [*found, *pull([arrays[i] for i in present])]
        else:
            found = pushed()
        grads = dict(zip(present + read, found, strict=True))
        return [grads.get(i) if want else None for i, want in enumerate(wanted)]

    def tangents(self, saved: Sequence[Any], input_tangents: Sequence[Any]) -> list[Any]:
        """Each output's tangent, or None for one that has none, from those that inputs have."""
        xp, wanted = self.namespace(self.op), [t is not None for t in input_tangents]
        given = leaves(input_tangents)
        moving = {i: y for i, y in enumerate(self.results) if y is not None and is_inexact(y)}

        def pulled(*grads: Any) -> list[Any]:
            by_output = dict(zip(moving, grads, strict=True))
            found = self.backward(saved, list(map(by_output.get, range(len(self.results)))), wanted)
            return leaves(
                each(lambda t, g: xp.zeros_like(t) if g is None else g, input_tangents, found)
            )

        zeros = list(map(self.zeros, moving.values()))
        op = self.backward_op
        if not zeros:
            found = []
        elif op is None or op.entry.backward or "identity" in op.entry.tags or has_tangent(op):
            grads, push = xp.vjp(pulled, zeros)
            found = push(each(lambda t, g: xp.astype(t, g.dtype), given, grads))
        else:
            found = self.element_by_element(xp, op, pulled, zeros, given)
        return list(map(dict(zip(moving, found, strict=True)).get, range(len(self.results))))

    def element_by_element(
        self, xp: Namespace, backward: Op, pulled: Any, zeros: list[Any], given: list[Any]
    ) -> list[Any]:
        """Each element of a tangent is that element's gradient, times the inputs' tangents."""
        sizes = [self.shape_only(zero).size for zero in zeros]
        if sum(sizes) > MAX_ELEMENTS_WITHOUT_TANGENT:
            raise OpNotImplementedError(
                f"{self.op.name}: forward mode would run {backward.name} once for each of "
                f"{sum(sizes)} elements, and the limit is {MAX_ELEMENTS_WITHOUT_TANGENT}; declare "
                f"a tangent for {backward.name}, or use reverse mode"
            )

        def tangent(number: int) -> Any:
            zero = zeros[number]
            places = xp.positions(sizes[number], zero)
            units = (1, 1j) if self.shape_only(zero).dtype.kind == "c" else (1,)

            def element(place: Any) -> list[Any]:
                hot, parts = xp.astype(xp.reshape(places == place, zero.shape), zero.dtype), []
                for unit in units:
                    grads = pulled(*zeros[:number], unit * hot, *zeros[number + 1 :])
                    terms = each(lambda g, t: xp.real(xp.sum(xp.conj(g) * t)), grads, given)
                    parts.append(unit * sum(terms))
                return [xp.astype(sum(parts), zero.dtype)]

            return xp.reshape(xp.loop(element, [places])[0], zero.shape) if sizes[number] else zero

        return list(map(tangent, range(len(zeros))))


def is_inexact(array: ShapeOnlyTensor) -> bool:
    return array.dtype.kind not in "biu"
