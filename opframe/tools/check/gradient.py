"""Tests an op's backward against finite differences of its reference.

The derivative along a random direction takes five runs of the reference, in float64, whatever the
size of the input. Outputs with a kink or a jump along it get no upstream gradient.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...dispatch.gradients import check_pair
from ...registry.lookup import linked
from .call import Call, map_arrays
from .compare import default_tolerance, is_inexact, leaves, widen
from .guard import FaultError

# The step, relative to the values.
STEP = 1e-6
# An output is smooth if its slopes over the four half steps differ by at most this part.
SMOOTH = 1e-4
LEAST_TOLERANCE = 10 * SMOOTH
# The same two for an output that is float32 of any inputs, whose rounding would hide that step.
COARSE_STEP, COARSE_SMOOTH = 1e-3, 5e-3
# A slope must hold at this many points a step away, where it is taken over this part of a step.
# Each point keeps the same one of three equal values in the middle once in three times.
NEIGHBOURS, SHORT = 12, 1e-2
# A gradient has been through more roundings than an output.
SLACK = 2


def arrays_of(value: Any) -> list[np.ndarray]:
    return [array for _, array in leaves({"": value})]


def noise(like: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    real, imag = rng.normal(size=(2, *like.shape))
    return np.asarray(real + 1j * imag if like.dtype.kind == "c" else real)


def direction(x: np.ndarray, keep_ties: bool, rng: np.random.Generator) -> np.ndarray:
    """A random way for `x` to move. With `keep_ties`, equal elements stay equal.

    An op such as `mode` or `max` is smooth at a tie only along directions that keep it.
    """
    x = widen(x)
    random = noise(x, rng)
    if keep_ties:
        random = random.reshape(-1)[np.unique(x, return_inverse=True)[1]].reshape(x.shape)
    return random * (np.abs(x) + (np.abs(x).sum() / max(x.size, 1) or 1))


def outputs_at(wide: Call, name: str, moves: list[np.ndarray]) -> list[np.ndarray]:
    ways = iter(moves)
    moved = map_arrays(lambda x: np.asarray(x + next(ways)), {name: wide.inputs[name]})
    results = Call(wide.op, wide.inputs | moved, wide.attrs).reference()
    return [array for _, array in leaves(results)]


def slopes(
    call: Call, name: str, along: list[np.ndarray], coarse: bool = False
) -> list[np.ndarray]:
    """Each output's derivative as an input moves: NaN where it has none that can be trusted."""
    reach, roughness = (COARSE_STEP, COARSE_SMOOTH) if coarse else (STEP, SMOOTH)
    wide, steps = call.map(widen), np.linspace(-reach, reach, 5)
    runs = [outputs_at(wide, name, [step * way for way in along]) for step in steps]
    if not coarse and any(y.dtype == np.float32 for y in runs[0]):
        return slopes(call, name, along, coarse=True)
    found = []
    for values in zip(*runs, strict=True):
        middle = values[2]
        if (
            not is_inexact(middle.dtype)
            or middle.itemsize < 4
            or len({v.shape for v in values}) > 1
        ):
            found.append(np.full(middle.shape, np.nan))
            continue
        with np.errstate(all="ignore"):
            parts = np.diff(widen(np.array(values)), axis=0) / (reach / 2)
            slope = parts.mean(axis=0)
            smooth = (np.abs(parts - slope) <= roughness * np.abs(slope)).all(axis=0)
        found.append(np.where(smooth, slope, np.nan))
    return found


