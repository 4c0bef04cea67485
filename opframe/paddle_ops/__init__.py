"""Builds Paddle's custom ops from their sources, and registers them as ordinary ops.

`include/` is our `paddle/extension.h`, and `runtime/` the C++ behind it. Python calls one function
of the built library, which calls back for memory and for Paddle's functions on tensors.
"""
