"""Paddle: its tensors and its autograd."""

from .arrays import LIBRARY

__all__ = ["LIBRARY"]
