"""A call's inputs: from the caller's arrays to the tensors that its kernel expects."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.dtypes import DTYPES, names
from ..core.library import LIBRARY_OF, ArrayLibrary, wrap
from ..core.place import CPU, Place
from ..core.tensor import ShapeOnlyTensor, Tensor, TensorList, UniformList
from ..registry.op import InputSpec, Op

# TensorList is an abstract class's child, and slow to test for, so it comes last.
LISTS = (list, tuple, TensorList)
# Up to this length, wrapping each array is quicker than proving them alike.
MAX_SHORT_LIST = 3
SHAPE, KIND = attrgetter("shape"), attrgetter("library", "place", "dtype")


def wrap_inputs(
    op: Op, arrays: Sequence[Any]
) -> tuple[list[Any], tuple[Any, ...], ArrayLibrary, bool]:
    """View each input as a `Tensor`, a `TensorList` or None.

    Also returns their outline, the library of the first array, and whether the inputs are plain:
    contiguous, and in no need of a gradient. The outline has two items for each input: its shape,
    and its kind, which is its library, place and dtype.
    """
    inputs: list[Any] = []
    outline: tuple[Any, ...] = ()
    first, plain = None, True
    try:
        for spec in op.inputs:
            array = arrays[spec.index]
            if array is None:
                if not spec.optional:
                    raise TypeError("is required")
                inputs.append(None)
                outline += (None, None)
            elif spec.is_list:
                array = array if isinstance(array, LISTS) else [array]
                tensors, items, all_plain = wrap_list(array)
                inputs.append(tensors)
                outline += items
                plain = plain and all_plain
                if first is None and array:
                    first = LIBRARY_OF[type(array[0])]
            else:
                library = LIBRARY_OF[type(array)]
                tensor = library.wrap(array)
                if first is None:
                    first = tensor.library if type(tensor) is ShapeOnlyTensor else library
                if not tensor.size and isinstance(array, (list, tuple, range)):
                    tensor = typed_empty(op, spec, tensor)
                inputs.append(tensor)
                outline += (tensor.shape, (tensor.library, tensor.place, tensor.dtype))
                if tensor.byte_strides is not None or tensor.tracked:
                    plain = False
    except (TypeError, ValueError) as error:
        raise about(culprit(spec, arrays[spec.index]), error) from None
    return inputs, outline, first or LIBRARY_OF[Tensor], plain


def about(name: str, error: Exception) -> Exception:
    """A library's refusal of an array, with the argument's name in front."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{name} {error}")


def culprit(spec: InputSpec, value: Any) -> str:
    """What to call an input that could not be wrapped: in a list input, the item at fault."""
    for index, array in enumerate(value if spec.is_list and isinstance(value, LISTS) else ()):
        try:
            wrap(array)
        except (TypeError, ValueError):
            return f"{spec.name}[{index}]"
    return spec.name


def wrap_list(arrays: Any) -> tuple[TensorList, tuple[Any, ...], bool]:
    """A list input, its two items of the outline, and whether it is plain."""
    if len(arrays) > MAX_SHORT_LIST:
        uniform = LIBRARY_OF[type(arrays[0])].wrap_uniform(arrays)
        if uniform is not None:
            one = uniform[0]
            return uniform, ((len(arrays), one.shape), KIND(one)), True
    tensors, plain = [], True
    for array in arrays:
        tensor = LIBRARY_OF[type(array)].wrap(array)
        tensors.append(tensor)
        if tensor.byte_strides is not None or tensor.tracked:
            plain = False
    return TensorList(tensors), (tuple(map(SHAPE, tensors)), tuple(map(KIND, tensors))), plain


def typed_empty(op: Op, spec: InputSpec, tensor: Tensor) -> Tensor:
    """`[]` has no numbers to take a dtype from, so it gets one that the input allows."""
    declared = op.entry.inputs[spec.name].dtypes or (tensor.dtype,)
    dtype = next((d for d in (tensor.dtype, DTYPES["int64"]) if d in declared), declared[0])
    return wrap(np.empty(tensor.shape, dtype))


