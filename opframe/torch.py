"""Importing this makes every op, present or future, `torch.ops.opframe.<op>` too.

torch's own functions are not touched until `accelerate` is called.
"""

from .interop.torch import operators  # noqa: F401
from .interop.torch.accelerate import accelerate

__all__ = ["accelerate"]
