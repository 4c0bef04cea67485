"""An op's fake kernel: its meta function, run on sizes that may be symbolic."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, expect_true

from ...core.tensor import Tensor, TensorList
from ...dispatch import plan
from ...dispatch.inputs import check_inputs
from ...registry.op import Op
from .arrays import DISPATCHED, TO_TORCH

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# What a size that depends on the data is taken for when a meta function tests it.
TYPICAL_SIZE = 1024


def bind(op: Op, given: dict[str, Any]) -> tuple[Sequence[Any], dict[str, Any]]:
    """`Schema.bind`, except that symbolic attributes are validated later, by the real call."""
    for name, attr in op.entry.attrs.items():
        if attr.one_or_list and name in given:
            given = given | {name: specialised(given[name])}
    if not any(is_symbolic(value) for value in given.values()):
        return op.schema.bind((), given)[:2]
    attrs = {name: value for name, value in given.items() if name not in op.entry.inputs}
    stand_ins = {name: example(value) for name, value in attrs.items()}
    try:
        checked: dict[str, Any] = op.schema.bind((), given | stand_ins)[1]
    except ValueError:  # The example of a size that depends on the data may be out of bounds.
        checked = op.schema.model.model_construct(**stand_ins).__dict__
    symbols = {name: value for name, value in attrs.items() if is_symbolic(value)}
    return [given.get(name) for name in op.entry.inputs], checked | symbols


def symbols_in(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from symbols_in(item)
    elif isinstance(value, SYMBOLIC):
        yield value


def is_symbolic(value: Any) -> bool:
    return next(symbols_in(value), None) is not None


def specialised(value: Any) -> Any:
    """A value with no symbols, which torch cannot pass as `Any`. A graph holds for it alone."""
    if isinstance(value, (list, tuple)):
        return [specialised(item) for item in value]
    return value.node.pytype(value) if isinstance(value, SYMBOLIC) else value


def example(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [example(item) for item in value]
    if not isinstance(value, SYMBOLIC):
        return value
    return value.node.pytype(TYPICAL_SIZE) if value.node.hint is None else value.node.hint


def fake_kernel(op: Op, given: dict[str, Any]) -> Any:
    place = None if op.inputs else given.pop("place", None)
    arrays, attrs = bind(op, given)
    tensors = [x for a in arrays if a is not None for x in (a if isinstance(a, list) else [a])]
    device = tensors[0].device if tensors else place or "cpu"

    def infer() -> Any:
        inputs = [describe(array) for array in arrays]
        if tensors:
            check_inputs(op, inputs)
        return plan.infer(op, inputs, [attrs[name] for name in op.attr_names])

    sizes = [size for tensor in tensors for size in tensor.shape] + list(attrs.values())
    results = tuple(allocate(meta, device) for meta in assuming(infer, sizes))
    return results[0] if op.single_output else results


def describe(array: Any) -> Any:
    if isinstance(array, list):
        return TensorList([describe(item) for item in array])
    if array is None:
        return None
    tensor = DISPATCHED.wrap(array)
    return Tensor(DISPATCHED, tensor.place, tuple(array.shape), tensor.dtype, array)


def allocate(meta: Any, device: Any) -> Any:
    if isinstance(meta, (list, tuple, TensorList)):
        return [allocate(part, device) for part in meta]
    if meta is None:
        return None
    shape = [torch.library.get_ctx().new_dynamic_size() if n is None else n for n in meta.shape]
    return torch.empty(shape, dtype=TO_TORCH[meta.dtype], device=device)


def assuming(infer: Callable[[], Any], values: list[Any]) -> Any:
    """Run a meta function that may branch on a size that another op takes from the data.

    Each such branch goes the likely way, and the compiled code asserts so.
    """
    assumed = set()
    while True:
        try:
            return infer()
        except GuardOnDataDependentSymNode as error:
            if error.cond in assumed or not (error.cond.is_Boolean or error.cond.is_Relational):
                raise
            assumed.add(error.cond)
            shapes = next(symbols_in(values)).node.shape_env
            expect_true(shapes.create_symboolnode(likely(error.cond)))


def likely(condition: Any) -> Any:
    """A condition or its opposite. A size is taken to equal any other, but not to be 0 or 1."""
    if isinstance(condition, (sympy.Eq, sympy.Ne)) and not {0, 1} & set(condition.args):
        return sympy.Eq(*condition.args)
    holds = condition.subs(dict.fromkeys(condition.free_symbols, TYPICAL_SIZE))
    return condition if holds else ~condition
