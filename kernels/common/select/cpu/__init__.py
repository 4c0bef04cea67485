"""The selecting blocks on the CPU. Both are built on one partial sort of a row's keys."""

from .best import top_k
from .ranks import at_ranks

__all__ = ["at_ranks", "top_k"]
