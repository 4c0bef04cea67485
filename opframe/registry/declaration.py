"""The format of `registry.yaml`, as pydantic models."""

import functools
import keyword
import re
import reprlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import AfterValidator, Field, PlainValidator

from ..core.dtypes import as_dtype
from ..core.errors import OpTypeError, RegistryError, did_you_mean
from . import yaml_file

FORMAT = 1
BOUNDS = ("ge", "gt", "le", "lt")
LENGTHS = ("min_length", "max_length")
# Python's words, the kernel's first parameter, and what pydantic allows no field to be called.
RESERVED = {*keyword.kwlist, "ctx", "model_config", "Config"}


def check_name(name: str) -> str:
    """Names become Python parameters, folders and torch schemas, so they are plain words."""
    if not re.fullmatch(r"[A-Za-z]\w{0,127}", name, re.ASCII):
        raise ValueError(f"{name!r} must be ASCII letters, digits and _, starting with a letter")
    if name in RESERVED:
        raise ValueError(f"{name!r} is reserved; try {name + '_'!r}")
    return name


def check_dtype(dtype: Any) -> np.dtype:
    try:
        return as_dtype(dtype)
    except OpTypeError as error:
        raise ValueError(str(error).removeprefix("dtype ")) from None


def check_bound(bound: Any) -> int | float | None:
    if bound is None or (isinstance(bound, (int, float)) and not isinstance(bound, bool)):
        return bound
    raise ValueError(f"must be a number, got {reprlib.repr(bound)}")


Name = Annotated[str, AfterValidator(check_name)]
DType = Annotated[Any, PlainValidator(check_dtype)]
Bound = Annotated[Any, PlainValidator(check_bound)]
SCALAR_TYPES: dict[str, Any] = {
    "int": int, "float": float, "bool": bool, "str": str, "dtype": DType,
}  # fmt: skip
TYPE = re.compile(
    r"int *\| *float|" r"(int|float) *\| *list\[\1\]|({0})|list\[({0})\]".format(
        "|".join(SCALAR_TYPES)
    )
)


def either(types: Any, first: Any, second: Any) -> Any:
    """`first` for a value of these types, else `second`: pydantic's unions report both failures.

    A list becomes a tuple, which calls can share.
    """
    adapters = pydantic.TypeAdapter(second), pydantic.TypeAdapter(first)

    def check(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value  # Arrays pass as floats.
        given = list(value) if isinstance(value, tuple) else value
        valid = adapters[isinstance(value, types)].validate_python(given, strict=True)
        return tuple(valid) if isinstance(valid, list) else valid

    return Annotated[Any, PlainValidator(check)]


class Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, frozen=True, extra="forbid")

    @pydantic.model_validator(mode="before")
    @classmethod
    def check_keys(cls, fields: Any) -> Any:
        """Suggest the key that was meant, and read `x:` with nothing after it as `x: {}`."""
        if not isinstance(fields, dict):
            return {} if fields is None else fields
        for key in fields.keys() - cls.model_fields.keys():
            hint = did_you_mean(key, cls.model_fields) or f"; use {', '.join(cls.model_fields)}"
            raise Misplaced(f"unknown key{hint}", key)
        return fields


class Misplaced(ValueError):
    """A fault that belongs to a key below the model that found it."""

    def __init__(self, message: str, *keys: Any) -> None:
        super().__init__(message)
        self.keys = keys


class Operand(Part):
    doc: str = ""
    legacy: str | None = None
    optional: bool = False
    list: bool = False


class Output(Operand):
    tuple_if: Name | None = None


class Input(Operand):
    dtypes: Annotated[tuple[DType, ...], Field(strict=False, min_length=1)] | None = None
    no_need_buffer: bool = False


