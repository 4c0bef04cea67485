"""What JAX has renamed between the releases that opframe runs on."""

from typing import Any

import jax
import jax.extend.core

# What tells the transform that the caller is inside from any other.
trace_state = (
    getattr(jax.extend.core, "get_opaque_trace_state", None) or jax.core.get_opaque_trace_state
)


def varying_axes(aval: Any) -> frozenset[Any]:
    """The axes of a `shard_map` over which a value may differ."""
    return aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma


def as_varying(array: Any, axes: tuple[Any, ...]) -> Any:
    if hasattr(jax.lax, "pcast"):
        return jax.lax.pcast(array, axes, to="varying")
    return jax.lax.pvary(array, axes)
