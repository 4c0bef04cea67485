"""One op: its declaration, its meta function and its kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.backend import BACKEND_NAMES
from ..core.dtypes import DTYPES, names
from ..core.errors import NoKernelError, RegistryError
from ..core.first_use import Lazy
from ..core.results import result_type
from .contract import positional
from .folder import Folder

if TYPE_CHECKING:  # They import pydantic.
    import pydantic

    from .declaration import Entry
    from .schema import Schema


@dataclass(frozen=True, slots=True)
class Kernel:
    function: Callable[..., Any]
    # The function, taking the attributes by position.
    call: Callable[..., Any]
    strided: bool
    replay: bool
    # The file and line that registered it.
    origin: str


@dataclass(frozen=True, slots=True)
class InputSpec:
    """An input's declaration, in the form that each call reads fastest."""

    index: int
    name: str
    dtypes: frozenset[np.dtype]
    optional: bool
    is_list: bool


class Op:
    """An op from a folder, or from `define_op`, which gives its `functions` instead."""

    def __init__(
        self,
        name: str,
        entry: Entry,
        origin: str,
        folder: Folder | None = None,
        functions: dict[str, Any] | None = None,
        model: type[pydantic.BaseModel] | None = None,
    ) -> None:
        self.name = name
        self.entry = entry
        self.origin = origin
        self.folder = folder
        self.functions = functions or {}
        self.model = model
        self.inputs = tuple(
            InputSpec(i, n, frozenset(spec.dtypes or DTYPES.values()), spec.optional, spec.list)
            for i, (n, spec) in enumerate(entry.inputs.items())
        )
        self.attr_names = tuple(model.model_fields if model else entry.attrs)
        self.output_names = tuple(entry.outputs)
        self.single_output = len(entry.outputs) == 1
        # The attribute by which a caller asks for the output's rows as a tuple, if there is one.
        self.tuple_if = entry.outputs[self.output_names[0]].tuple_if
        # Whether this is a built-in that a user's op of its name replaces with no `override`.
        self.gives_way = False
        self.has_lists = any(s.list for s in (*entry.inputs.values(), *entry.outputs.values()))
        self.autocast = entry.autocast
        self.can_be_deterministic = "deterministic" in self.attr_names
        # The input or attribute whose dtype keys the kernel; with neither, the first output's does.
        self.dispatch = entry.dispatch or next(iter(entry.inputs), None)
        self.dispatch_index = next((s.index for s in self.inputs if s.name == self.dispatch), None)
        self.kernels: dict[str, dict[np.dtype, Kernel]] = {name: {} for name in BACKEND_NAMES}
        self.forget_plans()

    def forget_plans(self) -> None:
        """Drop what `dispatch` remembers of earlier calls, which it reads with no lock.

        What a running call is about to remember goes into the old tables.
        """
        self.plans: dict[tuple[Any, ...], Any] = {}
        self.routes: dict[tuple[Any, ...], Any] = {}
        self.shortcuts: list[Callable[..., Any]] = []
        self.shortcut_to_planning: Callable[..., Any] | None = None
        self.calls = 0

    @Lazy
    def schema(self) -> Schema:
        from .schema import Schema

        return Schema(self.name, self.entry, self.model, self.attr_names)

    @Lazy
    def named(self) -> Callable[[Iterable[Any]], Any]:
        """Makes the named tuple of several outputs."""
        return partial(tuple.__new__, result_type(self.name, self.output_names))

    @Lazy
    def meta(self) -> Callable[..., Any]:
        """The meta function, taking the attributes by position."""
        function = self.function("meta")
        if function is None:
            raise RegistryError(f"{self.name}: {self.origin} has no meta.py")
        what = f"{self.name}: the meta function"
        return positional(function, what, (), tuple(self.entry.inputs), self.attr_names)

    def function(self, part: str) -> Callable[..., Any] | None:
        """The op's "meta", "reference" or "samples" function, if it has one."""
        module = self.folder.module(part) if self.folder else None
        if module is None:
            return self.functions.get(part)
        if not hasattr(module, self.name):
            raise RegistryError(f"{self.name}: {module.__file__} must define {self.name}()")
        return getattr(module, self.name)

    def rule(self, part: str) -> Callable[..., Any] | None:
        """The op's "batch" or "tangent" function. Such a file may serve only some of a folder."""
        if self.folder and part not in self.functions:
            self.functions[part] = getattr(self.folder.module(part), self.name, None)
        return self.functions.get(part)

    def meta_function(self, name: str) -> Callable[..., Any]:
        """Another function of the op's `meta.py`, which its entry names."""
        function = getattr(self.folder and self.folder.module("meta"), name, None)
        if function is None:
            raise RegistryError(f"{self.name}: {self.origin} names {name}(), which meta.py lacks")
        return function

    def kernels_of(self, backend: str) -> dict[np.dtype, Kernel]:
        """A backend's kernels by dtype. The first call imports the backend's files."""
        if self.folder is not None and backend not in self.folder.loaded:
            self.folder.load_kernels(backend)
        return self.kernels[backend]

    def check_key(self, backend: str, dtype: np.dtype, origin: str, override: bool) -> None:
        """Raise unless a kernel may be registered for this backend and dtype."""
        spec, taken = self.entry.inputs.get(self.dispatch or ""), self.kernels[backend].get(dtype)
        if spec is not None and spec.dtypes and dtype not in spec.dtypes:
            raise RegistryError(
                f"{self.name}: {origin} registers {dtype}, but {self.origin} declares "
                f"{self.dispatch} as {names(spec.dtypes)}"
            )
        if taken and not override:
            raise RegistryError(
                f"{self.name}: the {backend} kernel for {dtype} is registered twice, at "
                f"{taken.origin} and at {origin}; override=True replaces it"
            )

    def find_kernel(self, backend: str, dtype: np.dtype) -> Kernel:
        kernels = self.kernels_of(backend)
        if kernel := kernels.get(dtype):
            return kernel
        if kernels:
            there = f"it has {names(kernels)}"
        else:
            tables = ((other, self.kernels_of(other)) for other in BACKEND_NAMES)
            others = [f"{other} kernels for {names(table)}" for other, table in tables if table]
            there = f"it has {' and '.join(others) or 'no kernels yet'}"
        argument = f" (the dtype of {self.dispatch})" if self.dispatch else ""
        raise NoKernelError(f"{self.name} has no {backend} kernel for {dtype}{argument}; {there}")
