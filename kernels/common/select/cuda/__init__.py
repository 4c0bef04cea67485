"""The selecting blocks on the GPU. docs/ops/selecting.md says which rows take which path."""

from .ranks import at_ranks
from .top import top_k

__all__ = ["at_ranks", "top_k"]
