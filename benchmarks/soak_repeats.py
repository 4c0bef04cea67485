"""A call made again as a training loop makes it: unguarded, on other values at other addresses.

One such call is recorded, and the later ones meet that record: the first under
OPFRAME_REPLAY=always, and by default one of those that `Loop.warm_up` makes.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import opframe
from opframe.tools.check.call import Call, map_arrays
from opframe.tools.check.compare import leaves
from opframe.tools.check.guard import FaultError
from opframe.tools.check.layouts import Arena

from .data import to_torch
from .timing import WARM_UP_CALLS

Rng = np.random.Generator


def refreshed(call: Call, rng: Rng) -> Iterator[Call]:
    """The call on its own values drawn anew, and then, in case that is refused, on them shuffled.

    Drawing keeps an array's range, and shuffling its sum and its distinct values too. An array of
    integers that was sorted stays so.
    """
    for with_replacement in (True, False):

        def draw(array: np.ndarray, with_replacement: bool = with_replacement) -> np.ndarray:
            flat = array.reshape(-1)
            drawn = flat[rng.choice(flat.size, flat.size, with_replacement)]
            ascending = flat.dtype.kind in "iu" and (flat[:-1] <= flat[1:]).all()
            return (np.sort(drawn) if ascending else drawn).reshape(array.shape)

        yield call.map(draw)


class Loop:
    """Makes calls on one kind of array. It keeps all their memory, so no address comes twice."""

    def __init__(self, backend: str, kind: str, deferred: bool, poison: int) -> None:
        self.backend, self.kind, self.deferred, self.poison = backend, kind, deferred, poison
        self.kept: list[Any] = []

    def place(self, array: np.ndarray) -> Any:
        if self.kind == "torch":
            return to_torch(array.copy()).to(self.backend)
        tensor = opframe.to_tensor(array.copy(), place=self.backend)
        return tensor if self.kind == "Tensor" or tensor.data.dtype != array.dtype else tensor.data

    def execute(self, call: Call, arrays: list[Any], targets: dict[str, int]) -> dict[str, Any]:
        scope: Any = opframe.deferred_checks if self.deferred else contextlib.nullcontext
        with scope():
            results = call.execute(self.backend, arrays, targets)
        opframe.synchronize()
        self.kept.append((arrays, results))
        return map_arrays(lambda result: opframe.to_tensor(result).numpy(), results)

    def warm_up(self, call: Call) -> None:
        """Make the call often enough for it to be replayed."""
        arrays = [self.place(array) for _, array in leaves(call.inputs)]
        for _ in range(WARM_UP_CALLS):
            call.execute(self.backend, arrays, {})
        self.kept.append(arrays)

    def plain(self, call: Call) -> dict[str, Any]:
        """The results on contiguous arrays, with no `out=`."""
        return self.execute(call, [self.place(array) for _, array in leaves(call.inputs)], {})

    def laid_out(
        self, call: Call, layouts: Sequence[str], out: Mapping[str, np.ndarray]
    ) -> dict[str, Any]:
        """The results with the inputs in these layouts, and an `out=` like each array of `out`."""
        inputs = [array for _, array in leaves(call.inputs)]
        chosen = [layouts[n % len(layouts)] for n in range(len(inputs))] + ["contiguous"] * len(out)
        blanks = [np.zeros_like(like) for like in out.values()]
        arena = Arena(inputs + blanks, chosen, self.backend, self.poison)
        targets = {name: number for number, name in enumerate(out, len(inputs))}
        results = self.execute(call, arena.arrays, targets)
        if arena.damaged(list(targets.values())) is not None:
            raise FaultError("the call changed an input, or wrote outside out=")
        return results
