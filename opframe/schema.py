"""Binds a call's arguments to an op's inputs, and validates its attributes with pydantic."""

import warnings
from typing import Any

import numpy as np
import pydantic

from .declaration import Entry, describe
from .errors import Redirect, did_you_mean

CONFIG = pydantic.ConfigDict(
    strict=True, frozen=True, extra="forbid", validate_default=True, protected_namespaces=()
)


def build_model(op_name: str, entry: Entry) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {
        name: (attr.annotation(), ... if attr.required else attr.default)
        for name, attr in entry.attrs.items()
    }
    with warnings.catch_warnings():  # An attribute may be called `copy`, as a method of models is.
        warnings.filterwarnings("ignore", "Field name .* shadows")
        return pydantic.create_model(op_name, __config__=CONFIG, **fields)


def plain(value: Any) -> Any:
    """NumPy scalars, one-element arrays and tuples as the Python values they stand for."""
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    return value


class Schema:
    """An op's signature: its inputs, then the fields of its attribute model."""

    def __init__(self, op_name: str, entry: Entry, model: type[pydantic.BaseModel] | None) -> None:
        self.entry = entry
        self.model = model or build_model(op_name, entry)
        self.input_names = tuple(entry.inputs)
        self.names = (*entry.inputs, *self.model.model_fields)
        self.name_set = frozenset(self.names)
        parts = (*entry.inputs.items(), *entry.attrs.items())
        self.legacy = {spec.legacy: name for name, spec in parts if spec.legacy}
        self.validate = self.model.__pydantic_validator__.validate_python

    def bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any], Any]:
        """The inputs in order (None where absent), the attributes by name, and `out=`."""
        out = None
        if not self.name_set.issuperset(kwargs):
            kwargs, out = self.translate(kwargs)
        count = len(self.input_names)
        if len(args) > count:
            if len(args) > len(self.names):
                raise TypeError(f"takes at most {self.signature()}, got {len(args)} arguments")
            for name, value in zip(self.names[count:], args[count:], strict=False):
                if name in kwargs:
                    raise TypeError(f"{name} was given twice")
                kwargs[name] = value
        inputs = list(args[:count])
        for name in self.input_names[len(args) :]:
            inputs.append(kwargs.pop(name, None))
        if kwargs and not kwargs.keys().isdisjoint(self.input_names):
            raise TypeError(f"{next(n for n in self.input_names if n in kwargs)} was given twice")
        try:
            attrs = self.validate(kwargs).__dict__
        except pydantic.ValidationError:
            attrs = self.convert(kwargs, inputs, out)
        return inputs, attrs, out

    def signature(self) -> str:
        return f"({', '.join(self.names)})"

    def translate(self, kwargs: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Replace legacy names, and take out `out=`. The op's own names come first."""
        named: dict[str, Any] = {}
        out = None
        outputs = [spec.legacy for spec in self.entry.outputs.values()]
        by_legacy_name = {}
        for key, value in kwargs.items():
            name = key if key in self.name_set else self.legacy.get(key)
            if name in named:
                raise TypeError(f"{name} was given twice, once by its legacy name")
            if name is not None:
                named[name] = value
            elif key == "out":
                out = value
            elif key in outputs:
                by_legacy_name[key] = value
            else:
                hint = did_you_mean(key, self.names) or f"; it takes {self.signature()}"
                raise TypeError(f"has no argument {key!r}{hint}")
        if by_legacy_name:
            if out is not None:
                raise TypeError("out was given twice, once by its legacy name")
            out = tuple(by_legacy_name.get(name or "") for name in outputs)
        return named, out

    def convert(self, given: dict[str, Any], inputs: list[Any], out: Any) -> dict[str, Any]:
        """Validate attributes that are not plain Python values, or say what is wrong with them."""
        values = {}
        for name, value in given.items():
            attr = self.entry.attrs.get(name)
            if attr and attr.if_array and (isinstance(value, (list, tuple)) or has_axes(value)):
                arguments = dict(zip(self.input_names, inputs, strict=True), **given)
                raise Redirect(attr.if_array, arguments | ({} if out is None else {"out": out}))
            scalar = attr is not None and not attr.is_list
            if scalar and has_axes(value):
                values[name] = np.ravel(plain(value)).item() if set(value.shape) == {1} else value
            else:
                values[name] = plain(value)
        try:
            return self.validate(values).__dict__
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
        where = "".join(f"[{key}]" if i else str(key) for i, key in enumerate(problem["loc"]))
        wrong_kind = problem["type"] == "missing" or problem["type"].endswith("_type")
        raise (TypeError if wrong_kind else ValueError)(f"{where} {describe(problem)}".strip())


def has_axes(value: Any) -> bool:
    return not isinstance(value, type) and len(getattr(value, "shape", ())) > 0
