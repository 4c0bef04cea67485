"""The disk cache of compiled kernels, for every backend.

It is only ever a shortcut: an entry that is missing, damaged or cannot be written costs a compile.
"""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

import platformdirs

DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    """Where compiled kernels are kept."""
    chosen = os.path.expanduser(os.environ.get("OPFRAME_CACHE_DIR", ""))
    return Path(chosen or platformdirs.user_cache_dir("opframe"))


def key(*parts: object) -> str:
    """Name an entry by the `repr` of everything that its content depends on."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def load(backend: str, name: str) -> bytes | None:
    """The entry's content, or None if it is absent or not whole."""
    try:
        stored = (directory() / backend / name).read_bytes()
    except OSError:
        return None
    digest, content = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == digest else None


def store(backend: str, name: str, content: bytes) -> None:
    """Save an entry, if the cache can be written. Other processes see all of it or none."""
    folder = directory() / backend
    draft = folder / f"{uuid.uuid4().hex}.tmp"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(folder / name)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
