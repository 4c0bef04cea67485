"""What the primitive does under `jax.vmap` and under differentiation."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad, batching

from ...core.library import load_library
from ...core.tensor import ShapeOnlyTensor
from ...dispatch.batching import BatchedCall
from ...dispatch.gradients import flatten
from ...dispatch.namespace import Namespace, each, leaves, outline, result_of, with_leaves
from ...dispatch.tangents import DifferentiableCall, is_inexact
from ...registry.op import Op
from .linear import LinearMap
from .primitive import OPFRAME, Call, alike, bind, narrow, outlines


class JaxNamespace(Namespace):
    module = jnp

    def __init__(self, op: Op, wide: frozenset[str] = frozenset()) -> None:
        self.op, self.wide = op, wide

    def astype(self, array: Any, dtype: Any) -> Any:
        return jnp.astype(array, narrow(dtype))

    def positions(self, count: int, like: Any) -> Any:
        return jnp.arange(count)

    def stop_gradient(self, array: Any) -> Any:
        return jax.lax.stop_gradient(array)

    def take_along_axis(self, array: Any, indices: Any, axis: int) -> Any:
        return jnp.take_along_axis(array, indices, axis)

    def outlines(self, arrays: Sequence[Any]) -> list[Any]:
        return outlines(self.op, arrays, self.wide)

    def call(self, op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
        return bind(op, arrays, attrs, self.wide if op is self.op else frozenset())

    def loop(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> list[Any]:
        return jax.lax.map(lambda example: function(*example), list(arrays))

    def vjp(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> Any:
        results, pull = jax.vjp(function, *arrays)
        return results, lambda grads: conjugated(pull(conjugated(alike(grads, results))))

    def empty_batch(self, meta: Any, like: Any) -> Any:
        return jnp.zeros((0, *meta.shape), narrow(meta.dtype))


def conjugated(arrays: Sequence[Any]) -> list[Any]:
    """JAX's gradient of a complex value is the conjugate of a backward op's."""
    return each(lambda x: jnp.conj(x) if x.dtype.kind == "c" else x, arrays)


def batch(axis: Any, arrays: Sequence[Any], axes: Sequence[Any], call: Call) -> Any:
    if all(at is None for at in axes):
        results = OPFRAME.bind(*arrays, call=call)
        return results, [None] * len(results)
    xp, inputs = JaxNamespace(call.op, call.wide), call.inputs(arrays)
    with call.naming_errors():
        batched = BatchedCall(xp, inputs, with_leaves(inputs, axes), call.attrs, axis.size)
        results = leaves(batched.run())
    return results, [0] * len(results)


class JaxCall(DifferentiableCall):
    """A call's derivative. It holds no tracer: `start` gives those that it needs."""

    library, array_type, namespace = load_library("jax.arrays"), jax.Array, JaxNamespace
    detach = "jax.lax.stop_gradient({})"

    def start(self, call: Call, arrays: Any, results: Any, tangents: Any) -> list[Any]:
        op, metas = call.op, call.metas(arrays)
        named = zip(op.output_names, metas, strict=True)
        cut = [n for n, parts in named if any(y.dtype != narrow(y.dtype) for y in leaves(parts))]
        # The backward op gets outputs and their gradients as wide as the kernel made them.
        self.wide = call.wide.union(cut, [f"{name}_grad" for name in cut])
        inputs, self.lengths = flatten(op, op.entry.inputs, call.inputs(arrays))
        outputs = self.wire(result_of(op, with_leaves(metas, results)))
        # The inputs that have a tangent, and None for the others.
        self.moving = each(self.shape_only, with_leaves(inputs, tangents))
        self.note_results(outputs)
        return self.save(inputs, outputs)

    def forwards(self, saved: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
        return leaves(self.tangents(saved, with_leaves(self.moving, tangents)))

    def backwards(self, saved: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        inexact = each(lambda y: y if is_inexact(y) else None, self.results)
        wanted = [x is not None for x in self.moving]
        grads = self.backward(saved, with_leaves(inexact, conjugated(cotangents)), wanted)
        return conjugated(leaves(each(self.filled, self.moving, grads)))

    def filled(self, like: ShapeOnlyTensor, grad: Any) -> Any:
        return self.zeros(like) if grad is None else grad.astype(like.dtype)

    def shape_only(self, array: Any) -> ShapeOnlyTensor:
        """Its owner is the array's type."""
        tensor = outline(array.shape, array.dtype)
        tensor.owner = jax.typeof(array)
        return tensor

    def zeros(self, like: ShapeOnlyTensor) -> Any:
        return ad.zeros_like_aval(like.owner)

    def run(self, op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
        return bind(op, arrays, attrs, self.wide)


def jvp(arrays: Sequence[Any], tangents: Sequence[Any], call: Call) -> Any:
    results = OPFRAME.bind(*arrays, call=call)
    avals = [jax.typeof(y).to_tangent_aval() for y in results]
    inexact = tuple(aval for aval in avals if aval.dtype != jax.float0)
    given = [None if type(t) is ad.Zero or t.dtype == jax.float0 else t for t in tangents]
    if not (inexact and leaves(given)):
        return results, list(map(ad.Zero, avals))
    record = JaxCall(call.op, call.attrs)
    saved = record.start(call, list(map(jnp.asarray, arrays)), results, given)
    linear = LinearMap(call.op.name, record.forwards, record.backwards, len(saved), inexact)
    found = iter(linear(*saved, *leaves(given)))
    return results, [ad.Zero(aval) if aval.dtype == jax.float0 else next(found) for aval in avals]


ad.primitive_jvps[OPFRAME] = jvp
batching.fancy_primitive_batchers[OPFRAME] = batch
