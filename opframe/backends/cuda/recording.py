"""Writes down what a kernel function allocates and launches, by running it on made-up addresses.

It is run twice, with every array somewhere else, so an argument that moves along with an array is
an address in that array, and one that stays is a constant. Nothing reaches the GPU.
"""

import ctypes
import struct
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.library import ArrayLibrary
from ...core.place import Place
from ...core.tensor import Tensor, TensorList
from ...dispatch.outputs import deliver_all
from ...dispatch.plan import Plan
from ...registry.op import Op
from . import launcher
from .context import CUDAContext, xyz
from .device import DEVICES
from .kernel import Function

# A recording holds for arrays that start at multiples of this, as each allocator's do.
ALIGNMENT = 16
# Made-up arrays are this many bits apart, which is more than any memory.
SPACING_BITS = 44
# Arrays, allocations and verdicts. With more, the launches hide the host's time anyway.
MAX_BASES = 1024
WORD = struct.Struct("Q")


class NotReplayable(Exception):
    """The function did something that depends on more than addresses."""


class Address(NamedTuple):
    """`offset` bytes into an input, an allocation or a verdict. They are numbered in that order."""

    base: int
    offset: int


class Allocate(NamedTuple):
    base: int
    shape: tuple[int, ...]
    dtype: np.dtype


class Free(NamedTuple):
    base: int


class Zero(NamedTuple):
    address: Any
    nbytes: int


class TakeVerdict(NamedTuple):
    base: int
    message: str
    wait: bool
    early: bool


class Launch(NamedTuple):
    function: Function
    # The grid, the block and the shared memory.
    geometry: tuple[int, ...]
    # A value for each scalar or pointer, and for each struct a `Words`.
    arguments: tuple[Any, ...]


class Words(NamedTuple):
    """A struct's whole words, any of which may be an address, and the bytes after them."""

    words: tuple[Any, ...]
    rest: bytes


class Recording(NamedTuple):
    input_count: int
    steps: tuple[Any, ...]
    # What the call returns, with an `Address` for each array.
    results: Any


class Buffer:
    """The owner of memory that does not exist."""


class MadeUpArrays(ArrayLibrary):
    """Lays arrays out upwards and barely aligned or, if `downwards`, downwards and well aligned."""

    def __init__(self, downwards: bool) -> None:
        self.downwards = downwards
        self.count = 0
        self.steps: list[Any] = []

    def next_address(self) -> int:
        if self.count == MAX_BASES:
            raise NotReplayable
        self.count += 1
        if self.downwards:
            return (3 * MAX_BASES - self.count) << SPACING_BITS
        return (self.count << SPACING_BITS) + ALIGNMENT * (2 * self.count - 1)

    def stand_in(self, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, Tensor):
            return Tensor(self, value.place, value.shape, value.dtype, None, self.next_address())
        return TensorList([self.stand_in(tensor) for tensor in value])

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        owner = Buffer()
        weakref.finalize(owner, self.steps.append, Free(self.count))
        self.steps.append(Allocate(self.count, shape, dtype))
        return Tensor(self, place, shape, dtype, owner, self.next_address())

    def unwrap(self, tensor: Tensor) -> Tensor:
        return tensor

    def view(self, tensor: Tensor) -> Any:
        raise NotReplayable


