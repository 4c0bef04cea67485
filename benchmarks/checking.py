"""No time is taken of a wrong result."""

import importlib.util
from collections.abc import Sequence
from functools import partial
from typing import Any

from opframe.registry import lookup

from .data import arrays_in, count_bytes, map_arrays, to_numpy, to_torch
from .workload import Workload

# Some references loop over rows in Python, and would take seconds on more than this.
MAX_REFERENCE_BYTES = 2**18


class WrongResultError(Exception):
    pass


def check(workload: Workload, inputs: Sequence[Any], result: Any) -> None:
    """Compare every element of the result with the reference, or with its torch equivalent."""
    large = count_bytes(inputs) > MAX_REFERENCE_BYTES
    if large and workload.equivalent and importlib.util.find_spec("torch"):
        import torch

        expected = workload.equivalent(torch, *map_arrays(to_torch, inputs), **workload.attrs)
        compare(map_arrays(to_torch, result), expected, workload.tolerance)
    else:
        compare(map_arrays(to_numpy, result), run_reference(workload, inputs), workload.tolerance)


def run_reference(workload: Workload, inputs: Sequence[Any]) -> Any:
    function = workload.reference or partial(reference, workload.op)
    return function(*map_arrays(to_numpy, inputs), **workload.attrs)


def reference(name: str, *arguments: Any, **keywords: Any) -> Any:
    """What an op's NumPy reference gives for a call."""
    op = lookup.find(name)
    function = op.function("reference")
    if function is None:
        raise LookupError(f"{op.name} has no reference to check the result against")
    arrays, attrs, _ = op.schema.bind(arguments, keywords)
    return function(*arrays, **attrs)


def compare(result: Any, expected: Any, tolerance: float) -> None:
    """Both hold NumPy arrays, or both torch tensors. NaN never passes."""
    pairs = zip(arrays_in(result), arrays_in(expected), strict=True)
    for index, (got, want) in enumerate(pairs):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            raise WrongResultError(
                f"output {index} is {got.dtype} {tuple(got.shape)}, "
                f"expected {want.dtype} {tuple(want.shape)}"
            )
        right = got == want
        if tolerance and "float" in str(want.dtype) and not right.all():
            right = abs(got - want) <= tolerance * float(abs(want).max())
        if not right.all():
            raise WrongResultError(f"output {index} is wrong in {int((~right).sum())} places")
