"""The calls that an op is tested on: its own samples, and others made from them."""

import re
import reprlib
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import DTYPES
from ...core.errors import DataError
from ...registry.op import Op
from .call import Call
from .compare import is_inexact, leaves
from .guard import FaultError


def usual_dtype(dtypes: Collection[np.dtype]) -> np.dtype:
    """The one of a kernel's dtypes that stands for them all."""
    usual = DTYPES["float32"], DTYPES["int64"]
    return next((dtype for dtype in (*usual, *dtypes) if dtype in dtypes), usual[0])


def generator(op: Op, dtype: np.dtype, seed: int) -> np.random.Generator:
    """Random numbers for one kernel, the same whichever others are tested with it."""
    return np.random.default_rng([seed, zlib.crc32(f"{op.name} {dtype}".encode())])


class MustRaise(NamedTuple):
    """A sample that the op must refuse with `error`, whose message the pattern `match` is in."""

    arguments: Mapping[str, Any]
    error: type[Exception] = DataError
    match: str = ""


def draw_samples(op: Op, dtype: np.dtype, rng: np.random.Generator) -> list[Call]:
    return draw_all(op, dtype, rng)[0]


def draw_all(
    op: Op, dtype: np.dtype, rng: np.random.Generator
) -> tuple[list[Call], list[MustRaise]]:
    """The op's valid samples for a dtype, and its bad ones. A plain list is cast to the dtype."""
    samples: Any = op.function("samples")
    calls, bad = [], []
    for arguments in (samples(dtype, rng) if callable(samples) else samples) or ():
        if isinstance(arguments, MustRaise):
            bad.append(arguments)
            continue
        if not isinstance(arguments, Mapping):
            raise FaultError(
                f"samples must give a dict for each call, with keys among {op.schema.signature()}; "
                f"got {reprlib.repr(arguments)}"
            )
        call = Call.bind(op, arguments)
        calls.append(call if callable(samples) else recast(call, dtype))
    return calls, bad


def recast(call: Call, dtype: np.dtype) -> Call:
    """The call with `dtype` for its dispatch argument, and for the inputs of that one's dtype."""
    op = call.op
    if op.dispatch in call.attrs:
        return Call(op, call.inputs, call.attrs | {op.dispatch: dtype})
    old = next((x.dtype for _, x in leaves({"": call.inputs.get(op.dispatch or "")})), dtype)
    cast = call.map(lambda x: x.astype(dtype) if x.dtype == old else x)
    inputs = {s.name: (cast if dtype in s.dtypes else call).inputs[s.name] for s in op.inputs}
    return Call(op, inputs, call.attrs)


def is_empty(call: Call) -> bool:
    return any(not array.size for _, array in leaves(call.inputs))


def is_valid(call: Call) -> bool:
    """Whether the meta function and the reference both accept a call that we made up."""
    try:
        call.metas()
        call.reference()
    except Exception:
        return False
    return True


def emptied(call: Call) -> Iterator[Call]:
    """Valid calls in which every axis of some size has lost its elements."""
    for size in dict.fromkeys(n for _, array in leaves(call.inputs) for n in array.shape):

        def cut(array: np.ndarray, size: int = size) -> np.ndarray:
            return np.resize(array, [0 if n == size else n for n in array.shape])

        if is_valid(empty := call.map(cut)):
            yield empty


def repeat_first_row(array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(array[:1], array.shape) if array.ndim else array


def flattened(call: Call) -> Call | None:
    """The call with floats that can be broadcast along their first axis, if that is valid.

    Integers stay, because they may have to be distinct, or to agree with another input.
    """
    flat = call.map(lambda x: repeat_first_row(x) if is_inexact(x.dtype) else x)
    return flat if is_valid(flat) else None


def check_refusal(op: Op, sample: MustRaise, backend: str, dtype: np.dtype) -> None:
    """Run a bad call under the guard, since a kernel must stay in bounds until it is heard."""
    wanted = sample.error.__name__ + (sample.match and f" matching {sample.match!r}")
    try:
        call = Call.bind(op, sample.arguments)
        (call if callable(op.function("samples")) else recast(call, dtype)).run(backend)
    except FaultError:
        raise
    except Exception as error:
        if not (isinstance(error, sample.error) and re.search(sample.match, str(error))):
            raise FaultError(f"it must raise {wanted}, but raised {error!r}") from None
    else:
        raise FaultError(f"it must raise {wanted}, but gave a result")
