"""An exact quantile of an array that is sharded over devices, which is never gathered.

    JAX_NUM_CPU_DEVICES=4 python examples/global_quantile.py

Each float becomes an integer key that sorts as it does. A round counts one byte of the keys that
are still candidates, each device in its own shard, and only the 256 counts are summed across
devices. They tell the next byte of the key at the wanted rank, so four rounds find all of it.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

import opframe

AXIS = "devices"
DIGIT_BITS, DIGITS = 8, 256
SIGN = np.uint32(1 << 31)


def to_keys(x: jax.Array) -> jax.Array:
    """Any NaN gets the greatest key."""
    bits = x.view(jnp.uint32)
    return jnp.where(jnp.isnan(x), ~np.uint32(0), jnp.where(bits & SIGN, ~bits, bits | SIGN))


def from_key(key: jax.Array) -> jax.Array:
    return jnp.where(key & SIGN, key ^ SIGN, ~key).view(jnp.float32)


def at_rank(keys: jax.Array, rank: jax.Array) -> jax.Array:
    """The value at a rank of the whole array, from one device's keys."""
    prefix = jnp.uint32(0)
    for shift in range(32 - DIGIT_BITS, -1, -DIGIT_BITS):
        # Only a key that starts with the prefix gives a digit in range. The others are ignored.
        digits = (keys >> shift) ^ (prefix << DIGIT_BITS)
        counts = jax.lax.psum(opframe.run("number_count", digits, DIGITS), AXIS)
        ends = jnp.cumsum(counts)
        digit = jnp.sum(ends <= rank)
        rank -= ends[digit] - counts[digit]
        prefix = (prefix << DIGIT_BITS) | digit.astype(jnp.uint32)
    return from_key(prefix)


@functools.partial(jax.jit, static_argnums=2)
def at_ranks(x: jax.Array, ranks: jax.Array, mesh: jax.sharding.Mesh) -> jax.Array:
    def on_device(shard: jax.Array, ranks: jax.Array) -> jax.Array:
        return jax.lax.map(functools.partial(at_rank, to_keys(shard)), ranks)

    specs = jax.P(AXIS), jax.P()
    return jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=jax.P())(x, ranks)


def global_quantile(x: jax.Array, q: float) -> float:
    """`opframe.ops.quantile(x, q)`, for under 2^31 float32 values that are sharded over `AXIS`."""
    position = q * (x.size - 1)
    ranks = np.array([math.floor(position), math.ceil(position), x.size - 1], np.int32)
    low, high, greatest = np.asarray(at_ranks(x, ranks, x.sharding.mesh))
    if np.isnan(greatest):
        return math.nan
    return float(opframe.ops.quantile(np.array([low, high]), position % 1))


def main() -> None:
    mesh = jax.sharding.Mesh(jax.devices(), AXIS)
    values = np.random.default_rng(0).standard_normal(mesh.size * 100_000, np.float32)
    x = jax.device_put(values, jax.NamedSharding(mesh, jax.P(AXIS)))
    for q in (0.01, 0.5, 0.999):
        found = global_quantile(x, q)
        assert found == opframe.ops.quantile(values, q)
        print(f"quantile {q} over {mesh.size} devices is {found}, as on one")


if __name__ == "__main__":
    main()