class Attribute(Part):
    type: str
    doc: str = ""
    legacy: str | None = None
    default: Any = None
    nullable: bool = False
    ge: Bound = None
    gt: Bound = None
    le: Bound = None
    lt: Bound = None
    min_length: Annotated[int, Field(ge=0)] | None = None
    max_length: Annotated[int, Field(ge=0)] | None = None
    if_array: Name | None = None
    legacy_tensor: str | None = None
    default_with_aliases: Any = None

    @property
    def required(self) -> bool:
        return "default" not in self.model_fields_set

    @property
    def is_list(self) -> bool:
        return self.type.startswith("list[")

    @property
    def one_or_list(self) -> bool:
        return "|" in self.type and "list" in self.type

    @property
    def int_or_float(self) -> bool:
        return self.type.replace(" ", "") == "int|float"

    @property
    def scalar_type(self) -> str:
        return self.type[5:-1] if self.is_list else self.type.partition("|")[0].strip()

    def limits(self, which: Sequence[str]) -> dict[str, Any]:
        return {word: value for word in which if (value := getattr(self, word)) is not None}

    def annotation(self) -> Any:
        """The type that pydantic validates a value with. Bounds apply to a list's items."""
        kind, bounds = SCALAR_TYPES[self.scalar_type], self.limits(BOUNDS)
        if self.int_or_float:
            whole = Annotated[int, Field(**{"ge": -(2**63), "le": 2**64 - 1} | bounds)]  # type: ignore[valid-type]
            kind = either(int, whole, Annotated[float, Field(**bounds)])
            return kind | None if self.nullable else kind
        if kind is int:
            bounds = {"ge": -(2**63), "le": 2**63 - 1} | bounds
        kind = Annotated[kind, Field(**bounds)]
        lengths = Field(**self.limits(LENGTHS))
        if self.one_or_list:
            kind = either((list, tuple), Annotated[list[kind], lengths], kind)  # type: ignore[valid-type]
        else:
            kind = Annotated[list[kind] if self.is_list else kind, lengths]  # type: ignore[valid-type]
        return kind | None if self.nullable else kind

    @pydantic.model_validator(mode="after")
    def check(self) -> Self:
        if not TYPE.fullmatch(self.type):
            allowed = f"{', '.join(SCALAR_TYPES)}, or list[...] of these"
            allowed += ", or int | float, int | list[int] or float | list[float]"
            raise Misplaced(f"must be one of {allowed}; got {self.type!r}", "type")
        for word, bound in self.limits(BOUNDS).items():
            if self.scalar_type != "float" and (self.scalar_type, type(bound)) != ("int", int):
                raise Misplaced(f"{bound!r} cannot bound a value of type {self.type}", word)
        for word in self.limits(LENGTHS):
            if "list" not in self.type and self.type != "str":
                raise Misplaced(f"a value of type {self.type} has no length", word)
        if not self.required:
            try:
                pydantic.TypeAdapter(self.annotation()).validate_python(self.default, strict=True)
            except pydantic.ValidationError as error:
                raise Misplaced(describe(error.errors()[0]), "default") from None
        return self


class Batch(Part):
    """Which axes an op treats alike and apart. With no `axis` and no `rows`, it is all of them."""

    axis: Name | int | None = None
    flattens: bool = False
    rows: int | None = None
    shared: list[Name] = []

    def check(self, entry: "Entry") -> None:
        if self.axis is not None and self.rows is not None:
            raise Misplaced("give axis or rows, not both", "batch")
        if self.flattens and not isinstance(self.axis, str):
            raise Misplaced("needs axis to name an attribute", "batch", "flattens")
        for name in set(self.shared) - entry.inputs.keys():
            allowed = f"inputs ({', '.join(entry.inputs)})"
            raise Misplaced(f"must name {allowed}, got {name!r}", "batch", "shared")
        if entry.inputs.keys() <= set(self.shared):
            raise Misplaced("must leave an input to hold the batch", "batch", "shared")


class Entry(Part):
    """One op."""

    doc: str = ""
    inputs: dict[Name, Input] = {}
    attrs: dict[Name, Attribute] = {}
    outputs: Annotated[dict[Name, Output], Field(min_length=1)]
    dispatch: str | None = None
    order: list[str] | None = None
    tags: list[str] = []
    backward: Name | None = None
    legacy: str | None = None
    size: Name | None = None
    batch: Batch | None = None
    additive: bool | Name = False
    tangent: Name | None = None
    autocast: Literal["promote", "float32", "lower"] | None = None

    def check_attribute_names(self, names: Sequence[str]) -> None:
        """Raise unless the keys that name attributes name some of these, which may be a model's."""
        named = {("size",): self.size, ("batch", "axis"): self.batch and self.batch.axis}
        for keys, name in named.items():
            if isinstance(name, str) and name not in names:
                raise Misplaced(f"must name an attribute ({', '.join(names)}), got {name!r}", *keys)

    @pydantic.model_validator(mode="after")
    def check(self) -> Self:
        if self.batch:
            self.batch.check(self)
        if self.tangent and not all(name.endswith("_grad") for name in self.outputs):
            raise Misplaced("is for a backward op, whose outputs are <input>_grad", "tangent")
        for name in self.inputs.keys() & self.attrs.keys():
            raise Misplaced("an input has this name too", "attrs", name)
        for sections in (("inputs", "attrs"), ("outputs",)):
            owners: dict[str, str] = {}
            for section in sections:
                for name, part in getattr(self, section).items():
                    if part.legacy and owners.setdefault(part.legacy, name) != name:
                        message = f"{owners[part.legacy]} has the legacy name {part.legacy!r} too"
                        raise Misplaced(message, section, name, "legacy")
        for name, output in self.outputs.items():
            switch = self.attrs.get(output.tuple_if or "")
            if output.tuple_if and not (
                switch and switch.type == "bool" and len(self.outputs) == 1
            ):
                message = "must name a bool attribute, of an op that has one output"
                raise Misplaced(f"{message}; got {output.tuple_if!r}", "outputs", name, "tuple_if")
        arguments = [*self.inputs, *self.attrs]
        if self.order and len(set(self.order) & set(arguments)) < len(self.order):
            raise Misplaced(f"must list some of {', '.join(arguments)}, each once", "order")
        keys = [*self.inputs, *(n for n, attr in self.attrs.items() if attr.type == "dtype")]
        if self.dispatch is not None and self.dispatch not in keys:
            allowed = f"an input or a dtype attribute ({', '.join(keys)})"
            raise Misplaced(f"must name {allowed}, got {self.dispatch!r}", "dispatch")
        return self


