"""The argument of a kernel that takes integers of any type."""

import opframe


def integers(tensor: opframe.Tensor | None) -> tuple[int, int]:
    """The members of an `Integers`, in ids.cuh."""
    if tensor is None:
        return 0, 0
    return tensor.ptr, tensor.dtype.itemsize * (-1 if tensor.dtype.kind == "i" else 1)