def distinct(value: Any) -> Sequence[Tensor]:
    """An input's tensors, but for those that are known to be like the first."""
    if value is None or isinstance(value, Tensor):
        return () if value is None else (value,)
    return (value[0],) if type(value) is UniformList else value


def each_tensor(
    op: Op, inputs: list[Any], every: bool = False
) -> Iterator[tuple[InputSpec, str, Tensor]]:
    """The `distinct` tensors among the inputs, or `every` one, with its name in a message."""
    for spec, value in zip(op.inputs, inputs, strict=True):
        if spec.is_list and value is not None:
            tensors = value if every else distinct(value)
            yield from ((spec, f"{spec.name}[{i}]", tensor) for i, tensor in enumerate(tensors))
        elif value is not None:
            yield spec, spec.name, value


def tracking_library(inputs: list[Any]) -> ArrayLibrary | None:
    """The library whose autograd must see the call, if any."""
    for value in inputs:
        for tensor in distinct(value):
            if tensor.tracked:
                return tensor.library
    return None


def check_inputs(op: Op, inputs: list[Any]) -> None:
    """Check places and dtypes."""
    tensors = list(each_tensor(op, inputs))
    _, first_name, first = tensors[0]
    for spec, name, tensor in tensors:
        check_place(name, tensor, first_name, first.place)
        if tensor.dtype in spec.dtypes:
            continue
        if not tensor.dtype.isnative:
            native = tensor.dtype.newbyteorder("=")
            raise TypeError(f"{name} has the other byte order; pass its .astype('{native}')")
        if name == op.dispatch:
            op.find_kernel(first.place.backend, tensor.dtype)  # Its error lists the kernels.
        allowed = op.entry.inputs[spec.name].dtypes or DTYPES.values()
        raise TypeError(f"{name} must have one of the dtypes {names(allowed)}; got {tensor.dtype}")


def check_place(name: str, tensor: Tensor, first_name: str, place: Place) -> None:
    if tensor.place is not place:
        advice = " (a list of numbers is on the cpu)" if CPU in (place, tensor.place) else ""
        raise ValueError(
            f"{name} is on {tensor.place} but {first_name} is on {place}{advice}; "
            "move them to one place, for example with opframe.to_tensor(array, place=...)"
        )


def other_streams(op: Op, plan: Any, inputs: list[Any], outs: list[Tensor]) -> set[int | None]:
    """The streams on which a call's arrays are used; None if an `out=` array's is not known."""
    mixed = plan.mixed
    for tensor in outs:
        mixed = mixed or tensor.library is not plan.library or tensor.library.arrays_have_streams
    if not mixed or plan.backend.on_host:
        return set()
    tensors = [tensor for _, _, tensor in each_tensor(op, inputs)] + outs
    streams: set[int | None] = {lib.stream(plan.place) for lib in {t.library for t in tensors}}
    streams |= {t.library.stream_of(t) for t in tensors if t.library.arrays_have_streams} - {None}
    return streams | {tensor.library.stream_of(tensor) for tensor in outs}


def readable_inputs(ctx: Any, op: Op, inputs: list[Any]) -> list[Any]:
    """The inputs, with copies of those that the kernel cannot read as they lie."""

    def readable(tensor: Tensor) -> Tensor:
        if tensor.byte_strides is None or (ctx.plan.kernel.strided and aligned(tensor)):
            return tensor
        return ctx.contiguous(tensor)

    prepared = []
    for spec, value in zip(op.entry.inputs.values(), inputs, strict=True):
        if value is not None and not spec.no_need_buffer:
            value = TensorList([readable(t) for t in value]) if spec.list else readable(value)
        prepared.append(value)
    return prepared


def aligned(tensor: Tensor) -> bool:
    """Whether a strided tensor can be indexed in whole elements."""
    whole_steps = not any(stride % tensor.dtype.itemsize for stride in tensor.byte_strides or ())
    return whole_steps and not tensor.ptr % tensor.dtype.alignment