class RecordingContext(CUDAContext):
    """A context that notes steps. Whatever waits for the GPU or uses the stream is refused."""

    __slots__ = ("arrays", "buffer")

    def __init__(self, plan: Plan, arrays: MadeUpArrays) -> None:
        self.plan = Plan(plan.name, arrays, arrays, plan.place, plan.metas)
        self.targets, self.arrays, self.device = None, arrays, DEVICES[plan.place.index]
        self.buffer = ctypes.create_string_buffer(launcher.BUFFER_BYTES)

    def launch(
        self, kernel: Any, blocks: Any, threads: Any, *arguments: Any, shared: int = 0
    ) -> None:
        if not all(xyz(blocks)):
            return
        function = kernel.load(self.device)
        foreign = any(isinstance(a, Tensor) and a.library is not self.arrays for a in arguments)
        if foreign or shared + function.static_shared > self.device.shared_memory:
            raise NotReplayable
        # Packing checks the arguments, and unpacking gives them as plain values.
        function.pack(self.buffer, 1, 1, shared, 0, arguments)
        launcher.DIMENSIONS.pack_into(self.buffer, 0, *xyz(blocks), *xyz(threads))
        *geometry, _, _ = struct.unpack_from(launcher.HEADER, self.buffer)
        values = struct.unpack_from(function.packer.layout, self.buffer)[len(geometry) + 2 :]
        parts = tuple(map(in_words, values, function.packer.offsets))
        self.arrays.steps.append(Launch(function, tuple(geometry), parts))

    def verdict(self, message: str, wait: bool = True, early: bool = False) -> int:
        self.arrays.steps.append(TakeVerdict(self.arrays.count, message, wait, early))
        return self.arrays.next_address()

    def zero(self, tensor: Tensor) -> None:
        if tensor.library is not self.arrays:
            raise NotReplayable
        if tensor.size:
            self.arrays.steps.append(Zero(tensor.ptr, tensor.nbytes))

    def _refuse(self, *arguments: Any, **options: Any) -> Any:
        raise NotReplayable

    mailbox = receive = synchronize = trim = copy = report = _refuse
    stream = property(_refuse)  # type: ignore[assignment]


def in_words(value: Any, offset: int) -> Any:
    """A struct that is aligned as an address is, taken apart. Any other value stays as it is."""
    if not isinstance(value, bytes) or offset % WORD.size:
        return value
    count = len(value) // WORD.size
    return Words(struct.unpack_from(f"{count}Q", value), value[count * WORD.size :])


def tensors_in(results: Any) -> Iterator[Tensor]:
    if isinstance(results, (tuple, list)):
        for result in results:
            yield from tensors_in(result)
    elif results is not None:
        yield results


def dry_run(op: Op, plan: Plan, inputs: list[Any], downwards: bool, in_place: bool) -> Recording:
    arrays = MadeUpArrays(downwards)
    stand_ins = list(map(arrays.stand_in, inputs))
    ctx, input_count = RecordingContext(plan, arrays), arrays.count
    ctx.targets = {0: stand_ins[0]} if in_place else None
    results = deliver_all(ctx, op, plan.kernel.call(ctx, *stand_ins, *plan.attrs.in_order))
    if in_place:
        if results is not stand_ins[0]:
            raise NotReplayable
        # A replay that finds no memory leaves the call to start again, so it allocates first.
        kept = (step for step in arrays.steps if type(step) is not Free)
        return Recording(
            input_count, tuple(sorted(kept, key=lambda s: type(s) is not Allocate)), None
        )
    owners = [tensor.owner for tensor in tensors_in(results)]
    if None in owners or len(set(owners)) < len(owners):  # An input, or one array twice.
        raise NotReplayable
    steps = list(arrays.steps)
    while steps and type(steps[-1]) is Free:  # The end of the replay frees these.
        steps.pop()
    return Recording(input_count, tuple(steps), results)


def compared(first: Any, second: Any) -> Any:
    """What two runs have in common, with an `Address` for each value that moved with an array."""
    if type(first) is not type(second):
        raise ValueError
    if isinstance(first, Tensor):
        return compared(first.ptr, second.ptr)
    if isinstance(first, (tuple, list)):
        parts = [compared(a, b) for a, b in zip(first, second, strict=True)]
        return getattr(first, "_make", type(first))(parts)
    if first == second or (first != first and second != second):
        return first
    if type(first) is int:
        count = round(first / (1 << SPACING_BITS))
        offset = second - ((3 * MAX_BASES - count) << SPACING_BITS)
        if count > 0 and first - offset == (count << SPACING_BITS) + ALIGNMENT * (2 * count - 1):
            return Address(count - 1, offset)
    raise ValueError


def record(op: Op, plan: Plan, inputs: list[Any], in_place: bool) -> Recording | None:
    """None if the call must be run each time. That run also raises any error that is met here."""
    try:
        runs = [dry_run(op, plan, inputs, downwards, in_place) for downwards in (False, True)]
    except Exception:
        return None
    try:
        return compared(*runs)
    except ValueError:
        warnings.warn(
            f"{op.name}: the kernel at {plan.kernel.origin} is declared with replay=True, but two "
            "runs of it differ in more than their arrays' addresses, so it is not replayed",
            stacklevel=2,
        )
        return None
