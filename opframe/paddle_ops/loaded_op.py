"""The meta function and the kernel of an op that a library has."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.dtypes import DTYPES
from ..core.errors import BackendError
from ..core.place import CPU
from ..core.tensor import Tensor, TensorMeta
from ..dispatch.namespace import each, leaves
from ..dispatch.outputs import fits
from .declarations import Signature
from .host import Host
from .library import NAMES, Library

PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shapes": lambda meta: [operator.index(size) for size in meta.shape],
    "dtypes": lambda meta: NAMES[meta.dtype],
}


class LoadedOp:
    def __init__(self, library: Library, number: int, signature: Signature) -> None:
        self.library, self.number, self.signature = library, number, signature
        self.declared = signature.declared
        self.name = self.declared.name

    def request(self, what: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
        """Inputs that were added for their shapes come last, and are not sent."""
        return [what, self.number, inputs[: len(self.declared.inputs)], list(attrs.values())]

    def meta(self, *inputs: Any, **attrs: Any) -> Any:
        shapes = self.infer("shapes", self.declared.infers_shapes, inputs, attrs)
        dtypes = self.infer("dtypes", self.declared.infers_dtypes, inputs, attrs)

        def described(shape: Any, dtype: Any) -> Any:
            if shape is None or dtype is None:
                return None
            if isinstance(dtype, list):
                return list(map(described, shape, dtype))
            return TensorMeta([None if size < 0 else size for size in shape], DTYPES[dtype])

        metas = tuple(described(shapes[name], dtypes[name]) for name in self.signature.outputs)
        return metas[0] if len(metas) == 1 else metas

    def infer(self, what: str, asks: bool, inputs: Any, attrs: dict[str, Any]) -> dict[str, Any]:
        """Each output's shape or dtype: the infer function's, or that of the input it is like."""
        signature = self.signature
        given = each(PROPERTIES[what], inputs)
        by_name = dict(zip(signature.inputs, given, strict=True))
        found = {output: by_name[source] for output, source in signature.like.items()}
        if asks:
            answers = self.library.call(self.name, self.request(what, given, attrs))
            # It may answer for the outputs that are made in place too.
            declared = list(signature.outputs)[: len(self.declared.outputs)]
            if signature.in_place and len(answers) == len(declared):
                answers = [
                    a
                    for a, name in zip(answers, declared, strict=True)
                    if name in signature.returned
                ]
            found |= self.share_out(answers, f"the function that infers {what}", found)
        for name, spec in signature.outputs.items():
            if found.get(name) is None and not spec["optional"]:
                if name in found:  # A gradient, called without the input that gives its shape.
                    raise TypeError(f"{signature.like[name]} is required")
                setter = "SetInferShapeFn" if what == "shapes" else "SetInferDtypeFn"
                raise signature.refusal(f"{setter} is needed, to describe {name}")
        return found

    def share_out(self, values: list[Any], source: str, known: dict[str, Any]) -> dict[str, Any]:
        """A flat list, by returned output. A list is as long as is `known`, or takes the rest."""
        found: dict[str, Any] = {}
        names, rest = self.signature.returned, values
        for number, name in enumerate(names, 1):
            spec = self.signature.outputs[name]
            if spec["list"]:
                like = known.get(name)
                count = len(rest) - (len(names) - number) if like is None else len(like)
                found[name], rest = rest[:count], rest[count:]
            elif rest:
                found[name], *rest = rest
            elif not spec["optional"]:
                break
            if name in known and known[name] is None and spec["optional"]:
                found[name] = None
        else:
            if not rest:
                return found
        wanted = ", ".join(names) or "nothing"
        raise BackendError(
            f"{self.name}: {source} must return ({wanted}), got {len(values)} values"
        )

    def kernel(self, ctx: Any, *inputs: Any, **attrs: Any) -> Any:
        signature, host = self.signature, Host(ctx)
        metas = dict(zip(signature.outputs, ctx.plan.metas, strict=True))
        arguments = dict(zip(signature.inputs, inputs, strict=True))
        for output, source in signature.in_place.items():
            arguments[source] = self.workspace(host, output, arguments[source], inputs)
        request = self.request("kernel", list(arguments.values()), attrs)
        if ctx.place is CPU:
            returned, after = self.library.call(self.name, request, host.serve)
        else:
            ctx.join(0)  # For default-stream work that cuda.cc does not redirect, such as cuBLAS's.
            gpu = ctx.place.index, ctx.stream
            returned, after = self.library.call(self.name, request, host.serve, *gpu)
        after = dict(zip(arguments, after, strict=False))
        results = self.share_out(returned, "the kernel", metas)
        results |= {output: after[source] for output, source in signature.in_place.items()}
        outputs = [self.output(host, name, results.get(name), meta) for name, meta in metas.items()]
        return outputs[0] if len(outputs) == 1 else outputs

    def workspace(self, host: Host, output: str, value: Any, inputs: Sequence[Any]) -> Any:
        """What the kernel may overwrite in the place of an input: `out=`, or a copy."""
        ctx = host.ctx
        if not isinstance(value, Tensor):
            return each(lambda item: host.adopt(ctx.contiguous(item)), value)
        target = ctx.output(list(self.signature.outputs).index(output))
        tensors = leaves(inputs[: len(self.declared.inputs)])
        if any(other is not value and other.ptr == target.ptr for other in tensors):
            target = ctx.empty(value.shape, value.dtype)  # The kernel has yet to read that one.
        if target.ptr != value.ptr:
            ctx.copy(target, value)
        return host.adopt(target)

    def output(self, host: Host, name: str, result: Any, meta: Any) -> Any:
        """Paddle's eager mode never compares a result with what was inferred, so some differ."""
        if meta is None:
            return None
        if isinstance(meta, list):
            parts = [None] * len(meta) if result is None else result
            if len(parts) != len(meta):
                raise BackendError(
                    f"{self.name}: {name} must be {len(meta)} tensors, got {len(parts)}"
                )
            return [self.output(host, name, *pair) for pair in zip(parts, meta, strict=True)]
        shape, dtype = meta
        if result is None:
            if not self.declared.order:
                raise BackendError(f"{self.name}: the kernel's {name} has no memory")
            return host.ctx.zeros(shape, dtype)
        if not fits(result.shape, shape) or not np.can_cast(result.dtype, dtype):
            raise BackendError(
                f"{self.name}: the kernel's {name} is {result.dtype} of shape {result.shape}, but "
                f"{dtype} of shape {shape} was inferred at {self.declared.origin}"
            )
        return host.as_output(result, dtype)
