"""The steps of a call that need no memory: checks, meta and kernel lookup.

They depend only on the inputs' shapes and dtypes and on the attributes, which a loop repeats.
"""

import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.backend import BACKENDS
from ..core.dtypes import STANDARD, as_dtype
from ..core.errors import BackendError, RegistryError
from ..core.library import ArrayLibrary, default_library
from ..core.place import Place
from ..core.tensor import Tensor, TensorList, TensorMeta, UniformList
from ..registry.arguments import Attributes
from ..registry.op import Kernel, Op
from .inputs import check_inputs, distinct, each_tensor

REMEMBERED_PLANS = 1024


class Plan:
    """How to run one kind of call. It holds no array.

    `library` lends its allocator and stream, and the results become `caller`'s arrays. Each of
    `metas` is an output's (shape, dtype), a list of those, or None.
    """

    __slots__ = (
        *("backend", "caller", "library", "metas", "name", "place"),
        *("attrs", "calls", "kernel", "mixed", "replay", "reviewed"),
        "in_place",
    )
    attrs: Attributes
    kernel: Kernel
    # Whether the inputs may be in use on several streams.
    mixed: bool
    # See `replay.py`.
    calls: int
    reviewed: bool
    replay: Callable[..., Any] | None
    in_place: Any  # See `in_place.py`.

    def __init__(
        self, name: str, library: ArrayLibrary, caller: ArrayLibrary, place: Place, metas: list[Any]
    ) -> None:
        self.name = name
        self.library = library
        self.caller = caller
        self.place = place
        self.backend = BACKENDS[place.backend]
        self.metas = metas


def make_plan(op: Op, inputs: list[Any], key: Any) -> Plan:
    """Plan a call, and put the plan in `op.plans` under `key`.

    Sizes that never repeat bring every call here, so what does not depend on them is kept apart.
    """
    outline, attrs, place, caller = key
    plans, kinds = op.plans, outline[1::2]
    library, place, mixed, kernel = op.routes.get(kinds) or find_route(op, inputs, kinds, place)
    metas = infer(op, inputs, attrs.in_order)
    plan = Plan(op.name, library, caller, place, list(map(shape_and_dtype, metas)))
    kernel = kernel or op.find_kernel(place.backend, dispatch_dtype(op, inputs, attrs, metas))
    plan.kernel, plan.attrs, plan.mixed = kernel, attrs, mixed
    plan.calls, plan.replay, plan.reviewed, plan.in_place = 0, None, False, None
    if attrs.shared:
        if len(plans) >= REMEMBERED_PLANS:
            plans.clear()
        plans[key] = plan
        op.shortcuts.clear()  # While shapes keep changing, trying them only costs time.
    return plan


def find_route(
    op: Op, inputs: list[Any], kinds: Any, place: Place
) -> tuple[ArrayLibrary, Place, bool, Kernel | None]:
    """A call's library and place, whether it is mixed, and its kernel if the inputs decide that.

    `place` serves a call that has no array.
    """
    routes, tensors = op.routes, [tensor for _, _, tensor in each_tensor(op, inputs)]
    if not tensors:
        return default_library(place), place, False, None
    check_inputs(op, inputs)
    place = tensors[0].place
    library = tensors[0].library.among([tensor.library for tensor in tensors])
    mixed = library.arrays_have_streams or any(tensor.library is not library for tensor in tensors)
    keys = () if op.dispatch_index is None else distinct(inputs[op.dispatch_index])
    kernel = op.kernels_of(place.backend).get(keys[0].dtype) if keys else None
    if len(routes) >= REMEMBERED_PLANS:
        routes.clear()
    return routes.setdefault(kinds, (library, place, mixed, kernel))


def infer(op: Op, inputs: list[Any], attributes: Sequence[Any]) -> Sequence[Any]:
    """What the meta function says of each output. It gets no values, and nothing that is shared."""
    found = op.meta(*map(described, inputs), *attributes)
    metas = split(op, found, "meta function")
    for meta in metas:
        if type(meta) is not TensorMeta:
            check_metas(op, metas)
            break
    return metas


def split(op: Op, values: Any, source: str) -> Sequence[Any]:
    """One value per output, from what the meta function or the kernel returned."""
    if op.single_output:
        return (values,)
    if not isinstance(values, (tuple, list)) or len(values) != len(op.output_names):
        outputs = ", ".join(op.output_names)
        raise BackendError(f"{op.name}: the {source} must return ({outputs}), got {values!r}")
    return values


def described(value: Any) -> Any:
    if isinstance(value, Tensor):
        return TensorMeta(value.shape, value.dtype)
    if value is None:
        return None
    parts = [value[0]] * len(value) if type(value) is UniformList else value
    return TensorList([TensorMeta(part.shape, part.dtype) for part in parts])


def check_metas(op: Op, metas: Sequence[Any]) -> None:
    """Raise unless the meta function described each output."""
    for (name, spec), meta in zip(op.entry.outputs.items(), metas, strict=True):
        if meta is None and spec.optional:
            continue
        listed = spec.list and isinstance(meta, Sequence)
        parts = [part for part in meta if part is not None] if listed else [meta]
        if not all(hasattr(part, "shape") and hasattr(part, "dtype") for part in parts):
            kind = "a list of TensorMeta" if spec.list else "a TensorMeta(shape, dtype) or an input"
            raise RegistryError(
                f"{op.name}: the meta function must give {kind} for {name}, "
                f"got {reprlib.repr(meta)}"
            )


def shape_and_dtype(meta: Any) -> Any:
    if meta is None:
        return None
    if type(meta) is not TensorMeta and isinstance(meta, Sequence):
        return list(map(shape_and_dtype, meta))
    try:
        return sizes(meta.shape), STANDARD.get(meta.dtype) or as_dtype(meta.dtype)
    except TypeError as error:
        raise TypeError(f"the meta function gave {meta!r}: {error}") from None


def sizes(shape: Any) -> tuple[Any, ...]:
    """A shape in plain ints, which cannot overflow as NumPy's can, and None."""
    for size in shape:
        if type(size) is not int or size < 0:
            shape = [size if size is None else operator.index(size) for size in shape]
            if any(size and size < 0 for size in shape):
                raise ValueError(f"cannot allocate the shape {tuple(shape)}: a size is negative")
            break
    return tuple(shape)


def dispatch_dtype(
    op: Op, inputs: list[Any], attrs: dict[str, Any], metas: Sequence[Any]
) -> np.dtype:
    """The dtype that keys the kernel. Where `dispatch` names nothing given, the first output's."""
    index = op.dispatch_index
    if index is None:
        dtype = attrs.get(op.dispatch or "")
        if dtype is not None:
            return dtype
    elif isinstance(value := inputs[index], Tensor):
        return value.dtype
    elif value:
        return value[0].dtype
    for meta in metas:
        for part in meta if isinstance(meta, (list, tuple, TensorList)) else (meta,):
            if part is not None:
                return part.dtype
    raise ValueError(f"{op.dispatch} must hold at least one array")
