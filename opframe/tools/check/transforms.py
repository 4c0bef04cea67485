"""Tries an op under `jit`, `grad` and `vmap`, in JAX and in torch, and on shards.

The kernel has passed by then, so plain calls give the right answers. What can still be wrong is
the declaration: `batch`, `additive` and `tangent`.
"""

import contextlib
import importlib
import importlib.util
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.convert import to_tensor
from ...core.errors import DataError
from ...dispatch import executor
from ...dispatch.namespace import each, has_unknown_size, leaves, outline, outputs_of, with_leaves
from ...dispatch.sharding import PARTIAL_SUM, WHOLE, cut_along
from ...dispatch.tangents import has_tangent
from ...registry.lookup import linked
from .call import Call
from .compare import compare, default_tolerance, is_inexact
from .gradient import LEAST_TOLERANCE, backward_call, differentiable_inputs, noise, products
from .guard import POISONS, FaultError
from .outcome import Outcome
from .samples import is_empty, is_valid

# Each costs JAX several compiles. For an op that declares nothing, one sample will do.
MAX_SAMPLES = 2


class Torch:
    name = "torch"

    def __init__(self, backend: str) -> None:
        self.torch, self.backend = importlib.import_module("torch"), backend
        self.usable = backend == "cpu" or self.torch.cuda.is_available()
        self.func = self.torch.func

    def array(self, values: np.ndarray) -> Any:
        return self.torch.from_dlpack(to_tensor(values.copy())).to(self.backend)

    def run(self, function: Callable[..., Any], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [to_tensor(y.detach()).numpy() for y in function(*map(self.array, arrays))]


class Jax:
    name = "JAX"

    def __init__(self, backend: str) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or it takes the GPU.
        self.func, self.usable = importlib.import_module("jax"), False
        with contextlib.suppress(RuntimeError):
            self.device, self.usable = self.func.devices(backend)[0], True

    def run(self, function: Callable[..., Any], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        with self.func.enable_x64(True):
            placed = self.func.device_put(list(map(np.array, arrays)), self.device)
            return list(map(np.asarray, self.func.jit(function)(*placed)))


class Trial:
    """One sample, as a function of its flat arrays."""

    def __init__(
        self, call: Call, backend: str, tolerance: float | None, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.call, self.op, self.backend, self.tolerance = call, call.op, backend, tolerance
        self.inputs, self.attrs = (
            list(call.inputs.values()),
            call.op.schema.share([call.attrs[name] for name in call.op.attr_names]),
        )
        self.arrays, self.metas = leaves(self.inputs), list(call.metas())
        self.names = [name for name, value in call.inputs.items() for _ in leaves(value)]

    def function(self, *arrays: Any) -> list[Any]:
        result = executor.execute(self.op, with_leaves(self.inputs, arrays), self.attrs)
        return leaves(outputs_of(self.op, result))

    def plain(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        tensors = [to_tensor(array, place=self.backend) for array in arrays]
        return [result.numpy() for result in self.function(*tensors)]

    def named(self, flat: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.op.output_names, with_leaves(self.metas, flat), strict=True))

    def expect(self, found: Any, wanted: Any, source: str, exact: bool = True) -> None:
        tolerance = self.tolerance if exact else self.tolerance or None
        compare(self.named(found), self.named(wanted), tolerance, POISONS[0], source)

    def jit(self, library: Any) -> None:
        self.expect(library.run(self.function, self.arrays), self.plain(self.arrays), "a call")

    def second_example(self, batched: list[bool]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Other valid inputs whose results have the same shapes, and those results."""
        shapes = [y.shape for y in self.plain(self.arrays)]
        changes: list[Callable[..., Any]] = [
            np.flip,
            lambda x: np.flip(x) if is_inexact(x.dtype) else x,
        ]
        for change in changes:
            pairs = zip(self.arrays, batched, strict=True)
            arrays = [np.array(change(x)) if own else x for x, own in pairs]
            inputs = dict(zip(self.call.inputs, with_leaves(self.inputs, arrays), strict=True))
            with contextlib.suppress(DataError):
                valid = is_valid(Call(self.op, inputs, self.call.attrs))
                if valid and [y.shape for y in self.plain(arrays)] == shapes:
                    return arrays, self.plain(arrays)
        return self.arrays, self.plain(self.arrays)

    def vmap(self, library: Any) -> None:
        """With the inputs that are `shared` left out of the batch, and then with all in it."""
        shared = self.op.entry.batch.shared if self.op.entry.batch else []
        own = tuple(name not in shared for name in self.names)
        for batched in filter(any, dict.fromkeys([own, (True,) * len(own)])):
            others, results = self.second_example(list(batched))
            parts = zip(self.arrays, others, batched, strict=True)
            stacked = [np.stack([x, y, y]) if both else x for x, y, both in parts]
            mapped = library.func.vmap(self.function, tuple(0 if one else None for one in batched))
            pairs = zip(self.plain(self.arrays), results, strict=True)
            wanted = [np.stack([x, y, y]) for x, y in pairs]
            self.expect(library.run(mapped, stacked), wanted, "a loop", exact=False)

    def grad(self, library: Any) -> None:
        """The library's gradient is the backward op's, and any tangent is its transpose."""
        names, outputs = differentiable_inputs(self.call), self.plain(self.arrays)
        moving = [i for i, name in enumerate(self.names) if name in names]
        floats = [i for i, y in enumerate(outputs) if is_inexact(y.dtype)]
        upstream = [noise(y, self.rng).astype(y.dtype) for y in outputs]
        backward = backward_call(self.call, self.named(outputs), upstream)
        by_name = backward.run(self.backend)
        wanted = {f"{name}_grad": by_name[f"{name}_grad"] for name in names}
        count = len(self.arrays)

        def derivative(forwards: bool, *arrays: Any) -> Any:
            def of_moving(*values: Any) -> tuple[Any, ...]:
                now = dict(zip(moving, values, strict=True))
                results = self.function(*(now.get(i, arrays[i]) for i in range(count)))
                return tuple(results[i] for i in floats)

            primals = tuple(arrays[i] for i in moving)
            if forwards:
                return library.func.jvp(of_moving, primals, arrays[count:])[1]
            return library.func.vjp(of_moving, *primals)[1](arrays[count:])

        given = [upstream[i] for i in floats]
        grads = library.run(lambda *x: derivative(False, *x), self.arrays + given)
        found = dict(zip(wanted, with_leaves(list(wanted.values()), grads), strict=True))
        compare(found, wanted, self.tolerance, POISONS[0], backward.op.name)
        if not has_tangent(linked(self.op, backward.op.name)):
            return
        along = [noise(self.arrays[i], self.rng).astype(self.arrays[i].dtype) for i in moving]
        tangents = library.run(lambda *x: derivative(True, *x), self.arrays + along)
        pushed, pulled = products(tangents, given), products(grads, along)
        tolerance = max(LEAST_TOLERANCE, *(default_tolerance(x.dtype) for x in along + given))
        if abs(pushed.sum() - pulled.sum()) > 2 * tolerance * np.linalg.norm(pulled):
            raise FaultError(
                f"by the tangent of {backward.op.name}, the derivative along a random direction is "
                f"{pushed.sum():.6g}, but by {backward.op.name} itself it is {pulled.sum():.6g}"
            )

    def shards(self) -> None:
        """Along each axis on which devices would share the work, two shards give the whole."""
        outlines = each(lambda x: outline(x.shape, x.dtype), self.inputs)
        for axis in range(max(x.ndim for x in self.arrays)):
            cut = cut_along(self.op, outlines, self.call.attrs, axis)
            if cut is None:
                continue
            pairs = zip(self.arrays, leaves(cut.inputs), strict=True)
            halves = [[x, x] if at == WHOLE else np.array_split(x, 2, at) for x, at in pairs]
            results = zip(
                *map(self.plain, zip(*halves, strict=True)), leaves(cut.outputs), strict=True
            )
            with np.errstate(all="ignore"):
                found = [
                    a + b if at == PARTIAL_SUM else np.concatenate([a, b], at)
                    for a, b, at in results
                ]
            source = f"the whole, not cut along axis {axis},"
            self.expect(found, self.plain(self.arrays), source, exact=False)


def libraries_for(backend: str) -> list[Any]:
    installed = [kind for kind in (Jax, Torch) if importlib.util.find_spec(kind.name.lower())]
    return [library for library in (kind(backend) for kind in installed) if library.usable]


def check_transforms(
    outcome: Outcome, backend: str, calls: dict[str, Call], rng: np.random.Generator
) -> None:
    """Try a few of the calls, and first those with sizes that JAX can know."""
    labels = [label for label in rng.permutation(list(calls)) if not is_empty(calls[label])]
    labels.sort(key=lambda label: has_unknown_size(calls[label].metas()))
    tried = set()
    op = outcome.op
    declares = op.entry.batch or op.entry.backward or op.rule("batch") or op.entry.additive
    for label in labels[: MAX_SAMPLES if declares else 1]:
        call = calls[label]
        trial = Trial(call, backend, outcome.tolerance, rng)
        if not trial.arrays:
            continue
        outcome.case = f"{label}, in shards: {call}"
        trial.shards()
        real = all(x.dtype.kind != "c" for x in leaves([trial.arrays, trial.metas]))
        tests = [trial.vmap, *[trial.grad] * bool(real and differentiable_inputs(call))]
        for library in libraries_for(backend):
            jitted = [] if has_unknown_size(trial.metas) else [trial.jit, *tests]
            for test in jitted if type(library) is Jax else tests:
                how = f"{library.name}'s {test.__name__}"
                outcome.case = f"{label}, under {how}: {call}"
                test(library)
                tried.add(how)
    outcome.transforms = sorted(tried)
