"""A call's one path: arrays in, schema, meta, kernel lookup, kernel, arrays out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .context import DeviceContext
from .errors import Redirect, blame, is_plain
from .inputs import check_inputs, prepare_inputs, wrap_inputs
from .libraries import default_library
from .libraries.dynamo import is_compiling, traced_run
from .outputs import Destinations, deliver, split
from .place import CPU, as_place
from .registry import LEGACY_PREFIX, OPS, find
from .tensor import Tensor

if TYPE_CHECKING:
    from .op import Op


class Contexts(dict[str, type[DeviceContext]]):
    """Each backend's context class, imported when the backend is first used."""

    def __missing__(self, backend: str) -> type[DeviceContext]:
        import opframe

        return self.setdefault(backend, getattr(opframe, f"{backend.upper()}Context"))


CONTEXTS = Contexts()


def run(op: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run an op on its inputs, then its attributes, each by position or by name.

    The result is the same kind of array as the first input, on its device; an op with several
    outputs gives a tuple. `out=` takes an array to write the result to, or a tuple of them.
    """
    if is_compiling():
        return traced_run(op, args, kwargs)
    found = (isinstance(op, str) and OPS.get(op)) or find_for_call(op, args)
    try:
        place = CPU if found.inputs else as_place(kwargs.pop("place", CPU))
        arrays, attrs, out = found.schema.bind(args, kwargs)
        return execute(found, arrays, attrs, out, place)
    except Redirect as redirect:
        return run(redirect.op_name, **redirect.arguments)
    except Exception as error:
        if not is_plain(error):
            raise
        raise blame(found.name, error) from error.__cause__


def execute(
    op: Op, arrays: Sequence[Any], attrs: dict[str, Any], out: Any = None, place: Any = CPU
) -> Any:
    """Run an op on bound arguments. `place` is for a call that has no array to take one from."""
    inputs, library, first, plain = wrap_inputs(op, arrays)
    if not plain and (autograd := check_inputs(op, inputs)) is not None:
        if out is not None:
            raise ValueError("out= cannot record a gradient, and an input requires one")
        return autograd.differentiate(op, list(arrays), attrs)
    if first is None:
        allocator = default_library(place)
    else:
        allocator, place = first._library, first.place

    metas = op.meta(*inputs, **attrs)
    metas = (metas,) if op.single_output else split(op, metas, "meta function")

    backend, dtype = place.backend, dispatch_dtype(op, inputs, attrs, metas)
    kernel = op.ready[backend].get(dtype) or op.find_kernel(backend, dtype)

    destinations = None if out is None else Destinations(op, out, metas, inputs, place)
    ctx = CONTEXTS[backend](op.name, allocator, place, metas)
    try:
        if not plain:
            inputs = prepare_inputs(ctx, op, inputs, kernel.strided)
        if destinations is not None:
            destinations.attach(ctx)
        results = kernel.function(ctx, *inputs, **attrs)
        if destinations is not None:
            results = destinations.deliver(ctx, library, op, results)
        elif op.single_output:
            results = deliver(ctx, library, op.output_names[0], results, metas[0])
        else:
            named = zip(op.output_names, split(op, results, "kernel"), metas)  # noqa: B905
            results = tuple([deliver(ctx, library, name, part, meta) for name, part, meta in named])
    except BaseException:
        ctx._close(True)
        raise
    ctx._close(False)
    return results


def dispatch_dtype(
    op: Op, inputs: list[Any], attrs: dict[str, Any], metas: Sequence[Any]
) -> np.dtype:
    """The dtype that keys the kernel. Where `dispatch` names nothing given, the first output's."""
    index = op.dispatch_index
    if index is None:
        dtype = attrs.get(op.dispatch or "")
        if dtype is not None:
            return dtype
    elif isinstance(value := inputs[index], Tensor):
        return value.dtype
    elif value is not None and value._tensors:
        return value._tensors[0].dtype
    for meta in metas:
        for part in meta if isinstance(meta, (list, tuple)) else (meta,):
            if part is not None:
                return part.dtype
    raise ValueError(f"{op.dispatch} must hold at least one array")


def find_for_call(name: str, args: tuple[Any, ...]) -> Op:
    """`find`, except that `run("sum", x)` is no silent `add_n` of one array."""
    op = find(name)
    guessed = name != op.name and not name.startswith(LEGACY_PREFIX)
    if (
        guessed
        and args
        and op.inputs
        and op.inputs[0].is_list
        and not isinstance(args[0], (list, tuple))
    ):
        message = f"{name!r} is this op's legacy name, and {op.inputs[0].name} must then be a list"
        raise blame(op.name, TypeError(message))
    return op
