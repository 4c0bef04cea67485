"""Every op as `torch.ops.opframe.<op>`. Importing this registers them, and all later ones."""

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from ...core.convert import to_tensor
from ...core.errors import OpNotImplementedError, OpValueError, as_op_error
from ...core.first_use import imported, setting_up
from ...core.library import LIBRARY_OF
from ...core.tensor import ShapeOnlyTensor, Tensor
from ...dispatch import executor
from ...dispatch.namespace import converted
from ...registry import table
from ...registry.lookup import all_ops
from ...registry.op import Op
from . import autocast, autograd, fake
from .arrays import LIBRARY
from .internals import TORCH, TRANSFORM_KEY, has_storage, in_dispatch_mode, past_functionalize
from .signature import Signature, operator_name, to_torch

NAMESPACE = "opframe"
KERNEL_KEYS = (torch.DispatchKey.CPU, torch.DispatchKey.CUDA)
AUTOGRAD_KEYS = [
    getattr(torch.DispatchKey, f"Autograd{kind}")
    for kind in ("Functionality", "Other", "NestedTensor")
]
AFTER_AUTOGRAD: dict[int, tuple[Any, bool]] = {}
DTENSOR_MODULE = "torch.distributed.tensor"
NO_KEYWORDS: dict[str, Any] = {}


class Operator:
    """One registration with torch. It outlasts a redefinition that keeps the signature."""

    def __init__(self, op: Op, signature: Signature) -> None:
        self.op, self.signature = op, signature
        self.registered = signature.text, op.autocast is None
        self.library = library = torch.library.Library(NAMESPACE, "FRAGMENT")
        library.define(signature.text, tags=torch.Tag.pt2_compliant_tag)
        name = operator_name(op)
        self.overload = getattr(torch.ops.opframe, name).default
        library.impl(name, self.kernel, "CompositeExplicitAutograd")
        library.impl(name, self.autograd, "Autograd", with_keyset=True)
        if op.inputs:
            library.impl(name, self.transformed, TRANSFORM_KEY)
        for device in autocast.DEVICES if op.autocast else ():
            library.impl(name, partial(self.autocast, device), f"Autocast{device.upper()}")
        torch.library.register_fake(self.overload, self.fake, lib=library)

    def kernel(self, *args: Any) -> Any:
        if self.signature.by_position:
            for shortcut in self.op.shortcuts:  # What they give is new and contiguous.
                if (result := shortcut(args, NO_KEYWORDS)) is not NotImplemented:
                    return result
            result = executor.call(self.op, args, {})
        else:
            result = executor.call(self.op, (), self.signature.keywords(args))
        # torch requires outputs to be contiguous, as the fake ones are, and to share no memory.
        seen = {tensor.untyped_storage() for tensor in tensors_in(args)}

        def own(tensor: Any) -> Any:
            tensor = torch.from_dlpack(tensor) if isinstance(tensor, Tensor) else tensor
            shared = tensor.untyped_storage() in seen
            if shared or tensor.storage_offset() or not tensor.is_contiguous():
                tensor = tensor.clone(memory_format=torch.contiguous_format)
            seen.add(tensor.untyped_storage())
            return tensor

        return each(own, result)

    def fake(self, *args: Any) -> Any:
        try:
            return fake.fake_kernel(self.op, self.signature.keywords(args))
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__

    def autocast(self, device: str, *args: Any) -> Any:
        count = len(self.op.inputs)
        cast = autocast.cast(self.op, args[:count])
        with torch.autocast(device, enabled=False):
            return self.overload(*cast, *args[count:])

    def transformed(self, *args: Any) -> Any:
        if (result := past_functionalize(self.overload, args)) is not NotImplemented:
            return result
        arrays, attrs = self.bind(args)
        return OperatorCall(self.op, attrs).record(autograd.OpframeTransformed.apply, arrays)

    def autograd(self, keys: Any, *args: Any) -> Any:
        tensors = tensors_in(args)
        tracked = any(map(LIBRARY.needs_gradient, tensors))
        rest, only_kernel = AFTER_AUTOGRAD.get(keys.raw_repr()) or after_autograd(keys)
        if only_kernel and not tracked:  # Going back through the dispatcher would double the cost.
            return self.kernel(*args)
        if is_distributed(tensors):
            return call(self.op, *self.bind(args))
        if not tracked:
            with TORCH.below_autograd():
                return self.overload.redispatch(rest, *args)
        arrays, attrs = self.bind(args)
        return OperatorCall(self.op, attrs).record(autograd.Opframe.apply, arrays)

    def bind(self, args: tuple[Any, ...]) -> tuple[Sequence[Any], dict[str, Any]]:
        try:
            return fake.bind(self.op, self.signature.keywords(args))
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__


def is_distributed(tensors: list[Any]) -> bool:
    kind = getattr(sys.modules.get(DTENSOR_MODULE), "DTensor", None)
    return kind is not None and kind in map(type, tensors)


