"""An eager call on arrays that lie on several devices. It never gathers one."""

import functools
from collections.abc import Sequence
from typing import Any

import jax

from ...dispatch.executor import execute
from ...dispatch.namespace import each, leaves, outputs_of, result_of, with_leaves
from ...registry.op import Op
from .primitive import Call, prepared
from .sharded import ShardedCall, summed


def is_spread(array: Any) -> bool:
    return isinstance(array, jax.Array) and len(array.devices()) > 1


def run(op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
    spread = list(filter(is_spread, leaves(arrays)))
    cut = [array.sharding for array in spread if not array.is_fully_replicated]
    with jax.enable_x64(True):  # An eager result keeps its width.
        if cut:
            return on_shards(op, arrays, attrs, cut[0])
        # Each device has it all, as with an array that was made under `set_mesh`.
        local = each(lambda x: x.addressable_data(0) if is_spread(x) else x, arrays)
        outputs, whole = outputs_of(op, execute(op, local, attrs)), spread[0].sharding
        whole = whole.update(spec=jax.P()) if isinstance(whole, jax.NamedSharding) else whole
        return result_of(op, each(lambda y: jax.device_put(y, whole), outputs))


def on_shards(op: Op, arrays: Sequence[Any], attrs: Any, sharding: Any) -> Any:
    if not isinstance(sharding, jax.NamedSharding):
        raise ValueError(f"an input is spread by {sharding}; give it a jax.NamedSharding")
    call, flat = prepared(op, arrays, attrs)
    specs = tuple(getattr(array.sharding, "spec", jax.P()) for array in flat)
    types = tuple(jax.ShapeDtypeStruct(array.shape, array.dtype) for array in flat)
    # A device that fails must not leave the others waiting for its term of a sum.
    results = summed(jax.block_until_ready(program(call, types, sharding.mesh, specs)(*flat)))
    return result_of(op, with_leaves(call.metas(flat), results))


@functools.lru_cache(maxsize=256)
def program(call: Call, types: tuple[Any, ...], mesh: Any, specs: tuple[Any, ...]) -> Any:
    inputs = call.outlines(types)
    sharded = ShardedCall(call.op, inputs, call.attrs, mesh, list(specs))
    names = [spec.name for spec, x in zip(call.op.inputs, inputs, strict=True) for _ in leaves(x)]
    for number in sharded.moved:
        raise ValueError(
            f"{names[number]} is spread over {mesh.size} devices as {specs[number]}, and the op "
            f"needs it as {sharded.in_specs[number]}; move it with jax.device_put, or call the op "
            "inside jax.jit, which does so"
        )
    return jax.jit(functools.partial(sharded.terms, call.on))