def steady(
    call: Call,
    name: str,
    along: list[np.ndarray],
    derivatives: list[np.ndarray],
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The `derivatives` that are the same at neighbouring points, and NaN for the others.

    The median of three equal values is smooth along every line, and yet has no gradient.
    """
    wide, kept = call.map(widen), [slope.copy() for slope in derivatives]
    for _ in range(NEIGHBOURS):
        aside = [STEP * direction(x, False, rng) for x in arrays_of(call.inputs[name])]
        onward = [move + SHORT * STEP * way for move, way in zip(aside, along, strict=True)]
        ends = (outputs_at(wide, name, moves) for moves in (aside, onward))
        for slope, a, b in zip(kept, *ends, strict=True):
            if a.shape == b.shape == slope.shape and is_inexact(a.dtype):
                with np.errstate(all="ignore"):
                    slope[np.abs((b - a) / (SHORT * STEP) - slope) > SMOOTH * np.abs(slope)] = (
                        np.nan
                    )
    return kept


def backward_call(call: Call, outputs: Mapping[str, Any], upstream: list[np.ndarray]) -> Call:
    backward = linked(call.op, call.op.entry.backward or "")
    check_pair(call.op, backward)
    stream = iter(upstream)
    grads = {f"{name}_grad": g for name, g in map_arrays(lambda _: next(stream), outputs).items()}
    offered = {**call.attrs, **outputs, **call.inputs, **grads}
    return Call.bind(backward, {n: offered[n] for n in backward.schema.names if n in offered})


def products(left: list[np.ndarray], right: list[np.ndarray]) -> np.ndarray:
    """The terms of the inner product of two lists of arrays."""
    terms = [(np.conj(widen(a)) * b).real.reshape(-1) for a, b in zip(left, right, strict=True)]
    return np.concatenate([np.zeros(0), *terms])


def check_direction(
    call: Call, backend: str, name: str, keep_ties: bool, rng: np.random.Generator
) -> bool:
    """Test one input's gradient along one direction. Returns whether anything could be told."""
    along = [direction(x, keep_ties, rng) for x in arrays_of(call.inputs[name])]
    compare = partial(compare_slopes, call, backend, name, along, rng)
    derivatives = slopes(call, name, along)
    try:
        return compare(derivatives)
    except FaultError:
        if keep_ties:
            raise
    return compare(steady(call, name, along, derivatives, rng))  # This is five times the work.


def compare_slopes(
    call: Call,
    backend: str,
    name: str,
    along: list[np.ndarray],
    rng: np.random.Generator,
    derivatives: list[np.ndarray],
) -> bool:
    inputs, outputs = arrays_of(call.inputs[name]), call.reference()
    results = [array for _, array in leaves(outputs)]
    if [y.shape for y in results] != [slope.shape for slope in derivatives]:
        return False
    upstream = [
        np.where(np.isnan(slope), 0, noise(y, rng)).astype(y.dtype)
        for y, slope in zip(results, derivatives, strict=True)
    ]
    backward = backward_call(call, outputs, upstream)
    grads = arrays_of(backward.run(backend)[f"{name}_grad"])
    shapes, wanted = [g.shape for g in grads], [x.shape for x in inputs]
    if shapes != wanted:
        raise FaultError(f"{backward.op.name} gives shapes {shapes} for {name}, which has {wanted}")

    expected = products(upstream, [np.nan_to_num(slope) for slope in derivatives])
    actual = products(grads, along)
    if not np.isfinite(actual).all() and any(np.isnan(slope).any() for slope in derivatives):
        return False  # No upstream gradient times an infinite slope.
    dtypes = [array.dtype for array in (*grads, *results) if is_inexact(array.dtype)]
    tolerance = max([LEAST_TOLERANCE, *(SLACK * default_tolerance(dtype) for dtype in dtypes)])
    # Rounding errors have random signs, so they add up as the terms' root sum of squares does.
    scale = max(np.linalg.norm(expected), np.linalg.norm(actual))
    if not (np.isfinite(scale) and abs(actual.sum() - expected.sum()) <= tolerance * scale):
        raise FaultError(
            f"by {backward.op.name}, the derivative along a random direction of {name} is "
            f"{actual.sum():.6g}, but finite differences give {expected.sum():.6g}"
        )
    return any(np.isfinite(slope).any() for slope in derivatives)


def differentiable_inputs(call: Call) -> list[str]:
    """The inputs of this call that hold floats, and that the backward op has an output for.

    A float8 has no arithmetic, and so no gradient.
    """
    if call.op.entry.backward is None:
        return []
    offered = linked(call.op, call.op.entry.backward).output_names
    return [
        name
        for name, value in call.inputs.items()
        if f"{name}_grad" in offered
        and any(is_inexact(x.dtype) and x.itemsize > 1 for x in arrays_of(value))
    ]


def check_gradient(call: Call, backend: str, rng: np.random.Generator) -> dict[str, bool]:
    """Test each input's gradient. Returns, by input, whether this call could tell anything."""
    finite = all(np.isfinite(widen(array)).all() for _, array in leaves(call.inputs))
    return {
        name: finite and any([check_direction(call, backend, name, t, rng) for t in (False, True)])
        for name in differentiable_inputs(call)
    }
