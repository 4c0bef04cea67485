"""What the meta functions of backward ops check."""

import opframe


def check_like(name: str, given: opframe.TensorMeta, wanted: opframe.TensorMeta) -> None:
    """Hold an input to the forward op's output, in which a size of None can be any."""
    if given.dtype != wanted.dtype:
        raise TypeError(f"{name} must have dtype {wanted.dtype}, got {given.dtype}")
    if len(given.shape) != len(wanted.shape) or any(
        size is not None and size != actual
        for size, actual in zip(wanted.shape, given.shape, strict=True)
    ):
        raise ValueError(f"{name} must have shape {wanted.shape}, got {given.shape}")
