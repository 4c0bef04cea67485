"""Every op as one JAX primitive. `rules.py` has what it does under `grad` and `vmap`."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir

from ...core.dtypes import DTYPES
from ...core.errors import as_op_error
from ...core.library import wrap
from ...core.tensor import ShapeOnlyTensor
from ...dispatch.executor import execute
from ...dispatch.inputs import check_inputs
from ...dispatch.namespace import (
    converted,
    each,
    has_unknown_size,
    leaves,
    outline,
    output_metas,
    outputs_of,
    result_of,
    size_advice,
    with_leaves,
)
from ...dispatch.plan import dispatch_dtype, sizes
from ...registry.op import Op
from .callback import Callback
from .sharded import ShardedCall, summed
from .versions import as_varying, varying_axes

narrow = jax.dtypes.canonicalize_dtype
# What each dtype may stand for while x64 is off.
WIDE = {
    DTYPES[name]: np.dtype(f"{DTYPES[name].kind}{2 * DTYPES[name].itemsize}")
    for name in ("int32", "uint32", "float32", "complex64")
}


class Call(NamedTuple):
    """The primitive's parameter. `wide` names inputs that stand for their 64-bit forms."""

    op: Op
    attrs: Any
    tree: Any
    wide: frozenset[str]

    def inputs(self, arrays: Sequence[Any]) -> list[Any]:
        return self.tree.unflatten(arrays)

    def outlines(self, arrays: Sequence[Any]) -> list[Any]:
        return outlines(self.op, self.inputs(arrays), self.wide)

    def metas(self, arrays: Sequence[Any]) -> list[Any]:
        return output_metas(self.op, self.outlines(arrays), self.attrs)

    def on(self, *arrays: Any) -> list[Any]:
        return OPFRAME.bind(*alike(arrays, arrays), call=self)

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(f'{k}={v!r}' for k, v in self.attrs.items())})"


def outlines(op: Op, inputs: Sequence[Any], wide: frozenset[str]) -> list[Any]:
    """The inputs as the kernel will have them."""

    def of(name: str, x: Any) -> ShapeOnlyTensor:
        return outline(x.shape, WIDE.get(x.dtype, x.dtype) if name in wide else x.dtype)

    return [each(partial(of, spec.name), x) for spec, x in zip(op.inputs, inputs, strict=True)]


def alike(arrays: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """The arrays, typed as varying over each axis of a `shard_map` that any of `others` does."""
    axes = frozenset().union(*(varying_axes(jax.typeof(other)) for other in others))
    missing = [tuple(axes - varying_axes(jax.typeof(array))) for array in arrays]
    return [as_varying(x, more) if more else x for x, more in zip(arrays, missing, strict=True)]


def as_array(value: Any) -> Any:
    if isinstance(value, ShapeOnlyTensor):
        return jnp.zeros(value.shape, narrow(value.dtype))
    if isinstance(value, jax.Array):
        return value if value.dtype == narrow(value.dtype) else value.astype(narrow(value.dtype))
    return jnp.asarray(wrap(value).numpy())


def prepared(
    op: Op, arrays: Sequence[Any], attrs: Any, wide: frozenset[str] = frozenset()
) -> tuple[Call, list[Any]]:
    """A checked call, and its flat inputs as JAX's arrays."""
    inputs = converted(op, as_array, arrays)
    for spec, value in zip(op.inputs, inputs, strict=True):
        # With x64 off, an input that must be 64-bit can only come as its 32-bit form.
        for dtype in {x.dtype for x in leaves(value)} - spec.dtypes:
            if WIDE.get(dtype) in spec.dtypes and narrow(WIDE[dtype]) == dtype:
                wide |= {spec.name}
    flat, tree = jax.tree.flatten(inputs)
    call = Call(op, attrs, tree, wide)
    check_inputs(op, call.outlines(flat))
    return call, flat


def bind(op: Op, arrays: Sequence[Any], attrs: Any, wide: frozenset[str] = frozenset()) -> Any:
    """Run an op on bound arguments, of which any may be tracers."""
    call, flat = prepared(op, arrays, attrs, wide)
    metas, types = call.metas(flat), [jax.typeof(array).sharding for array in flat]
    mesh = next((one.mesh for one in types if any(one.spec)), None)
    if mesh is None:
        return result_of(op, with_leaves(metas, call.on(*flat)))
    sharded = ShardedCall(op, call.outlines(flat), attrs, mesh, [one.spec for one in types])
    return result_of(op, with_leaves(metas, summed(sharded.terms(call.on, *flat))))


def resized(arrays: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
    pairs = zip(arrays, dtypes, strict=True)
    return [x if x.dtype == dtype else jax.lax.convert_element_type(x, dtype) for x, dtype in pairs]


def in_full_width(call: Call, arrays: Sequence[Any], run: Callable[..., Any]) -> list[Any]:
    """`run(inputs)` in the kernel's dtypes, and its results in JAX's."""
    dtypes = [narrow(meta.dtype) for meta in leaves(call.metas(arrays))]
    with jax.enable_x64(True), call.naming_errors():
        return resized(
            run(resized(arrays, [x.dtype for x in leaves(call.outlines(arrays))])), dtypes
        )


def evaluate(*arrays: Any, call: Call) -> list[Any]:
    """Outside `jit` the values are there, so a result's size may depend on them."""

    def run(inputs: list[Any]) -> list[Any]:
        return leaves(outputs_of(call.op, execute(call.op, call.inputs(inputs), call.attrs)))

    return in_full_width(call, [jnp.asarray(array) for array in arrays], run)


def abstract(*avals: Any, call: Call) -> list[Any]:
    metas, first = leaves(call.metas(avals)), avals[0]
    if has_unknown_size(metas):
        advice = size_advice(call.op, "call it outside jit, scan and vmap")
        problem = f"the result's size depends on the data, and JAX needs it beforehand; {advice}"
        raise as_op_error(call.op.name, ValueError(problem))
    whole = first.sharding.update(spec=jax.P())
    return [
        first.update(shape=meta.shape, dtype=narrow(meta.dtype), weak_type=False, sharding=whole)
        for meta in metas
    ]


def compiled(backend: str) -> Callable[..., list[Any]]:
    def lowered(*arrays: Any, call: Call) -> list[Any]:
        op, inputs, metas = call.op, call.outlines(arrays), call.metas(arrays)
        op.find_kernel(backend, dispatch_dtype(op, inputs, call.attrs, metas))
        outputs = each(lambda meta: outline(sizes(meta.shape), meta.dtype), metas)
        callback = Callback(op, inputs, call.attrs, outputs)
        types = [jax.ShapeDtypeStruct(y.shape, y.dtype) for y in leaves(outputs)]

        def run(wide: list[Any]) -> list[Any]:
            read = [x for x, is_read in zip(wide, callback.is_read, strict=True) if is_read]
            return buffer_callback(callback, types)(*read) if types else []

        return in_full_width(call, arrays, run)

    return lowered


OPFRAME = Primitive("opframe")
OPFRAME.multiple_results = True
OPFRAME.def_impl(evaluate)
OPFRAME.def_abstract_eval(abstract)
for name in ("cpu", "cuda"):
    mlir.register_lowering(OPFRAME, mlir.lower_fun(compiled(name)), platform=name)
