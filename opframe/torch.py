"""Importing this makes every op, present or future, `torch.ops.opframe.<op>` too."""

from .interop.torch import operators  # noqa: F401

__all__: list[str] = []