def after_autograd(keys: Any) -> tuple[Any, bool]:
    """The dispatch keys that are left after autograd's, and whether the next is the kernel's."""
    rest = keys
    while any(map(rest.has, AUTOGRAD_KEYS)):
        rest = rest.remove(rest.highestPriorityTypeId())
    only_kernel = rest.highestPriorityTypeId() in KERNEL_KEYS
    return AFTER_AUTOGRAD.setdefault(keys.raw_repr(), (rest, only_kernel))


class OperatorCall(autograd.TorchCall):
    """A call that runs its ops through the dispatcher, where a tracer can see them."""

    def bind(self, op: Op, arrays: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
        return fake.bind(op, dict(zip(op.entry.inputs, arrays, strict=True), **attrs))[1]

    def run(self, op: Op, arrays: Sequence[Any], attrs: dict[str, Any]) -> Any:
        return call(op, arrays, attrs)


def as_tensor(array: Any) -> Any:
    """The dispatcher takes only tensors, so a shape becomes one that is a single zero."""
    if isinstance(array, (torch.Tensor, torch.fx.Proxy)):
        return array
    if isinstance(array, ShapeOnlyTensor):
        return autograd.zeros(array, ()).expand(array.shape)
    return torch.from_dlpack(to_tensor(array).__dlpack__(copy=True))


def invoke(op: Op, inputs: list[Any], attrs: dict[str, Any]) -> Any:
    operator = OPERATORS.get(operator_name(op))
    if operator is None:
        raise OpNotImplementedError(f"{op.name} is not a torch operator: {REFUSED[op.name]}")
    values = {name: to_torch(value) for name, value in attrs.items()}
    # The kernel validates the values again, so a user's model must leave its own results alone.
    concrete = op.model is not None and not any(map(fake.is_symbolic, attrs.values()))
    if concrete and fake.bind(op, values)[1] != attrs:
        raise OpValueError(f"{op.name}: validating {attrs} a second time changes them")
    return operator.overload(*inputs, *(values[name] for name in op.schema.model.model_fields))


def needs_no_operator(tensors: list[Any]) -> bool:
    """Whether autograd and `torch.func` are all that stand between these tensors and the kernel."""
    inner = map(torch.func.debug_unwrap, tensors)
    return not in_dispatch_mode() and all(
        LIBRARY_OF[type(tensor)] is LIBRARY and has_storage(tensor) for tensor in inner
    )


def call(op: Op, arrays: Sequence[Any], attrs: dict[str, Any]) -> Any:
    """Run an op on bound arguments, through the dispatcher."""
    inputs = converted(op, as_tensor, arrays)
    if is_distributed(tensors_in(inputs)):
        distributed = imported("opframe.interop.torch.distributed")
        return distributed.run(op, autocast.cast(op, inputs), attrs, call)
    if operator_name(op) not in OPERATORS and needs_no_operator(tensors_in(inputs)):
        return autograd.TorchCall(op, attrs).record(autograd.OpframeTransformed.apply, inputs)
    results = invoke(op, inputs, attrs)
    return results if op.single_output else op.named(results)


def each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        items = [each(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return None if value is None else function(value)


def tensors_in(args: Sequence[Any]) -> list[Any]:
    tensors = []
    for arg in args:
        if isinstance(arg, torch.Tensor):
            tensors.append(arg)
        elif type(arg) is list:
            tensors += [item for item in arg if isinstance(item, torch.Tensor)]
    return tensors


def register(op: Op) -> None:
    """Add or replace an operator. An op that torch cannot express still works without torch."""
    name = operator_name(op)
    previous = OPERATORS.get(name)
    if previous is not None and "torch._dynamo" in sys.modules:
        torch.compiler.reset()  # Compiled code has the old op's shapes built in.
    try:
        signature = Signature(op)
        if previous is not None and previous.registered == (signature.text, op.autocast is None):
            previous.op, previous.signature = op, signature
        else:
            unregister(name)
            OPERATORS[name] = Operator(op, signature)
    except (TypeError, RuntimeError, AttributeError) as error:
        unregister(name)
        REFUSED[op.name] = str(error)
        warnings.warn(f"{op.name} cannot be torch.ops.opframe.{op.name}: {error}", stacklevel=4)


def follow(op: Op) -> None:
    """Register a new op, and any built-in that it has displaced."""
    register(op)
    for other in map(table.BUILTIN.get, (op.name, op.entry.legacy or "")):
        if other is not None and operator_name(other) not in OPERATORS:
            register(other)


def unregister(name: str) -> None:
    if name in OPERATORS:
        operator = OPERATORS.pop(name)
        TORCH.destroy(operator.library)
        del operator.library


OPERATORS: dict[str, Operator] = {}
REFUSED: dict[str, str] = {}

with setting_up():
    for known in list(all_ops().values()):
        follow(known)
    table.LISTENERS.append(follow)
