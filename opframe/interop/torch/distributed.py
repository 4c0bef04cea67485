"""An op on `DTensor`s: they are put as its declaration needs them, and each rank does its part."""

from collections.abc import Callable
from typing import Any

from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from ...core.errors import as_op_error
from ...core.memory import contiguous_strides
from ...dispatch.namespace import (
    each,
    leaves,
    outline,
    output_metas,
    outputs_of,
    result_of,
)
from ...dispatch.sharding import PARTIAL_SUM, WHOLE, placements
from ...registry.op import Op


def as_placement(place: Any) -> Any:
    return Replicate() if place == WHOLE else Partial() if place == PARTIAL_SUM else Shard(place)


def cut_axis(placement: Any) -> Any:
    return placement.dim if type(placement) is Shard else WHOLE


def mesh_of(op: Op, inputs: list[Any]) -> Any:
    mesh = next(x.device_mesh for x in leaves(inputs) if isinstance(x, DTensor))
    for spec, value in zip(op.inputs, inputs, strict=True):
        for x in leaves(value):
            if not isinstance(x, DTensor):
                raise TypeError(
                    f"{spec.name} is a plain tensor beside a DTensor; if every rank has the same, "
                    f"pass DTensor.from_local({spec.name}, mesh, {[Replicate()] * mesh.ndim})"
                )
            if x.device_mesh != mesh:
                raise ValueError(f"{spec.name} must be on {mesh}, got {x.device_mesh}")
    return mesh


def run(op: Op, inputs: list[Any], attrs: Any, call: Callable[..., Any]) -> Any:
    """`call` runs the op on plain tensors."""
    try:
        mesh, whole = mesh_of(op, inputs), each(lambda x: outline(x.shape, x.dtype), inputs)
        metas = output_metas(op, whole, attrs)
    except Exception as error:
        raise as_op_error(op.name, error) from error.__cause__
    placed = [
        placements(op, whole, attrs, each(lambda x, i=i: cut_axis(x.placements[i]), inputs))
        for i in range(mesh.ndim)
    ]
    # Where the ranks do different work, each has only its term of a whole input's gradient.
    shared_work = [set(leaves(one.inputs)) != {WHOLE} for one in placed]

    def local(x: Any, *places: Any) -> Any:
        pairs = zip(places, shared_work, strict=True)
        grads = [PARTIAL_SUM if place == WHOLE and shared else place for place, shared in pairs]
        wanted = tuple(map(as_placement, places))
        x = x if x.placements == wanted else x.redistribute(placements=wanted)
        return x.to_local(grad_placements=list(map(as_placement, grads)))

    def distributed(meta: Any, y: Any, *places: Any) -> Any:
        shape = tuple(y.shape[i] if n is None else n for i, n in enumerate(meta.shape))
        layout = {"shape": type(y.shape)(shape), "stride": contiguous_strides.__wrapped__(shape)}
        return DTensor.from_local(y, mesh, list(map(as_placement, places)), **layout)

    outputs = outputs_of(op, call(op, each(local, inputs, *(one.inputs for one in placed)), attrs))
    return result_of(op, each(distributed, metas, outputs, *(one.outputs for one in placed)))
