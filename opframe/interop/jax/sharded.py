"""An op on arrays whose sharding is known, as a `shard_map` that the op's declaration writes."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from ...dispatch.namespace import leaves, output_metas, with_leaves
from ...dispatch.sharding import PARTIAL_SUM, WHOLE, placements
from ...registry.op import Op


def cut_axis(spec: Any, name: Any) -> Any:
    """The axis of an array that an axis of the mesh cuts."""
    cuts = (i for i, part in enumerate(spec) if name in (part if type(part) is tuple else (part,)))
    return next(cuts, WHOLE)


class ShardedCall:
    """`inputs` are outlines, and `specs` say how each of their leaves lies on the mesh."""

    def __init__(self, op: Op, inputs: list[Any], attrs: Any, mesh: Any, specs: list[Any]) -> None:
        self.mesh = mesh
        now = {name: [cut_axis(spec, name) for spec in specs] for name in mesh.axis_names}
        now = {name: cuts for name, cuts in now.items() if set(cuts) != {WHOLE}}
        self.placed = {
            name: placements(op, inputs, attrs, with_leaves(inputs, cuts))
            for name, cuts in now.items()
        }
        # The numbers of the inputs that do not lie as the op needs them.
        self.moved = [
            number
            for name, cuts in now.items()
            for number, wanted in enumerate(leaves(self.placed[name].inputs))
            if cuts[number] not in (wanted, WHOLE)
        ]
        self.in_specs = self.specs(inputs, "inputs")
        self.out_specs = self.specs(output_metas(op, inputs, attrs), "outputs")

    def names(self, side: str, number: int, place: Any) -> tuple[Any, ...]:
        """The axes of the mesh over which an input or an output has this placement."""
        sides = {name: leaves(getattr(both, side)) for name, both in self.placed.items()}
        return tuple(name for name, places in sides.items() if places[number] == place)

    def specs(self, arrays: list[Any], side: str) -> tuple[Any, ...]:
        return tuple(
            jax.P(*(self.names(side, number, axis) or None for axis in range(len(array.shape))))
            for number, array in enumerate(leaves(arrays))
        )

    def terms(self, function: Callable[..., Sequence[Any]], *arrays: Any) -> Sequence[Any]:
        """Each output, with a first axis along which the devices' partial sums lie, if any."""

        def local(*shards: Any) -> tuple[Any, ...]:
            return tuple(result[None] for result in function(*shards))

        if self.mesh.explicit_axes:
            typed = [jax.NamedSharding(self.mesh, spec) for spec in self.in_specs]
            arrays = jax.sharding.reshard(list(arrays), typed)
        out_specs = tuple(
            jax.P(self.names("outputs", number, PARTIAL_SUM) or None, *spec)
            for number, spec in enumerate(self.out_specs)
        )
        free = set(self.mesh.explicit_axes) | set(self.placed)
        specs = {"in_specs": self.in_specs, "out_specs": out_specs}
        return jax.shard_map(local, mesh=self.mesh, axis_names=free, **specs)(*arrays)


def summed(terms: Sequence[Any]) -> list[Any]:
    return [y.squeeze(0) if len(y) == 1 else y.sum(0, y.dtype) for y in terms]
