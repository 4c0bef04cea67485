"""torch: its tensors, its autograd, and our ops as its operators."""

from .arrays import LIBRARY

__all__ = ["LIBRARY"]
