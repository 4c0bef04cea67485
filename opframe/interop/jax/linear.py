"""A linear map whose transpose is given, as a JAX primitive.

An op's tangent is one. `jax.jvp` runs it forwards; `jax.grad` only ever transposes it, and so
runs the op's backward op and needs no forward-mode rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Function = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class LinearMap:
    """Its functions take `fixed` arrays, and those that they are linear in. It gives `avals`."""

    name: str
    forward: Function
    transposed: Function
    fixed: int
    avals: tuple[Any, ...]

    def __call__(self, *arrays: Any) -> list[Any]:
        return LINEAR.bind(*arrays, map=self)

    def __repr__(self) -> str:
        return self.name


def evaluate(*arrays: Any, map: LinearMap) -> list[Any]:
    return list(map.forward(arrays[: map.fixed], arrays[map.fixed :]))


def jvp(primals: Sequence[Any], tangents: Sequence[Any], map: LinearMap) -> Any:
    moving = {i: t for i, t in enumerate(tangents) if type(t) is not ad.Zero}

    def of_moving(values: dict[int, Any]) -> list[Any]:
        return evaluate(*(values.get(i, x) for i, x in enumerate(primals)), map=map)

    return jax.jvp(of_moving, [{i: primals[i] for i in moving}], [moving])


def transpose(cotangents: Sequence[Any], *arrays: Any, map: LinearMap) -> list[Any]:
    if all(type(cotangent) is ad.Zero for cotangent in cotangents):
        return [None] * len(arrays)
    found = map.transposed(arrays[: map.fixed], [ad.instantiate_zeros(c) for c in cotangents])
    pairs = zip(arrays, [None] * map.fixed + list(found), strict=True)
    return [grad if ad.is_undefined_primal(array) else None for array, grad in pairs]


def batch(axis: Any, arrays: Sequence[Any], axes: Sequence[Any], map: LinearMap) -> Any:
    if all(at is None for at in axes):
        return map(*arrays), [None] * len(map.avals)

    def batched(function: Function) -> Function:
        mapped = jax.vmap(function, (list(axes[: map.fixed]), 0))
        return lambda fixed, linear: mapped(list(fixed), list(linear))

    def with_batch(aval: Any) -> Any:
        spec = jax.P(axis.explicit_mesh_axis, *aval.sharding.spec)
        return aval.update(shape=(axis.size, *aval.shape), sharding=aval.sharding.update(spec=spec))

    pairs = list(zip(arrays, axes, strict=True))[map.fixed :]
    linear = [batching.bdim_at_front(x, at, axis.size, axis.explicit_mesh_axis) for x, at in pairs]
    avals = tuple(with_batch(aval) for aval in map.avals)
    whole = LinearMap(map.name, batched(map.forward), batched(map.transposed), map.fixed, avals)
    return whole(*arrays[: map.fixed], *linear), [0] * len(avals)


LINEAR = Primitive("opframe_tangent")
LINEAR.multiple_results = True
LINEAR.def_impl(evaluate)
LINEAR.def_abstract_eval(lambda *avals, map: map.avals)
mlir.register_lowering(LINEAR, mlir.lower_fun(evaluate))
ad.primitive_jvps[LINEAR] = jvp
ad.primitive_transposes[LINEAR] = transpose
batching.fancy_primitive_batchers[LINEAR] = batch
