"""Turns a recording into a function of the inputs' addresses. For a small `add_n`:

def replay(p0, p1):
    launcher, stream = THREAD.launcher, current_stream()
    if (p0 | p1) % 16 or not launcher.runs_in(context, stream): return NotImplemented
    try:
        array2 = allocate_6()  # float32 (8,)
    except out_of_memory: return NotImplemented
    p2 = address(array2)
    # add_n<float, 1, false, 16, 16>
    pack_7(launcher.buffer, 0, 1, 1, 1, 128, 1, 1, 0, stream, 160, p2, 8, 2, 0, p0, p1)
    if status := launcher.launch(launcher.config, kernel_8, None, launcher.extra): raise ...
    return array2
"""

import itertools
import struct
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from ...core.generated import Source
from ...dispatch.plan import Plan
from ...registry.op import Op
from . import driver, launcher
from .context import CUDAContext
from .device import DEVICES
from .recording import (
    ALIGNMENT,
    Address,
    Allocate,
    Free,
    Launch,
    Recording,
    TakeVerdict,
    Words,
    Zero,
)

# The call then takes the ordinary path.
MISS = "return NotImplemented"


class ReplayWriter:
    """`raw` is the library's `RawArrays`, or None if arrays must come from a context."""

    def __init__(self, op: Op, plan: Plan, recording: Recording) -> None:
        self.op, self.plan, self.recording = op, plan, recording
        ordinary = plan.caller is plan.library and plan.backend.context is CUDAContext
        self.raw = plan.library.raw_arrays(plan.place) if ordinary else None
        # The allocations that the caller has made.
        self.given = list(bases_in(recording.results)) if plan.library.gives_outputs else []
        self.inputs = [f"p{base}" for base in (*range(recording.input_count), *self.given)]
        self.source = Source(f"replay of {op.name}", "replay", self.inputs)

    def write(self) -> Callable[..., Any]:
        self.begin()
        for step in self.recording.steps:
            self.WRITERS[type(step)](self, step)
        self.source.add(f"return {None if self.given else self.result(self.recording.results)}")
        return self.source.compile()

    def begin(self) -> None:
        """Test that the recording applies, and open a context if one is needed."""
        source, plan, raw, steps = self.source, self.plan, self.raw, self.recording.steps
        source.scope.update(
            THREAD=launcher.THREAD,
            context=DEVICES[plan.place.index].context,
            current_stream=raw.stream if raw else lambda: plan.library.stream(plan.place),
            failure=driver.failure,
        )
        source.add("launcher, stream = THREAD.launcher, current_stream()")
        misaligned = f"({' | '.join(self.inputs)}) % {ALIGNMENT} or " if self.inputs else ""
        source.add(f"if {misaligned}not launcher.runs_in(context, stream): {MISS}")
        for function in dict.fromkeys(step.function for step in steps if type(step) is Launch):
            if function.watched:
                source.scope["op"] = self.op
                source.add(f"if {source.constant(function, 'file')}.edited():")
                source.add("    op.forget_plans()")
                source.add(f"    {MISS}")
        if raw:
            source.scope.update(address=raw.address, out_of_memory=raw.out_of_memory)
        if not raw or TakeVerdict in map(type, steps):
            source.scope.update(Context=plan.backend.context, plan=plan, unwrap=plan.caller.unwrap)
            source.add("with Context(plan) as ctx:")
            source.depth += 1

    def allocate(self, step: Allocate) -> None:
        source, array = self.source, f"array{step.base}"
        if step.base in self.given:
            return
        if self.raw is None:
            dtype = source.constant(step.dtype, str(step.dtype))
            source.add(f"{array} = ctx.allocate({step.shape}, {dtype})")
            source.add(f"p{step.base} = {array}.ptr")
            return
        allocator = source.constant(self.raw.allocator(step.shape, step.dtype), "allocate")
        source.add(f"try: {array} = {allocator}()  # {step.dtype} {step.shape}")
        source.add(f"except out_of_memory: {MISS}")
        source.add(f"p{step.base} = address({array})")

    def free(self, step: Free) -> None:
        self.source.add(f"del array{step.base}")

    def zero(self, step: Zero) -> None:
        self.source.add(f"launcher.fill({self.value(step.address)}, 0, {step.nbytes}, stream)")

    def verdict(self, step: TakeVerdict) -> None:
        message = self.source.constant(step.message, "message")
        self.source.add(
            f"p{step.base} = ctx.verdict({message}, {bool(step.wait)}, {bool(step.early)})"
        )

    def launch(self, step: Launch) -> None:
        source, packer = self.source, step.function.packer
        layout, values = launcher.HEADER, []
        for offset, code, argument in zip(
            packer.offsets, packer.codes, step.arguments, strict=True
        ):
            fields = list(fields_of(argument)) if type(argument) is Words else [(code, argument)]
            layout += f"{offset - struct.calcsize(layout)}x" + "".join(code for code, _ in fields)
            values += [self.value(value) for _, value in fields]
        header = [*map(str, step.geometry), "stream", str(packer.size)]
        pack = source.constant(struct.Struct(layout).pack_into, "pack")
        kernel = source.constant(step.function.handle, "kernel")
        what = source.constant(f"{self.op.name}: {step.function.name}", "name")
        source.add(f"# {step.function.name}")  # `CudaKernel` allows only a C++ name.
        source.add(f"{pack}(launcher.buffer, 0, {', '.join(header + values)})")
        source.add(
            f"if status := launcher.launch(launcher.config, {kernel}, None, launcher.extra):"
        )
        source.add(f"    raise failure({what}, status)")

    def value(self, value: Any) -> str:
        if type(value) is Address:
            return f"p{value.base}{value.offset:+}" if value.offset else f"p{value.base}"
        return repr(value) if isinstance(value, int) else self.source.constant(value)

    def result(self, value: Any) -> str:
        if type(value) is Address:
            return f"array{value.base}" if self.raw else f"unwrap(array{value.base})"
        if value is None:
            return "None"
        items = "".join(f"{self.result(item)}, " for item in value)
        if type(value) is list:
            return f"[{items}]"
        return f"{self.source.constant(self.op.named, 'named')}(({items}))"

    WRITERS: ClassVar[dict[type, Any]] = {
        Allocate: allocate, Free: free, Zero: zero, TakeVerdict: verdict, Launch: launch,
    }  # fmt: skip


def bases_in(results: Any) -> Iterator[int]:
    if type(results) is Address:
        yield results.base
    else:
        for result in results or ():
            yield from bases_in(result)


def fields_of(argument: Words) -> Iterator[tuple[str, Any]]:
    """A struct as codes and values to pack: each address, and the bytes between them."""
    for moves, group in itertools.groupby(argument.words, lambda word: type(word) is Address):
        words = list(group)
        if moves:
            yield from (("Q", word) for word in words)
        else:
            yield f"{8 * len(words)}s", struct.pack(f"{len(words)}Q", *words)
    if argument.rest:
        yield f"{len(argument.rest)}s", argument.rest
