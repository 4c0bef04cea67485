"""Everything that a port will write, checked before any of it is, and saved whole or not at all."""

import contextlib
import os
import shutil
from pathlib import Path

from ...core.errors import RegistryError
from ...registry import declaration, yaml_file
from ...registry.loader import REGISTRY_FILE
from ...registry.schema import Schema
from . import registry_text, skeleton
from .entry import Port
from .errors import PortError
from .paddle_files import Fields


def check_loads(port: Port) -> None:
    """Put the entries through the loader, as the text that would be written."""
    text = registry_text.add_entries("", {entry.name: entry.fields for entry in port.entries})
    try:
        for name, entry in declaration.parse_registry(text.encode(), "its entry").items():
            Schema(name, entry, None, tuple(entry.attrs))
    except (RegistryError, NameError) as error:  # pydantic refuses a field's name with the latter
        raise PortError(str(error)) from None


class Plan:
    """New entries for `root`'s registry.yaml, and new files under its kernels/."""

    def __init__(self, root: Path, calls_paddle: bool = False) -> None:
        self.root = root
        self.calls_paddle = calls_paddle
        self.registry = root / REGISTRY_FILE
        self.entries: dict[str, Fields] = {}
        self.files: dict[Path, str] = {}
        self._before = self._read()
        self._existing = yaml_file.parse(self._before, str(self.registry)) or {"format": 1}
        if not isinstance(self._existing, dict) or self._existing.get("ops"):
            declaration.parse_registry(self._before, str(self.registry))
        self._existing["ops"] = self._existing.get("ops") or {}

    def add(self, port: Port) -> None:
        """Take on an op and its backward op, unless that would replace anything."""
        for entry in port.entries:
            if entry.name in self._existing["ops"] or entry.name in self.entries:
                raise PortError(f"{self.registry} already has {entry.name}")
        folders = [self.root / "kernels" / entry.name for entry in port.entries]
        texts = skeleton.op_files(port.entries, self.calls_paddle)
        files = {folders[0] / name: text for name, text in texts.items()}
        # A backward op's own folder would be loaded instead of the new files.
        for path in [*files, *(folder / "meta.py" for folder in folders[1:])]:
            if os.path.lexists(path):
                raise PortError(f"{path} already exists; move it away, or choose another --to")
        self.entries |= {entry.name: entry.fields for entry in port.entries}
        self.files |= files

    def new_registry(self) -> bytes:
        """The new registry.yaml, proved to load and to hold the old entries and the new."""
        try:
            content = registry_text.add_entries(self._before.decode(), self.entries).encode()
        except UnicodeDecodeError:
            raise PortError(f"{self.registry} must be saved as UTF-8") from None
        expected = self._existing | {"ops": self._existing["ops"] | self.entries}
        with contextlib.suppress(RegistryError):
            if yaml_file.parse(content, str(self.registry)) == expected:
                declaration.parse_registry(content, str(self.registry))
                return content
        if self._before:
            declaration.parse_registry(self._before, str(self.registry))
        raise PortError(
            f"cannot add to {self.registry} as it is laid out; port to an empty folder, and copy "
            "the entry from there"
        )

    def save(self) -> None:
        content = self.new_registry()
        with contextlib.ExitStack() as undo:
            try:
                for path, text in self.files.items():
                    create(path, text.encode(), undo)
                self._replace_registry(content, undo)
            except OSError as error:
                raise PortError(f"cannot write {error.filename}: {error.strerror}") from None
            undo.pop_all()

    def _read(self) -> bytes:
        return yaml_file.read_bytes(self.registry) if os.path.lexists(self.registry) else b""

    def _replace_registry(self, content: bytes, undo: contextlib.ExitStack) -> None:
        target = self.registry.resolve()
        if not target.exists():
            create(target, content, undo)
            return
        if not os.access(target, os.W_OK):
            raise PortError(f"{self.registry} is read-only")
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        create(draft, content, undo)
        shutil.copymode(target, draft)
        if self._read() != self._before:
            raise PortError(f"{self.registry} changed while porting; run the command again")
        draft.replace(target)


def create(path: Path, content: bytes, undo: contextlib.ExitStack) -> None:
    """Write a file that must not exist yet, and tell `undo` how to remove all that this made."""
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(folder.rmdir)
    with path.open("xb") as file:
        undo.callback(path.unlink)
        file.write(content)
