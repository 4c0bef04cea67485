"""Where the elements of a broadcast or strided array are, and the arguments of layout.cuh."""

import functools
import math
import struct

import opframe

# The (length, stride) of each axis, innermost first. Strides are in elements.
Axes = tuple[tuple[int, int], ...]
CONTIGUOUS = 0
POSITION_BITS = (32, 64)


@functools.lru_cache(maxsize=256)
def merged_axes(shape: tuple[int, ...], strides: tuple[int, ...], whole: tuple[int, ...]) -> Axes:
    """The fewest axes, but one at least, that walk an array as if it were broadcast to `whole`."""
    axes: list[tuple[int, int]] = []
    for back, length in enumerate(reversed(whole), 1):
        stride = strides[-back] if back <= len(shape) and shape[-back] != 1 else 0
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = axes[-1][0] * length, axes[-1][1]
        elif length != 1:
            axes.append((length, stride))
    return tuple(axes) or ((1, 1),)


def contiguous_axes(shape: tuple[int, ...], whole: tuple[int, ...]) -> Axes:
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return merged_axes(shape, strides, whole)


def position_bits(size: int) -> int:
    return POSITION_BITS[size >= 2**32]


def divisor(size: int, bits: int) -> bytes:
    return struct.pack("2I" if bits == 32 else "2Q", size, (2**bits - 1) // size)


@functools.lru_cache(maxsize=256)
def packed(axes: Axes, bits: int) -> bytes:
    """A `Layout<bits>`."""
    *inner, (_, outer_stride) = axes
    parts = (divisor(length, bits) + struct.pack("q", stride) for length, stride in inner)
    return struct.pack("iq", len(inner), outer_stride) + b"".join(parts)


def layout_of(x: opframe.Tensor, whole: tuple[int, ...]) -> tuple[int, bytes]:
    """The BITS and the `Layout` of `x` as broadcast to `whole`, which is not empty."""
    axes = merged_axes(x.shape, x.strides, whole)
    if len(axes) == 1 and axes[0][1] == 1:
        return CONTIGUOUS, b""
    bits = position_bits(math.prod(whole))
    return bits, packed(axes, bits)
