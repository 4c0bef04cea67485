"""Ties a call to its op's `backward` entry, for any library's autograd."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.errors import OpNotImplementedError, RegistryError, as_op_error
from ..core.library import ArrayLibrary, wrap
from ..core.tensor import ShapeOnlyTensor, Tensor
from ..registry.declaration import Misplaced, check_backward
from ..registry.lookup import linked
from ..registry.op import Op
from .deferred_errors import THREAD
from .executor import execute
from .inputs import LISTS

# For each input or output, the length of its list, or None for one array. Empty if none is a list.
Lengths = tuple[int | None, ...]


def flatten(op: Op, specs: dict[str, Any], values: Sequence[Any]) -> tuple[Sequence[Any], Lengths]:
    """Inputs or outputs with their lists spread out, as an autograd wants them."""
    if not op.has_lists:
        return values, ()
    flat: list[Any] = []
    lengths = []
    for spec, value in zip(specs.values(), values, strict=True):
        listed = spec.list and value is not None
        items = value if listed and isinstance(value, LISTS) else [value]
        flat += items
        lengths.append(len(items) if listed else None)
    return flat, tuple(lengths)


def spans(names: Sequence[str], lengths: Lengths, start: int = 0) -> dict[str, Any]:
    """Where each input or output is in a flat list: an index, or a slice for a list."""
    found: dict[str, Any] = {}
    for name, length in zip(names, lengths or [None] * len(names), strict=True):
        found[name] = start if length is None else slice(start, start + length)
        start += 1 if length is None else length
    return found


def positions(span: int | slice) -> range:
    return range(span, span + 1) if isinstance(span, int) else range(span.start, span.stop)


@functools.lru_cache(maxsize=1024)
class Wiring:
    """What a backward op takes from the flat list of inputs, outputs and outputs' gradients."""

    def __init__(self, op: Op, backward: Op | None, inputs: Lengths, outputs: Lengths) -> None:
        self.inputs = spans(tuple(op.entry.inputs), inputs)
        self.outputs = spans(op.output_names, outputs)
        first = sum(len(positions(span)) for span in self.inputs.values())
        count = sum(len(positions(span)) for span in self.outputs.values())
        grads = spans([f"{name}_grad" for name in op.output_names], outputs, first + count)
        self.offered = spans(op.output_names, outputs, first) | self.inputs | grads
        # The arrays that it reads, those whose shapes it reads, and the gradients that must be
        # zeros if none arrives, each with its output.
        self.read: list[int] = []
        self.shapes: list[int] = []
        self.needed: list[tuple[int, int]] = []
        if backward is None:
            return
        check_pair(op, backward)
        # For each of its outputs, the forward inputs whose gradients it holds.
        targets = {f"{name}_grad": positions(span) for name, span in self.inputs.items()}
        self.targets = [targets[name] for name in backward.output_names]
        for name, spec in backward.entry.inputs.items():
            if name in grads:
                if spec.list or not spec.optional:
                    self.needed += [(i, i - count) for i in positions(grads[name])]
            elif name in self.offered:
                (self.shapes if spec.no_need_buffer else self.read).extend(
                    positions(self.offered[name])
                )


def check_pair(op: Op, backward: Op) -> None:
    """`check_backward` for ops that were declared apart, or whose attributes are a model's."""
    entry = op.entry.model_copy(update={"attrs": dict.fromkeys(op.attr_names)})
    try:
        check_backward(op.name, entry, backward.entry)
    except Misplaced as error:
        raise RegistryError(f"{op.name}: backward: {error}") from None


