"""Translate an op of Paddle's, and its backward op, into entries of registry.yaml."""

import re
import reprlib
from dataclasses import dataclass, field
from typing import Any

from ...registry import declaration
from . import attribute, signature
from .errors import PortError
from .paddle_files import Fields, PaddleFiles, PaddleOp
from .signature import Argument

# Far below any file system's limit, since an op's name is also a folder's.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
# Names that the generated files and the schemas need for themselves.
RESERVED = {*declaration.RESERVED, "opframe", "np", "paddle", "call_paddle", "NotImplementedError"}


@dataclass
class Entry:
    """An op's fields in registry.yaml, and the C++ functions in which Paddle defines it."""

    name: str
    fields: Fields
    infer_meta: str | None
    kernel: str | None
    paddle_name: str
    # Our name for each of Paddle's arguments, or None for a place.
    arguments: list[str | None]
    # The outputs that Paddle's function does not return.
    hidden: list[str]
    dtypes: list[str] = field(default_factory=list)


@dataclass
class Port:
    """An op's entry, then its backward op's, and what did not carry over as it was."""

    entries: list[Entry]
    notes: list[str]
    lost_backward: str | None = None


def translate(op: PaddleOp, files: PaddleFiles) -> Port:
    arguments = signature.parse_arguments(op.fields.get("args"))
    outputs = signature.parse_outputs(op.fields.get("output"))
    compat = files.compat(op)
    forward = make_entry(op, arguments, outputs, compat)
    port = Port([forward], remarks(op, arguments, outputs))
    if legacy := plain_name(compat.get("legacy"), unless=forward.name):
        forward.fields["legacy"] = legacy
    for name in names_in(op.fields.get("backward"))[:1]:
        try:
            backward = files.backward(op, name)
            if backward is None:
                raise PortError("it is declared in none of the files read")
            port.entries.append(backward_entry(backward, forward, arguments, outputs, compat))
            forward.fields["backward"] = port.entries[1].name
        except PortError as error:
            port.lost_backward = f"its backward op {name} is left out: {error}"
    return port


def make_entry(
    op: PaddleOp, arguments: list[Argument], outputs: list[Argument], compat: Fields
) -> Entry:
    name = our_name(op.name)
    for group in (arguments, outputs):
        names = [our_name(argument.name) for argument in group]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise PortError(f"the name {repeated[0]} is given twice")
    optional = names_in(op.fields.get("optional"))
    in_place = re.findall(r"(\w+)\s*->\s*(\w+)", str(op.fields.get("inplace")))
    optional += [output for source, output in in_place if source in optional]
    unread = names_in(op.fields.get("no_need_buffer"))
    sections: dict[str, Fields] = {"inputs": {}, "attrs": {}, "outputs": {}}

    def add(section: str, argument: Argument, fields: Fields) -> None:
        ours = our_name(argument.name)
        legacy = plain_name(lookup(compat, section, argument.name) or argument.name, unless=ours)
        sections[section][ours] = fields | present(legacy=legacy)

    for argument in arguments:
        if argument.is_tensor:
            flags = tensor_flags(argument, optional)
            add("inputs", argument, flags | present(no_need_buffer=argument.name in unread))
        elif argument.type not in attribute.PLACE_TYPES:
            scalar_type = lookup(compat, "scalar", argument.name, "data_type")
            add("attrs", argument, attribute.translate(argument, scalar_type))
    for output in outputs:
        add("outputs", output, tensor_flags(output, optional))

    if not outputs:
        raise PortError("it has no output, and an op needs at least one")
    dispatch = dispatch_of(op, sections["inputs"], sections["attrs"])
    fields = {"doc": f"Paddle's {op.name}."} | present(**sections, dispatch=dispatch)
    functions = [names_in(lookup(op.fields, key, "func")) for key in ("infer_meta", "kernel")]
    infer_meta, kernel = (plain_name(names[0]) if names else None for names in functions)
    ours = [None if a.type in attribute.PLACE_TYPES else our_name(a.name) for a in arguments]
    hidden = [
        our_name(y.name) for y in outputs if y.name in names_in(op.fields.get("intermediate"))
    ]
    return Entry(name, fields, infer_meta, kernel, op.name, ours, hidden)


def backward_entry(
    op: PaddleOp, forward: Entry, arguments: list[Argument], outputs: list[Argument], compat: Fields
) -> Entry:
    """Paddle ties a backward op to its forward op by position, and we by name: so rename."""
    renames = backward_names(op, arguments, outputs)

    def rename(group: list[Argument]) -> list[Argument]:
        return [Argument(a.type, renames.get(a.name, a.name), a.default) for a in group]

    lists = {
        key: [renames.get(name, name) for name in names_in(op.fields.get(key))]
        for key in ("optional", "no_need_buffer")
    }
    keys = [renames.get(name, name) for name in names_in(lookup(op.fields, "kernel", "data_type"))]
    kernel = {"func": lookup(op.fields, "kernel", "func"), "data_type": keys}
    entry = make_entry(
        PaddleOp(op.name, op.path, op.fields | lists | {"kernel": kernel}),
        rename(signature.parse_arguments(op.fields.get("args"))),
        rename(signature.parse_outputs(op.fields.get("output"))),
        {"scalar": compat.get("scalar")},
    )
    if entry.name == forward.name:
        raise PortError("it has the name of its forward op")
    bind(entry.fields, forward.fields)
    entry.fields |= {"doc": f"The gradient of {forward.name}.", "tags": ["backward"]}
    return entry


