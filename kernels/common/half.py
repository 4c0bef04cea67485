"""float16 and bfloat16 for Numba, which has neither, so that one loop serves every dtype.

    @opframe.jit
    def double(x, out):
        for i in range(len(x)):
            half.store(out, i, 2 * half.load(x, i))

    double(half.view(x.data), half.view(out.data))

A half is viewed as a record whose one field holds its bits and is named for its type.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, register_jitable

RECORDS: dict[np.dtype, np.dtype] = {
    np.dtype(np.float16): np.dtype([("float16", np.uint16)], align=True),
    np.dtype(ml_dtypes.bfloat16): np.dtype([("bfloat16", np.uint16)], align=True),
}
u32 = np.uint32


def view(array: np.ndarray) -> np.ndarray:
    """`array` in a form that Numba takes: itself, unless it holds halves."""
    record = RECORDS.get(array.dtype)
    return array if record is None else array.view(record)


def accumulator(dtype: np.dtype) -> np.dtype:
    """The dtype that `load` gives for an array of `dtype`."""
    return np.dtype(np.float32) if dtype in RECORDS else dtype


def load(array: np.ndarray, i: int) -> Any:
    """`array[i]` of a 1-D view, for `i >= 0`; a half comes as float32. For compiled code only."""
    raise NotImplementedError("half.load is for use inside opframe.jit functions")


def store(array: np.ndarray, i: int, value: Any) -> None:
    """`array[i] = value` in a 1-D view, for `i >= 0`, rounded once. For compiled code only."""
    raise NotImplementedError("half.store is for use inside opframe.jit functions")


# Indices are made unsigned because the test for a negative one stops a loop being vectorised.
@overload(load, strict=False)
def _load(array: Any, i: Any) -> Callable[..., Any]:
    fields = getattr(array.dtype, "fields", ())
    if "float16" in fields:
        return lambda array, i: from_float16(array[np.uintp(i)].float16)
    if "bfloat16" in fields:
        return lambda array, i: from_bfloat16(array[np.uintp(i)].bfloat16)
    return lambda array, i: array[np.uintp(i)]


@overload(store, strict=False)
def _store(array: Any, i: Any, value: Any) -> Callable[..., None]:
    narrow = np.float32 if value == types.float32 else _round_to_odd

    def float16(array: Any, i: int, value: Any) -> None:
        array[np.uintp(i)].float16 = to_float16(narrow(value))

    def bfloat16(array: Any, i: int, value: Any) -> None:
        array[np.uintp(i)].bfloat16 = to_bfloat16(narrow(value))

    def plain(array: Any, i: int, value: Any) -> None:
        array[np.uintp(i)] = value

    fields = getattr(array.dtype, "fields", ())
    return float16 if "float16" in fields else bfloat16 if "bfloat16" in fields else plain


@intrinsic
def _bits(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(32))

    return types.uint32(types.float32), emit


@intrinsic
def _float(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.FloatType())

    return types.float32(types.uint32), emit


@register_jitable
def _round_to_odd(value: float) -> np.float32:
    """A float32 that rounds to the same half as `value` does."""
    nearest = np.float32(value)
    toward_zero = _bits(nearest) - u32(abs(nearest) > abs(value))
    return _float(u32(toward_zero | u32(nearest != value)))


@register_jitable
def from_bfloat16(bits: np.uint16) -> np.float32:
    return _float(u32(u32(bits) << u32(16)))


@register_jitable
def to_bfloat16(value: np.float32) -> np.uint16:
    bits = _bits(value)
    rounded = u32(bits + u32(0x7FFF) + ((bits >> u32(16)) & u32(1)))
    return np.uint16(u32(rounded if value == value else bits | u32(0x400000)) >> u32(16))


def _has_float16(context: Any) -> bool:
    """Without the instructions, LLVM calls a runtime function that is not there, and crashes."""
    triple, _, features = context.codegen().magic_tuple()
    return "+f16c" in features.split(",") or triple.startswith(("aarch64", "arm64"))


@intrinsic
def from_float16(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _has_float16(context):
            return context.compile_internal(builder, _from_float16_in_software, signature, args)
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), emit


@intrinsic
def to_float16(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _has_float16(context):
            return context.compile_internal(builder, _to_float16_in_software, signature, args)
        return builder.bitcast(builder.fptrunc(args[0], ir.HalfType()), ir.IntType(16))

    return types.uint16(types.float32), emit


def _from_float16_in_software(bits: np.uint16) -> np.float32:
    magnitude = u32(bits & u32(0x7FFF))
    if magnitude < 0x400:  # Subnormal: a count of the smallest step.
        widened = _bits(np.float32(np.int32(magnitude)) * np.float32(2.0**-24))
    else:  # The exponent's bias goes from 15 to 127; for infinity and NaN, all ones stay all ones.
        widened = u32((magnitude << u32(13)) + u32(112 << 23 if magnitude < 0x7C00 else 224 << 23))
    return _float(u32(widened | (bits & u32(0x8000)) << u32(16)))


def _to_float16_in_software(value: np.float32) -> np.uint16:
    size = abs(value)
    bits = _bits(size)
    if size < np.float32(2.0**-14):  # Subnormal: beside 0.5, float32's step is float16's smallest.
        narrowed = u32(_bits(size + np.float32(0.5)) - _bits(np.float32(0.5)))
    elif size < np.float32(65520):
        rounded = bits + u32(0xFFF) + ((bits >> u32(13)) & u32(1))
        narrowed = u32(u32(rounded - u32(112 << 23)) >> u32(13))
    else:
        narrowed = u32(0x7C00 if size == size else 0x7E00)
    return np.uint16(narrowed | (_bits(value) >> u32(16)) & u32(0x8000))
