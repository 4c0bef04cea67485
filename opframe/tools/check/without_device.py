"""What can be tested of a backend's kernels with no device: their launch code, and its compiles."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.backend import BACKENDS
from ...core.errors import BackendError, CompileError
from ...core.tensor import TensorList, TensorMeta
from .call import map_arrays
from .growth import LENGTHS, Axis, axes_of
from .guard import FaultError
from .outcome import Outcome
from .samples import draw_samples, generator

# Shapes cost nothing here, so they go as far as a GPU's memory does.
MAX_ELEMENTS = 1 << 32


def outlined(axis: Axis, length: int) -> Sequence[Any] | None:
    """The inputs' metas with the axis at this length, if the meta function accepts them."""
    call = axis.call
    found = map_arrays(lambda x: TensorMeta(axis.shape(x, length), x.dtype), call.inputs)
    metas = [TensorList(meta) if isinstance(meta, list) else meta for meta in found.values()]
    try:
        call.op.meta(*metas, *(call.attrs[name] for name in call.op.attr_names))
    except (TypeError, ValueError):
        return None
    return metas


def calls_of(outcome: Outcome, dtypes: Sequence[np.dtype]) -> Iterator[Any]:
    """Each sample's metas and attributes, as it is and grown. `outcome` notes the latest."""
    for dtype in dtypes:
        outcome.dtype, outcome.case = dtype, "drawing the samples"
        samples = draw_samples(outcome.op, dtype, generator(outcome.op, dtype, outcome.seed))
        calls = {f"sample {number}": call for number, call in enumerate(samples)}
        sizes = [(Axis(label, call, -1), -1) for label, call in calls.items()]
        sizes += [(axis, n) for axis in axes_of(calls.items()) for n in (*LENGTHS, 2**31 + 11)]
        for axis, length in sizes:
            if (
                axis.elements(length) <= MAX_ELEMENTS
                and (metas := outlined(axis, length)) is not None
            ):
                grown = f" with its {axis.size} grown to {length}" if length > 0 else ""
                outcome.case = f"{axis.label}{grown}: {axis.call}"
                yield metas, axis.call.attrs
    outcome.dtype, outcome.case = None, ""


def check_without_device(
    outcome: Outcome, backend: str, dtypes: Sequence[np.dtype], required: bool
) -> None:
    reason = "the stand-in was asked for"
    if not outcome.stand_in:
        reason = ", and ".join(BACKENDS[backend].missing())
        if required or os.environ.get(f"OPFRAME_REQUIRE_{backend.upper()}") == "1":
            raise FaultError(f"{backend.upper()} is required, but {reason}")
    outcome.stand_in = True
    try:
        count = BACKENDS[backend].compile_only(outcome.op, calls_of(outcome, dtypes))
    except CompileError:
        raise
    except BackendError as error:
        outcome.dtype = None
        outcome.skipped.append(f"running, as {reason}; and compiling, as {error}")
    else:
        outcome.skipped.append(f"running (kernel variants compiled: {count}), as {reason}")