class RegistryFile(Part):
    format: Literal[1]
    # In opframe's own file, the ops that do not give way to a user's of the same name.
    reserved: list[Name] = []
    ops: dict[Name, Entry]

    @pydantic.model_validator(mode="before")
    @classmethod
    def check_format(cls, fields: Any) -> Any:
        version = fields.get("format") if isinstance(fields, dict) else None
        if type(version) is int and version > FORMAT:
            advice = f"this opframe reads up to {FORMAT}, so upgrade it"
            raise Misplaced(f"the file has format {version}; {advice}", "format")
        return fields


def check_backward(name: str, entry: Entry, backward: Entry) -> None:
    """Raise `Misplaced` unless each of the backward op's arguments and outputs can be bound."""
    gradients = [f"{output}_grad" for output in entry.outputs]
    offered = {*entry.inputs, *entry.outputs, *entry.attrs, *gradients}
    needed = [n for n, spec in backward.inputs.items() if not spec.optional]
    needed += [n for n, spec in backward.attrs.items() if spec.required]
    for argument in needed:
        if argument not in offered:
            raise Misplaced(
                f"{entry.backward} needs {argument!r}, which is not an input, output, attribute "
                f"or <output>_grad of {name}",
                "backward",
            )
    for output in backward.outputs:
        if output not in (f"{source}_grad" for source in entry.inputs):
            message = f"{entry.backward} gives {output!r}, which is not an <input>_grad of {name}"
            raise Misplaced(message, "backward")


def describe(problem: Any) -> str:
    """One of pydantic's errors as the end of a sentence: "must be ..., got ..."."""
    if problem["type"] == "missing":
        return "is required"
    cause = problem.get("ctx", {}).get("error")
    if cause is not None:
        return str(cause)
    text = re.sub(r"^\w+ should", "must", problem["msg"])
    text = text.replace("a valid dictionary", "a mapping").replace("valid tuple", "valid list")
    return f"{re.sub(r' or instance of .*', '', text)}, got {reprlib.repr(problem['input'])}"


def validate(model: type[Part], fields: Any, where: Callable[[Sequence[Any]], str]) -> Any:
    """Build a model. An error starts with `where(keys)`, for the keys that lead to the fault."""
    try:
        return model.model_validate(fields)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        keys = [key for key in problem["loc"] if key != "[key]"]
        keys += getattr(problem.get("ctx", {}).get("error"), "keys", ())
        raise RegistryError(f"{where(keys)}: {describe(problem)}") from None


def place_in_file(content: bytes, name: str, keys: Sequence[Any]) -> str:
    path = ".".join(map(str, keys)) or "the file"
    return f"{name}:{yaml_file.line_of(content, keys)}: {path}"


def parse_registry(content: bytes, name: str) -> dict[str, Entry]:
    """The ops that the text of a `registry.yaml` declares. It registers nothing."""
    return parse_file(content, name).ops


def parse_file(content: bytes, name: str) -> RegistryFile:
    where = functools.partial(place_in_file, content, name)
    file = validate(RegistryFile, yaml_file.parse(content, name), where)
    ops = file.ops
    for op_name, entry in ops.items():
        try:
            entry.check_attribute_names(tuple(entry.attrs))
            if entry.backward in ops:
                check_backward(op_name, entry, ops[entry.backward])
        except Misplaced as error:
            raise RegistryError(f"{where(('ops', op_name, *error.keys))}: {error}") from None
    return file
