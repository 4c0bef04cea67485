"""Where ops come from: a folder with a `registry.yaml`, a package, or `define_op`."""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from ..core.errors import OpTypeError, RegistryError, did_you_mean
from ..core.first_use import setting_up
from . import declaration, stand_ins, table, yaml_file
from .folder import FOLDERS, Folder
from .op import Op

REGISTRY_FILE = "registry.yaml"
ENTRY_POINT_GROUP = "opframe.ops"
BY_NAME_SETTINGS = ("populate_by_name", "validate_by_name")
# `define_op` takes a function for these keys, where a folder would have one in a file.
FUNCTION_KEYS = ("batch", "tangent", "additive")
PACKAGE = Path(__file__).parents[1]
# A wheel has the built-in ops inside the package; a checkout has them beside it.
BUILTIN_ROOT = PACKAGE if (PACKAGE / REGISTRY_FILE).is_file() else PACKAGE.parent

STARTED: set[str] = set()
PACKAGE_NUMBERS = itertools.count()


def load_ops(folder: str | os.PathLike[str], *, override: bool = False) -> list[str]:
    """Add the ops of `folder/registry.yaml`, and return their names. On an error, none is added.

    An op's files are in `folder/kernels/<op>/` or `folder/<op>/`; a `backward` op with no folder of
    its own is in its forward op's. An op that is already there is an error, unless it gives way or
    `override` is set: then it is replaced, and its files are imported afresh.
    """
    root = folder_of(Path(folder)).resolve()
    load_builtin_ops()
    # A package of its own lets the folders import each other, and clashes with no other name.
    package = f"opframe_ops_{next(PACKAGE_NUMBERS)}"
    ops = read_folder(root, package)
    spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(root)]
    sys.modules[package] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    table.add(ops, override)
    return [op.name for op in ops]


def folder_of(path: Path) -> Path:
    """The folder of ops that a user means, by its own path or by that of its `registry.yaml`."""
    path = path.expanduser()
    if path.name == REGISTRY_FILE:
        return path.parent
    if path.is_file():
        raise RegistryError(f"{path} is a file; give the folder that holds {REGISTRY_FILE}")
    return path


def read_folder(root: Path, package: str) -> list[Op]:
    file = root / REGISTRY_FILE
    content = yaml_file.read_bytes(file)
    declared = declaration.parse_file(content, str(file))
    entries = declared.ops

    def refuse(message: str, *keys: str) -> RegistryError:
        where = declaration.place_in_file(content, str(file), ("ops", *keys))
        return RegistryError(f"{where}: {message}")

    forward_of = {entry.backward: name for name, entry in entries.items()}

    def own_path(name: str) -> Path | None:
        choices = (Path("kernels", name), Path(name))
        return next((path for path in choices if (root / path / "meta.py").is_file()), None)

    ops: list[Op] = []
    folders: dict[str, Folder] = {}
    known = [*entries, *table.OPS, *table.BUILTIN]
    for name, entry in entries.items():
        owners = [name]
        while (path := own_path(owners[-1])) is None:
            if forward_of.get(owners[-1], name) in owners:
                wanted = root / "kernels" / name / "meta.py"
                raise refuse(f"the op's folder, with {wanted}, is missing", name)
            owners.append(forward_of[owners[-1]])
        links = [(attr.if_array, ["attrs", key, "if_array"]) for key, attr in entry.attrs.items()]
        for other, keys in [(entry.backward, ["backward"]), (entry.tangent, ["tangent"]), *links]:
            if other is not None and other not in known:
                raise refuse(f"there is no op {other!r}{did_you_mean(other, known)}", name, *keys)
        inner = ".".join((package, *path.parts))
        folder = folders.setdefault(inner, Folder(root / path, inner))
        op = folder.ops[name] = Op(name, entry, str(file), folder)
        op.gives_way = package == "opframe" and name not in declared.reserved
        ops.append(op)
    FOLDERS.update(folders)
    return ops


@setting_up()
def load_builtin_ops() -> None:
    """Those that give way get their names in `load_plugins`, as a package may have the same."""
    if "builtin" not in STARTED:
        table.BUILTIN.update((op.name, op) for op in read_folder(BUILTIN_ROOT, "opframe"))
        table.add([op for op in table.BUILTIN.values() if not op.gives_way], override=True)
        STARTED.add("builtin")


