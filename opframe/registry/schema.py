"""Binds a call's arguments to an op's inputs, and validates its attributes with pydantic."""

import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pydantic

from ..core.dtypes import DTYPES
from ..core.errors import did_you_mean
from ..core.library import holds_gradient
from .arguments import Attributes, Redirect
from .declaration import Entry, describe

CONFIG = pydantic.ConfigDict(
    strict=True, frozen=True, extra="forbid", validate_default=True, protected_namespaces=()
)

# A training loop repeats its attributes, and validating them is a tenth of a small call.
REMEMBERED_TYPES = ("int", "bool", "str", "dtype")
REMEMBERED_CALLS = 256
# Values of these types cannot change, so calls may share them.
SCALARS = frozenset((type(None), bool, int, float, str, *map(type, DTYPES.values())))
PYTHON_TYPES = {"int": int, "float": float, "bool": bool, "str": str, "dtype": np.dtype}
# Paddle's programs give these to many ops. They choose among its own kernels, and change no result.
PADDLE_KERNEL_HINTS = frozenset(
    ("use_mkldnn", "use_onednn", "use_cudnn", "use_gpudnn", "use_quantizer")
) | {"mkldnn_data_type", "onednn_data_type"}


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

    def __init__(
        self,
        op_name: str,
        entry: Entry,
        model: type[pydantic.BaseModel] | None,
        attr_names: tuple[str, ...],
    ) -> None:
        self.entry, self.declared = entry, model is None
        self.model = model or build_model(op_name, entry)
        self.input_names = tuple(entry.inputs)
        self.names = (*entry.inputs, *attr_names)
        self.name_set = frozenset(self.names)
        parts: dict[str, Any] = {**entry.inputs, **entry.attrs}
        self.legacy = {spec.legacy: name for name, spec in parts.items() if spec.legacy}
        self.legacy_tensors = {a.legacy_tensor: name for name, a in entry.attrs.items()}
        self.attr_names = attr_names
        self.attr_set = frozenset(self.attr_names)
        own = "out" in self.name_set or "out" in self.legacy
        self.usual_keywords = self.attr_set if own else self.attr_set | {"out"}
        self.input_count = len(entry.inputs)
        self.absent = (None,) * self.input_count
        self.validate = self.model.__pydantic_validator__.validate_python
        self.takes_floats = bool(model) or any("float" in a.type for a in entry.attrs.values())
        # Equal floats may differ (0.0 and -0.0), and a user's own validators may have state.
        exact = model is None and all(a.type in REMEMBERED_TYPES for a in entry.attrs.values())
        remember = functools.lru_cache(REMEMBERED_CALLS, typed=True)
        self.quick_attributes = remember(self.attributes) if exact else self.attributes
        self.shared_attributes = remember(lambda *key: Attributes(self.attr_names, key, True))

    def fields(self) -> dict[str, tuple[Any, Any]]:
        """Each attribute's plain Python type and its pydantic field."""
        found = {}
        for name, field in self.model.model_fields.items():
            kind: Any = field.annotation
            if (attr := self.entry.attrs.get(name)) is not None:
                kind = PYTHON_TYPES[attr.scalar_type]
                kind = int | float if attr.int_or_float else kind
                kind = kind | list[kind] if attr.one_or_list else kind
                kind = list[kind] if attr.is_list else kind
                kind = kind | None if attr.nullable else kind
            found[name] = kind, field
        return found

    def bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Sequence[Any], Attributes, Any]:
        """The inputs in order (None where absent), the attributes by name, and `out=`."""
        out, count = None, self.input_count
        if kwargs and not self.attr_set.issuperset(kwargs):
            args, kwargs, out = self.rearrange(args, kwargs)
        rest = args[count:]
        inputs = args[:count] if rest else (args + self.absent)[:count]
        try:
            return inputs, self.quick_attributes(*rest, **kwargs), out
        except (pydantic.ValidationError, TypeError):  # An array cannot be hashed.
            pass
        return inputs, self.convert(self.by_name(rest, kwargs), inputs, out), out

    def attributes(self, /, *args: Any, **kwargs: Any) -> Attributes:
        given = self.by_name(args, kwargs) if args else kwargs
        # pydantic would read such a tensor as a float without a word.
        if self.takes_floats and holds_gradient(tuple(given.values())):
            name = next(name for name, value in given.items() if holds_gradient(value))
            raise ValueError(f"{name} is an attribute, so it gets no gradient; pass its .detach()")
        return self.validated(given)

    def validated(self, given: dict[str, Any]) -> Attributes:
        found = self.validate(given).__dict__
        return self.share([found[name] for name in self.attr_names])

    def share(self, values: list[Any]) -> Attributes:
        """Valid values as `Attributes`, which are shared if they can be."""
        items = values
        if self.declared and tuple in map(type, values):  # Its items have one declared type.
            items = [x for value in values for x in (value if type(value) is tuple else (value,))]
        if SCALARS.issuperset(map(type, items)):
            signs = [math.copysign(1, item) for item in items if type(item) is float]
            return self.shared_attributes(*values, *signs)
        return Attributes(self.attr_names, values, shared=False)

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Attributes that were given by position and by name, all by name."""
        given = dict(zip(self.attr_names, args, strict=False), **kwargs)
        if len(given) < len(args) + len(kwargs):
            raise self.surplus(self.absent + args, kwargs)
        return given

    def rearrange(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any], Any]:
        """The same call with its inputs by position, only attributes by name, and `out=` apart."""
        if self.usual_keywords.issuperset(kwargs):
            named = dict(kwargs)
            return args, named, named.pop("out")
        named, out = self.translate(kwargs)
        rest = tuple(named.pop(name, None) for name in self.input_names[len(args) :])
        if not self.attr_set.issuperset(named):
            raise self.surplus(args, named)
        return args + rest, named, out

    def surplus(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TypeError:
        for name in self.names[: len(args)]:
            if name in kwargs:
                return TypeError(f"{name} was given twice")
        return TypeError(f"takes at most {self.signature()}, got {len(args)} arguments")

    def signature(self) -> str:
        return f"({', '.join(self.names)})"

    def translate(self, kwargs: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Replace legacy names, and take out `out=`. The op's own names come first."""
        named: dict[str, Any] = {}
        out = None
        outputs = [spec.legacy for spec in self.entry.outputs.values()]
        by_legacy_name, as_tensors = {}, {}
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
            elif key in self.legacy_tensors:
                as_tensors[self.legacy_tensors[key]] = value
            elif key not in PADDLE_KERNEL_HINTS:
                hint = did_you_mean(key, self.names) or f"; it takes {self.signature()}"
                raise TypeError(f"has no argument {key!r}{hint}")
        # As in Paddle, the tensor wins over a plain value.
        if as_tensors:
            named |= {name: value for name, value in as_tensors.items() if value is not None}
        if by_legacy_name:
            if out is not None:
                raise TypeError("out was given twice, once by its legacy name")
            out = tuple(by_legacy_name.get(name or "") for name in outputs)
        return named, out

    def convert(self, given: dict[str, Any], inputs: Sequence[Any], out: Any) -> Attributes:
        """Validate attributes that are not plain Python values, or say what is wrong with them."""
        values = {}
        for name, value in given.items():
            attr = self.entry.attrs.get(name)
            if attr and attr.if_array and (isinstance(value, (list, tuple)) or has_axes(value)):
                arguments = dict(zip(self.input_names, inputs, strict=True), **given)
                arguments |= {} if out is None else {"out": out}
                raise Redirect(attr.if_array, name, arguments)
            scalar = attr is not None and "list" not in attr.type
            try:
                if not (scalar and has_axes(value)):
                    value = plain(value)
                elif set(value.shape) == {1}:
                    value = np.ravel(plain(value)).item()
            except (TypeError, RuntimeError) as error:  # Such as a tracer's, which has no value.
                raise TypeError(f"{name} is an attribute, so it must be known: {error}") from None
            values[name] = value
        try:
            return self.validated(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
        where = "".join(f"[{key}]" if i else str(key) for i, key in enumerate(problem["loc"]))
        wrong_kind = problem["type"] == "missing" or problem["type"].endswith("_type")
        raise (TypeError if wrong_kind else ValueError)(f"{where} {describe(problem)}".strip())


def has_axes(value: Any) -> bool:
    return not isinstance(value, type) and len(getattr(value, "shape", ())) > 0
