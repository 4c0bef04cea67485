"""How a kernel fared, in words."""

import dataclasses
import sysconfig
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import CompileError
from ...registry.op import Op
from .guard import FaultError

NOT_THE_USERS = (Path(__file__).parents[2], *map(sysconfig.get_path, ("stdlib", "purelib")))


@dataclasses.dataclass
class Outcome:
    """How one kernel fared, or else all of a backend's, or the op as a whole."""

    op: Op
    backend: str | None
    dtype: np.dtype | None
    seed: int
    tolerance: float | None
    stand_in: bool = False
    runs: int = 0
    # What was being tried last, and what went wrong with it.
    case: str = ""
    failure: str = ""
    skipped: list[str] = dataclasses.field(default_factory=list)
    # The transforms that it was tried under.
    transforms: list[str] = dataclasses.field(default_factory=list)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `check_op` that repeat it."""
        options = {
            "backends": self.backend and [self.backend],
            "dtypes": None if self.dtype is None else [str(self.dtype)],
            "seed": self.seed,
            "tolerance": self.tolerance,
            "stand_in": self.stand_in or None,
        }
        return {name: value for name, value in options.items() if value is not None}

    def __str__(self) -> str:
        parts = self.op.name, self.backend, self.dtype
        title = " ".join(str(part) for part in parts if part is not None)
        if self.failure:
            return f"{title}: FAILED: {self.failure}" + (self.case and f"\n  case: {self.case}")
        notes = [f"ok, {self.runs} runs"] if self.runs else []
        notes += [f"under {', '.join(self.transforms)}"] if self.transforms else []
        return f"{title}: {'; '.join(notes + [f'SKIPPED {what}' for what in self.skipped])}"


def explain(error: Exception) -> str:
    """A fault in our words; any other error with its type and the user's line that raised it."""
    if isinstance(error, (FaultError, CompileError)):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [
        frame
        for frame in frames
        if not frame.filename.startswith("<frozen")
        and not any(Path(frame.filename).is_relative_to(str(folder)) for folder in NOT_THE_USERS)
    ]
    where = f" (at {theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"
