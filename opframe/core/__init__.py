"""Tensors, places, dtypes and errors, and the interfaces of backends and array libraries."""

VERSION = "0.2.0"