@setting_up()
def load_plugins() -> None:
    """Import each `opframe.ops` entry point. One that is broken must not hide the other ops."""
    if "plugins" in STARTED:
        return
    STARTED.add("plugins")
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            target = entry_point.load()
            if callable(target):
                target()
            for folder in getattr(target, "__path__", ()):
                if Path(folder, REGISTRY_FILE).is_file():
                    load_ops(folder)
                elif Path(folder, "kernels").is_dir() and not defines_ops(folder):
                    raise RegistryError(
                        f"there is {Path(folder, 'kernels')} but no {Path(folder, REGISTRY_FILE)}; "
                        "ship that file as package data"
                    )
        except Exception as error:
            warnings.warn(f"the ops of {entry_point.value} did not load: {error!r}", stacklevel=2)
    taken = {name for op in table.OPS.values() for name in (op.name, op.entry.legacy)}
    table.add([op for op in table.BUILTIN.values() if op.name not in taken], override=False)


def defines_ops(folder: str) -> bool:
    return any(Path(op.origin).is_relative_to(folder) for op in table.OPS.values())


def define_op(
    name: str,
    *,
    meta: Callable[..., Any],
    inputs: Mapping[str, Any] | Sequence[str] = (),
    attrs: Mapping[str, Any] | type[pydantic.BaseModel] | None = None,
    outputs: Mapping[str, Any] | Sequence[str] = ("out",),
    reference: Callable[..., Any] | None = None,
    samples: Any = None,
    override: bool = False,
    torch_stand_ins: Sequence[stand_ins.StandIn] = (),
    **fields: Any,
) -> None:
    """Declare an op with no YAML and no folder. Then give it kernels with `register_kernel`.

    `inputs`, `attrs`, `outputs` and `fields` (`doc`, `dispatch`, `tags`, `backward`, ...) are those
    of a `registry.yaml` entry. Inputs and outputs may be just names, and `attrs` a pydantic model.
    `reference` and `samples` are what `opframe check` tests the op with. With `override`, an op of
    the same name is replaced, and its kernels go with it. `torch_stand_ins` are the operators that
    it serves under `opframe.torch.accelerate`.
    """
    frame = sys._getframe(1)
    origin = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    model = attrs if isinstance(attrs, type) and issubclass(attrs, pydantic.BaseModel) else None
    fields |= {
        "inputs": by_name(inputs, f"{name}: inputs"),
        "attrs": {} if model or attrs is None else attrs,
        "outputs": by_name(outputs, f"{name}: outputs"),
    }
    functions = {key: fields.pop(key) for key in FUNCTION_KEYS if callable(fields.get(key))}
    try:
        for word in (str(name), *(model.model_fields if model else ())):
            declaration.check_name(word)
    except ValueError as error:
        raise RegistryError(f"define_op: the name {error}") from None
    entry = declaration.validate(
        declaration.Entry, fields, lambda keys: f"{name}: {'.'.join(map(str, keys))}"
    )
    try:
        entry.check_attribute_names(tuple(model.model_fields if model else entry.attrs))
    except declaration.Misplaced as error:
        raise RegistryError(f"{name}: {'.'.join(error.keys)}: {error}") from None
    if isinstance(entry.additive, str):
        raise RegistryError(f"{name}: additive: must be true, false or a function, got a name")
    for key, field in model.model_fields.items() if model else ():
        if key in entry.inputs:
            raise RegistryError(f"{name}: attrs.{key}: an input has this name too")
        # pydantic would drop a value that comes by the field's name, and use the default.
        by_either = model and any(map(model.model_config.get, BY_NAME_SETTINGS))
        if field.validation_alias not in (None, key) and not by_either:
            raise RegistryError(
                f"{name}: attrs.{key}: attributes go by name, not by alias; remove the alias "
                f"{field.validation_alias!r}, or set populate_by_name=True"
            )
    if not callable(meta):
        raise OpTypeError(f"{name}: meta must be a function, got {meta!r}")
    if isinstance(samples, Iterator):  # Each kernel's check reads them.
        samples = list(samples)
    functions |= {"meta": meta, "reference": reference, "samples": samples}
    functions[stand_ins.PART] = stand_ins.checked(torch_stand_ins, f"{name}: torch_stand_ins")
    load_builtin_ops()
    table.add([Op(name, entry, origin, functions=functions, model=model)], override)


def by_name(parts: Any, where: str) -> Any:
    """Inputs or outputs that are just names, as the mapping that an entry has."""
    names = [parts] if isinstance(parts, str) else parts
    if not isinstance(names, (list, tuple)):
        return parts
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise RegistryError(f"{where}: must be distinct names, or a mapping by name; got {parts!r}")
    return {name: {} for name in names}