class RecordedCall:
    """One call that needs a gradient. A library's node calls `forward`, `save` and `backward`.

    It holds none of the library's arrays: the node saves those, so that the library can see them
    change and can free them after the backward pass.
    """

    library: ClassVar[ArrayLibrary]
    array_type: ClassVar[type]
    # How the library's users cut an array off from its gradient.
    detach = "{}.detach()"

    def __init__(self, op: Op, attrs: dict[str, Any], replay: Any = None) -> None:
        self.op = op
        self.attrs = attrs
        self.replay = replay
        backward = op.entry.backward
        self.backward_op = None if backward is None else linked(op, backward)
        # A backward pass may run on a thread of the library's, which then works for this one.
        self.thread = THREAD.open

    def zeros(self, like: ShapeOnlyTensor) -> Any:
        """An array of the library's, for an output that no gradient reached."""
        raise NotImplementedError

    def shape_only(self, array: Any) -> ShapeOnlyTensor:
        tensor = wrap(array)
        return ShapeOnlyTensor(tensor.library, tensor.place, tensor.shape, tensor.dtype, None, 0)

    def bind(self, op: Op, arrays: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
        return op.schema.bind(arrays, attrs)[1]

    def run(self, op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
        return execute(op, arrays, attrs)

    def record(self, apply: Any, arrays: Sequence[Any]) -> Any:
        """The op's result, by way of the library's `apply(call, *flat_inputs)`."""
        inputs, self.lengths = flatten(self.op, self.op.entry.inputs, arrays)
        results = apply(self, *inputs)
        if self.op.has_lists:
            results = [list(results)[span] for span in self.wiring.outputs.values()]
        return results[0] if self.op.single_output else self.op.named(results)

    def forward(self, inputs: Sequence[Any]) -> Sequence[Any]:
        results = self.replay() if self.replay else NotImplemented
        if results is NotImplemented:
            results = self.run(self.op, self.nested(inputs), self.attrs)
        return self.wire(results)

    def nested(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Flat inputs, with their lists put back."""
        if not self.lengths:
            return inputs
        return [list(inputs)[s] for s in spans(tuple(self.op.entry.inputs), self.lengths).values()]

    def wire(self, results: Any) -> Sequence[Any]:
        """The flat outputs. Only they tell how long an output's list is."""
        outputs, lengths = self.flat_results(self.op, results)
        self.wiring = Wiring(self.op, self.backward_op, self.lengths, lengths)
        return outputs

    def flat_results(self, op: Op, results: Any) -> tuple[list[Any], Lengths]:
        values, lengths = flatten(op, op.entry.outputs, (results,) if op.single_output else results)
        flat = list(values)
        for index, result in enumerate(flat):
            if result is None or isinstance(result, self.array_type):
                continue
            if not isinstance(result, Tensor) or result.library is not self.library:
                kind = self.array_type.__module__.partition(".")[0]
                raise TypeError(
                    f"a {kind} input requires a gradient, so the first input, which decides the "
                    f"kind of the result, must be a {kind} tensor too"
                )
            flat[index] = self.library.unwrap(result)
        return flat, lengths

    def save(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """Note what the backward op needs. Returns the arrays for the library to save."""
        arrays, wiring = [*inputs, *outputs], self.wiring
        self.kept: list[Any] = [None] * len(arrays)
        self.saved_at = []
        for i in wiring.read:
            if isinstance(arrays[i], self.array_type):
                self.saved_at.append(i)
            else:
                self.kept[i] = arrays[i]
        for i in wiring.shapes:
            self.kept[i] = None if arrays[i] is None else self.shape_only(arrays[i])
        self.needed = [
            (i, self.shape_only(arrays[output]))
            for i, output in wiring.needed
            if arrays[output] is not None
        ]
        return [arrays[i] for i in self.saved_at]

    def backward(
        self, saved: Sequence[Any], output_grads: Sequence[Any], wanted: Sequence[bool]
    ) -> list[Any]:
        """A gradient for each flat input that is `wanted`, and None for the others."""
        op = self.backward_op
        if op is None:
            raise self.no_gradient("the op has no backward", wanted.index(True))
        previous = THREAD.working_for
        THREAD.working_for = None if self.thread is THREAD.open else self.thread
        try:
            found = self.input_grads(op, saved, output_grads)
        except Exception as error:
            raise as_op_error(op.name, error) from error.__cause__
        finally:
            THREAD.working_for = previous
        grads: list[Any] = [None] * len(wanted)
        for targets, given in zip(self.wiring.targets, found, strict=True):
            for i, grad in zip(targets, given if type(given) is list else [given], strict=False):
                grads[i] = grad if wanted[i] else None
        for i, grad in enumerate(grads):
            if grad is None and wanted[i]:
                raise self.no_gradient(f"{op.name} gives none", i)
        return grads

    def restored(self, saved: Sequence[Any]) -> list[Any]:
        """The flat inputs and outputs, as far as `save` kept them."""
        arrays = list(self.kept)
        for i, array in zip(self.saved_at, saved, strict=True):
            arrays[i] = array
        return arrays

    def input_grads(self, op: Op, saved: Sequence[Any], grads: Sequence[Any]) -> list[Any]:
        """Each output of the backward op, whose arguments are bound by name."""
        arrays = [*self.restored(saved), *grads]
        for i, like in self.needed:
            if arrays[i] is None:
                arrays[i] = self.zeros(like)
        offered = self.attrs | {name: arrays[span] for name, span in self.wiring.offered.items()}
        if "identity" in op.entry.tags:
            grad = arrays[len(self.kept)]
            return [self.passed_on(offered[name[:-5]], grad) for name in op.output_names]
        inputs = tuple(map(offered.get, op.entry.inputs))
        attrs = {name: offered[name] for name in op.attr_names if name in offered}
        flat, lengths = self.flat_results(op, self.run(op, inputs, self.bind(op, inputs, attrs)))
        return (
            [flat[span] for span in spans(op.output_names, lengths).values()] if lengths else flat
        )

    def passed_on(self, like: Any, grad: Any) -> Any:
        """What an `identity` op gives. Not running it spares a compiled graph a copy an input, and
        leaves the gradient differentiable."""
        if isinstance(like, list):
            return [self.passed_on(item, grad) for item in like]
        return grad if like is None or like.shape == tuple(grad.shape) else self.zeros(like)

    def no_gradient(self, reason: str, position: int) -> Exception:
        name = next(n for n, span in self.wiring.inputs.items() if position in positions(span))
        return OpNotImplementedError(
            f"{self.op.name}: a gradient is asked for {name}, but {reason}; "
            f"pass {self.detach.format(name)} if it needs none"
        )
