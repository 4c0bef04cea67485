"""Lays a launch out in memory, as the driver and the kernel's own signature want it."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from ...core.generated import Source
from ...core.place import CPU
from ...core.tensor import Tensor
from . import launcher

ADDRESS = (
    "0 if {0} is None else "
    "{0}.address or {0}.ptr if type({0}) is Tensor and {0}.place is not CPU else {0}"
)
# `struct` pads short bytes with zeros, and would cut long ones without a word.
BYTES = "{0} if len({0}) <= {1} else None"
# What `pack` raises for arguments that do not suit the kernel.
MISFITS = (struct.error, TypeError, ValueError, OverflowError)


def expression(name: str, code: str) -> str:
    """Python for the value that an argument is packed as."""
    if code == "P":
        return ADDRESS.format(name)
    return BYTES.format(name, code[:-1]) if code[-1] == "s" else name


class Packer:
    """A kernel's parameters. `formats` has one for each: see `opframe::detail::format`."""

    def __init__(self, formats: Sequence[int]) -> None:
        self.codes: list[str] = []
        self.offsets: list[int] = []
        self.layout = launcher.HEADER
        for code in formats:
            size, alignment = divmod(code, 256)
            self.codes.append(f"{size}s" if size else chr(code))
            padding = -struct.calcsize(self.layout) % alignment if size else 0
            self.layout += f"{padding}x{self.codes[-1]}"
            self.offsets.append(struct.calcsize(self.layout) - struct.calcsize(self.codes[-1]))
        self.size = struct.calcsize(self.layout) - launcher.HEADER_BYTES

    def compile(self, name: str) -> Callable[..., None]:
        """The function that fills a launch buffer. A loop would cost a small call a tenth more."""
        names = [f"a{number}" for number in range(len(self.codes))]
        values = ", ".join(map(expression, names, self.codes))
        parameters = ["buffer", "blocks", "threads", "shared", "stream", "arguments"]
        source = Source(f"packing of {name}", "pack", parameters)
        source.scope.update(CPU=CPU, Tensor=Tensor, pack_into=struct.Struct(self.layout).pack_into)
        source.add(f"[{', '.join(names)}] = arguments")
        header = f"blocks, 1, 1, threads, 1, 1, shared, stream, {self.size}"
        source.add(f"pack_into(buffer, 0, {header}, {values})")
        return source.compile()

    def misfit(self, name: str, arguments: Sequence[Any], error: Exception) -> Exception:
        """Say which argument of a launch of the kernel `name` could not be packed."""
        if len(arguments) != len(self.codes):
            return TypeError(f"{name} takes {len(self.codes)} arguments, got {len(arguments)}")
        for number, (code, value) in enumerate(zip(self.codes, arguments, strict=True), 1):
            if code == "P" and (
                value is None or (type(value) is Tensor and value.place is not CPU)
            ):
                continue
            culprit = f"argument {number} of {name}"
            if code[-1] == "s" and isinstance(value, bytes) and len(value) > int(code[:-1]):
                return ValueError(f"{culprit} is a struct of {code[:-1]} bytes, got {len(value)}")
            try:
                struct.pack(code, value)
            except MISFITS as reason:
                if code == "P":
                    return TypeError(f"{culprit} must be a GPU Tensor or an address")
                return ValueError(f"{culprit} cannot be {value!r}: {reason}")
        return ValueError(f"bad blocks, threads or shared for {name}: {error}")
