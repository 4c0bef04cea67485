"""What programs rely on may grow, but never change or go.

`python -m tests.test_public_api` adds what is new to the pinned file, and changes nothing in it.
"""

import inspect
import json
from collections.abc import Sequence
from pathlib import Path

import typer

import opframe
import opframe.testing
from opframe.registry import lookup
from opframe.tools import cli

PINNED = Path(__file__).parent / "data" / "public_api.json"
# Members that the layers share, and that the classes' docstrings call opframe's own.
INTERNAL = {
    *(
        "allocate",
        "allocate_zeros",
        "capacity",
        "contiguous",
        "copy",
        "join",
        "launcher",
        "plan",
        "targets",
    ),
    *("address", "byte_strides", "library", "owner", "tracked", "view", "covering_variants"),
}


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return [f"*, {p}" if p.kind is p.KEYWORD_ONLY else str(p) for p in bare if p.name != "self"]


def current_api():
    """Each public name, with its parameters in order if it has any."""
    api = {}
    for module in (opframe, opframe.half, opframe.testing):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            api[path] = parameters(value) if inspect.isfunction(value) else []
            if inspect.isclass(value) and issubclass(value, Exception):
                bases = (ValueError, RuntimeError, opframe.BackendError, opframe.OpError)
                api |= {f"{path} is {b.__name__}": [] for b in bases if issubclass(value, b)}
            elif inspect.isclass(value):
                for key, member in inspect.getmembers(value):
                    if (
                        not key.startswith("_")
                        and key not in INTERNAL
                        and not hasattr(Sequence, key)
                    ):
                        is_method = inspect.isfunction(member)
                        api[f"{path}.{key}"] = parameters(member) if is_method else []
    for kind in (opframe.CUDAPlace, opframe.CudaKernel, opframe.TensorMeta):
        api[f"opframe.{kind.__name__}"] = parameters(kind)
    for name in opframe.list_ops():
        op = lookup.find(name)
        api[f"opframe.ops.{name}"] = parameters(getattr(opframe.ops, name))
        api[f"run {name}"] = list(op.schema.names)
        api[f"run {name} gives {', '.join(op.output_names)}"] = []
        api[f"run {name} takes"] = [str(dtype) for dtype in op.kernels_of("cuda")]
    for name, command in typer.main.get_command(cli.app).commands.items():
        api |= {f"opframe {name} {flag}": [] for option in command.params for flag in option.opts}
    return api


def test_nothing_that_is_pinned_has_changed():
    api = current_api()
    for name, pinned in json.loads(PINNED.read_text()).items():
        assert name in api
        if name.endswith(" takes"):
            assert set(pinned) <= set(api[name]), name
            continue
        if name.startswith("run "):
            assert api[name][: len(pinned)] == pinned, name
            continue
        by_position = [p for p in pinned if not p.startswith("*")]
        assert api[name][: len(by_position)] == by_position, name
        assert set(pinned) <= set(api[name]), name
        assert all("=" in p or p.startswith("*") for p in set(api[name]) - set(pinned)), name


def test_all_of_the_framework_is_pinned():
    unpinned = current_api().keys() - json.loads(PINNED.read_text()).keys()
    assert [name for name in unpinned if not name.startswith(("run ", "opframe.ops."))] == []


if __name__ == "__main__":
    pinned = current_api() | json.loads(PINNED.read_text())
    lines = (f" {json.dumps(name)}: {json.dumps(pinned[name])}" for name in sorted(pinned))
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