def backward_names(
    op: PaddleOp, arguments: list[Argument], outputs: list[Argument]
) -> dict[str, str]:
    """From the names that a backward op uses to those that bind to its forward op."""
    if "forward" not in op.fields:
        return {}
    their_arguments, their_outputs = signature.parse_forward(op.fields["forward"])
    pairs = list(zip(their_outputs, outputs, strict=False))
    for is_tensor in (True, False):
        ours = [argument for argument in arguments if argument.is_tensor == is_tensor]
        theirs = [argument for argument in their_arguments if argument.is_tensor == is_tensor]
        if len(ours) == len(theirs) and {a.name for a in ours} != {a.name for a in theirs}:
            pairs += zip(theirs, ours, strict=True)
        else:
            pairs += zip(ours, ours, strict=True)
    gradients = {
        spelling: f"{our_name(our.name)}_grad"
        for their, our in pairs
        for spelling in (f"{their.name}_grad", f"grad_{their.name}")
    }
    return gradients | {their.name: our.name for their, our in pairs}


def bind(backward: Fields, forward: Fields) -> None:
    """Check that each name of `backward` means something, and make it agree with `forward`."""
    inputs, outputs = forward.get("inputs", {}), forward.get("outputs", {})
    known = {
        "inputs": inputs | outputs | {f"{name}_grad": of for name, of in outputs.items()},
        "outputs": {f"{name}_grad": of for name, of in inputs.items()},
        "attrs": forward.get("attrs", {}),
    }
    for section, sources in known.items():
        for name, fields in backward.get(section, {}).items():
            if name in sources:
                shared = ("type", "nullable", "default", "optional")
                fields |= {key: sources[name][key] for key in shared if key in sources[name]}
            elif "default" not in fields:
                raise PortError(f"{name}, among its {section}, matches nothing in the forward op")


def dispatch_of(op: PaddleOp, inputs: Fields, attrs: Fields) -> str | None:
    """Of Paddle's candidates, as in `dtype > x`, the first that every call has."""
    certain = [name for name, fields in inputs.items() if not fields.get("optional")]
    certain += [n for n, f in attrs.items() if f["type"] == "dtype" and not f.get("nullable")]
    possible = [*inputs, *(name for name, fields in attrs.items() if fields["type"] == "dtype")]
    named = [
        f"{name}_" if name in RESERVED else name
        for name in names_in(lookup(op.fields, "kernel", "data_type"))
    ]
    ranked = [name for name in named if name in certain] + certain + possible
    return ranked[0] if ranked else None


def remarks(op: PaddleOp, arguments: list[Argument], outputs: list[Argument]) -> list[str]:
    """What a Paddle user would otherwise find out later."""
    names = [op.name, *(argument.name for argument in arguments + outputs)]
    notes = [f"{name} is reserved, so it is {name}_" for name in names if name in RESERVED]
    notes += [
        f"the attribute {argument.name} is left out: the arrays say where an op runs"
        for argument in arguments
        if argument.type in attribute.PLACE_TYPES
    ]
    notes += [
        f"{argument.name} is a list of floats, which rounds integers past 2**53"
        for argument in arguments
        if argument.type == "Scalar[]"
    ]
    if hidden := names_in(op.fields.get("intermediate")):
        notes.append(f"Paddle hides the output {', '.join(hidden)} from callers; this entry has it")
    if op.name.endswith("_") and "inplace" in op.fields:
        notes.append("Paddle updates its inputs in place; here the caller passes them as out=")
    if re.search(r"sparse_(coo|csr)", str(lookup(op.fields, "kernel", "func"))):
        notes.append("Paddle's kernels take sparse tensors; this op takes dense ones")
    return notes


def our_name(name: str) -> str:
    """`name` made safe for Python, CUDA and a path. No other text of Paddle's gets into those."""
    if not NAME.fullmatch(name):
        raise PortError(
            f"unsupported name {reprlib.repr(name)}: a name is a letter, then up to 99 letters, "
            "digits and underscores"
        )
    return f"{name}_" if name in RESERVED else name


def plain_name(value: object, unless: str = "") -> str | None:
    return value if isinstance(value, str) and NAME.fullmatch(value) and value != unless else None


def tensor_flags(argument: Argument, optional: list[str]) -> Fields:
    return present(list=argument.type == "Tensor[]", optional=argument.name in optional)


def present(**fields: Any) -> Fields:
    return {key: value for key, value in fields.items() if value}


def names_in(value: object) -> list[str]:
    """The names in `a, b`, `a > b` or a YAML list."""
    items = value if isinstance(value, list) else [value]
    return re.findall(r"\w+", " ".join(item for item in items if isinstance(item, str)))


def lookup(value: Any, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
