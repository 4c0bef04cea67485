"""Find the declarations in Paddle's YAML files.

File names and keys have changed between versions, so a declaration is known by its content.
"""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...registry import yaml_file
from .errors import PortError

Fields = dict[str, Any]

# The files that `ops.yaml` and its like refer to.
COMPANION = re.compile(r"backward|_bw_|compat")
# An op's name in op_compat.yaml, with the name it had before: `add_n (sum)`.
RENAMED = re.compile(r"\s*(\w+)\s*(?:\(\s*(\w+)\s*\))?\s*")


@dataclass(frozen=True)
class PaddleOp:
    """One op or backward op, as its file has it."""

    name: str
    path: Path
    fields: Fields


class PaddleFiles:
    """The ops under a folder, or those of one file, with their backward ops and legacy names."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.ops: list[PaddleOp] = []
        self._backward: dict[str, list[PaddleOp]] = defaultdict(list)
        self._compat: dict[str, Fields] = defaultdict(dict)
        paths = yaml_files(source) + yaml_files(source, "*/") if source.is_dir() else [source]
        for path in sorted(paths, key=is_not_dense):
            self._read(path, with_ops=True)
        for path in companions(source):
            if path not in paths:
                self._read(path, with_ops=False)
        if not self.ops:
            raise PortError(
                f"{source} declares no ops; give Paddle's paddle/phi/ops/yaml folder, or a file "
                "like its ops.yaml, a list of items with `op`, `args` and `output`"
            )

    def op(self, name: str) -> PaddleOp:
        """The first op of that name: the one in ops.yaml, if it is there."""
        for op in self.ops:
            if op.name == name:
                return op
        close = [new for new, compat in self._compat.items() if compat.get("legacy") == name]
        close += difflib.get_close_matches(name, {op.name for op in self.ops})
        hint = f"; did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise PortError(f"{self.source} declares no op {name!r}{hint}")

    def backward(self, op: PaddleOp, name: str) -> PaddleOp | None:
        """A backward op. Several files may have the name: the one that goes with `op`'s wins."""
        found = self._backward.get(name, [])

        def distance(other: PaddleOp) -> tuple[bool, bool]:
            return family(other.path) != family(op.path), is_not_dense(other.path)

        return min(found, key=distance, default=None)

    def compat(self, op: PaddleOp) -> Fields:
        """What op_compat.yaml says of `op`, with its former name under `legacy`."""
        return self._compat.get(op.name) or self._compat.get(op.name.removesuffix("_"), {})

    def _read(self, path: Path, with_ops: bool) -> None:
        items = yaml_file.read(path, unique_keys=False)
        for fields in items if isinstance(items, list) else []:
            if not isinstance(fields, dict):
                continue
            name = fields.get("op", fields.get("api"))
            if backward := fields.get("backward_op", fields.get("backward_api")):
                self._backward[str(backward)].append(PaddleOp(str(backward), path, fields))
            elif name is not None and ("args" in fields or "output" in fields):
                if with_ops:
                    self.ops.append(PaddleOp(str(name), path, fields))
            elif isinstance(name, str) and (match := RENAMED.fullmatch(name)):
                self._compat[match[1]] |= fields | ({"legacy": match[2]} if match[2] else {})


def yaml_files(folder: Path, prefix: str = "") -> list[Path]:
    """ops.yaml comes first."""
    paths = [*folder.glob(prefix + "*.yaml"), *folder.glob(prefix + "*.yml")]
    return sorted(
        (path for path in paths if path.is_file() and path.name != "registry.yaml"),
        key=lambda path: (family(path)[1] != "", path),
    )


def is_not_dense(path: Path) -> bool:
    """Whether a file repeats the dense ops' names for another kind of tensor."""
    return family(path)[1] in ("sparse", "strings")


def companions(source: Path) -> list[Path]:
    """The backward and compat files beside `source`, and in the rest of Paddle's tree around it.

    That tree is the folder with op_compat.yaml, and its subfolders such as `inconsistent`.
    """
    folder = source if source.is_dir() else source.parent
    paths = yaml_files(folder)
    for root in (folder, folder.resolve().parent):
        if (root / "op_compat.yaml").exists():
            paths += yaml_files(root) + yaml_files(root, "*/")
            break
    return [path for path in dict.fromkeys(paths) if COMPANION.search(path.name)]


def family(path: Path) -> tuple[Path, str]:
    """What `sparse_ops.yaml` and `sparse_backward.yaml` have in common."""
    return path.parent, re.sub(r"_?(ops|api|backward|bw_api)$", "", path.stem)
