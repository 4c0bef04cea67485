"""From what PD_BUILD_OP declares to an entry of the registry."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..core.errors import RegistryError
from ..registry import declaration
from .library import NAMES

INT32 = {"ge": -(2**31), "le": 2**31 - 1}
SCALARS: dict[str, dict[str, Any]] = {
    "bool": {"type": "bool"},
    "int": {"type": "int", **INT32},
    "int64_t": {"type": "int"},
    "float": {"type": "float"},
    "double": {"type": "float"},
    "std::string": {"type": "str"},
}
ATTRIBUTES = SCALARS | {
    f"std::vector<{name}>": spec | {"type": f"list[{spec['type']}]"}
    for name, spec in SCALARS.items()
}


class Declared(NamedTuple):
    """An op as the library describes it. `order` is 1 for a gradient, and 2 for a gradient's."""

    family: str
    order: int
    file: str
    line: int
    inputs: list[str]
    outputs: list[str]
    attributes: list[str]
    in_place: list[list[str]]
    has_kernel: bool
    infers_shapes: bool
    infers_dtypes: bool

    @property
    def name(self) -> str:
        return self.family + "_grad" * self.order

    @property
    def origin(self) -> str:
        return f"{self.file}:{self.line}"


class Spelling(dict[str, str]):
    """A Python name for each of the names of an op and its gradients, which may be any text."""

    def __missing__(self, given: str) -> str:
        name = re.sub(r"\W", "_", given.strip(), flags=re.ASCII).lstrip("_")
        name = name if name[:1].isalpha() else f"x{name}"
        while name in declaration.RESERVED or name in self.values():
            name += "_"
        return self.setdefault(given, name)

    def operand(self, marked: str) -> str:
        """Paddle marks a name with suffixes: X@VECTOR@GRAD is the gradient of the list X."""
        base, *marks = marked.split("@")
        return self[base] + "_grad" * marks.count("GRAD")


def operand_spec(marked: str) -> dict[str, Any]:
    return {"list": "@VECTOR" in marked, "optional": "@OPTIONAL" in marked}


class Signature:
    """An op's entry, and how its outputs relate to its inputs."""

    def __init__(self, declared: Declared, spelling: Spelling, forward: "Signature | None") -> None:
        self.declared = declared
        self.inputs = self.operands(declared.inputs, spelling)
        self.outputs = self.operands(declared.outputs, spelling)
        self.attrs = dict(self.attribute(text, spelling) for text in declared.attributes)
        if not declared.has_kernel:
            raise self.refusal("SetKernelFn is missing")
        # By output, the input that the kernel turns into it.
        self.in_place: dict[str, str] = {}
        for source, target in (map(spelling.operand, pair) for pair in declared.in_place):
            if source not in self.inputs or target not in self.outputs:
                raise self.refusal(
                    f"SetInplaceMap needs an input and an output, got {source, target}"
                )
            self.in_place[target] = source
            self.outputs[target] = dict(self.inputs[source])
        # Those that the kernel returns.
        self.returned = [name for name in self.outputs if name not in self.in_place]
        # By output, the input whose shape and dtype it has where no function infers them.
        self.like = dict(self.in_place)
        if forward:
            self.follow(forward)
        elif len(self.inputs) == len(self.outputs) == 1:
            self.like = dict(zip(self.outputs, self.inputs, strict=True))

    def follow(self, forward: "Signature") -> None:
        """A gradient is like its input, which the op takes for its shape if not for its values."""
        # Paddle takes a second derivative that is not declared to be zero.
        for name, spec in forward.inputs.items() if self.declared.order == 2 else ():
            if not spec.get("no_need_buffer"):
                self.outputs.setdefault(f"{name}_grad", {})
        for output in self.outputs:
            source = output.removesuffix("_grad")
            if source in forward.inputs:
                spec = {key: forward.inputs[source][key] for key in ("list", "optional")}
                self.inputs.setdefault(source, spec | {"optional": True, "no_need_buffer": True})
                self.outputs[output] = spec
                self.like.setdefault(output, source)

    def operands(self, marked: Sequence[str], spelling: Spelling) -> dict[str, dict[str, Any]]:
        found = {spelling.operand(name): operand_spec(name) for name in marked}
        if len(found) < len(marked):
            raise self.refusal(f"names must be distinct, got {marked}")
        return found

    def attribute(self, text: str, spelling: Spelling) -> tuple[str, dict[str, Any]]:
        name, _, kind = text.partition(":")
        if (spec := ATTRIBUTES.get("".join(kind.split()))) is None:
            allowed = f"{', '.join(SCALARS)}, or a std::vector of one"
            raise self.refusal(f"an attribute is 'name: type', with {allowed}; got {text!r}")
        return spelling[name.strip()], spec

    def refusal(self, message: str) -> RegistryError:
        return RegistryError(f"{self.declared.origin}: {self.declared.name}: {message}")

    def entry(self, backward: str | None) -> declaration.Entry:
        fields = {
            "doc": f"Paddle's custom op, from {self.declared.origin}.",
            "inputs": {name: spec | {"dtypes": list(NAMES)} for name, spec in self.inputs.items()},
            "attrs": self.attrs,
            "outputs": self.outputs,
            "backward": backward,
            "tags": ["inplace"] * bool(self.in_place) + ["backward"] * bool(self.declared.order),
        }
        where = f"{self.declared.origin}: {self.declared.name}"
        return declaration.validate(
            declaration.Entry, fields, lambda keys: f"{where}: {'.'.join(map(str, keys))}"
        )


def read_declarations(
    described: Iterable[Declared],
) -> dict[str, tuple[Signature, declaration.Entry]]:
    """Each op by name, with a gradient after its forward op."""
    signatures: dict[str, Signature] = {}
    spellings: dict[str, Spelling] = {}
    for declared in sorted(described, key=lambda declared: declared.order):
        where = f"{declared.origin}: {declared.name}"
        try:
            declaration.check_name(declared.name)
        except ValueError as error:
            raise RegistryError(f"{declared.origin}: the op's name {error}") from None
        if other := signatures.get(declared.name):
            raise RegistryError(f"{where} is declared at {other.declared.origin} too")
        forward = signatures.get(declared.name.removesuffix("_grad")) if declared.order else None
        if declared.order and not forward:
            raise RegistryError(f"{where}: the op that it is the gradient of is not declared")
        spelling = spellings.setdefault(declared.family, Spelling())
        signatures[declared.name] = Signature(declared, spelling, forward)
    found = {}
    for name, signature in signatures.items():
        gradient = signatures.get(f"{name}_grad")
        gradient = gradient if gradient and gradient.declared.order else None
        found[name] = signature, signature.entry(f"{name}_grad" if gradient else None)
        if gradient:
            try:
                declaration.check_backward(name, found[name][1], gradient.entry(None))
            except declaration.Misplaced as error:
                raise RegistryError(f"{gradient.declared.origin}: {error}") from None
    return found
