"""The shape of the output of nonzero."""

import opframe


def nonzero(x: opframe.TensorMeta, as_tuple: bool, length: int | None) -> opframe.TensorMeta:
    return opframe.TensorMeta(positions_shape(len(x.shape), as_tuple, length), "int64")


def positions_shape(axes: int, as_tuple: bool, rows: int | None) -> tuple:
    """A tuple of no arrays could not say whether a scalar is zero, so there it has one axis."""
    return (axes or 1, rows) if as_tuple else (rows, axes)
