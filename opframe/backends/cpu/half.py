"""float16 and bfloat16 for Numba, which has neither, so that one loop serves every dtype.

    @opframe.jit
    def double(x, out):
        for i in range(len(x)):
            half.store(out, i, 2 * half.load(x, i))

    double(half.view(x.data), half.view(out.data))

A half is viewed as a record whose one field holds its bits and is named for its type. The
conversions are written as LLVM instructions, which serve single values and vectors alike.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RECORDS = {name: np.dtype([(name, np.uint16)], align=True) for name in ("float16", "bfloat16")}


def view(array: np.ndarray) -> np.ndarray:
    """`array` in a form that Numba takes: itself, unless it holds halves."""
    record = RECORDS.get(array.dtype.type.__name__)
    return array if record is None else array.view(record)


def accumulator(dtype: np.dtype) -> np.dtype:
    """The dtype that `load` gives for an array of `dtype`."""
    return np.dtype(np.float32) if dtype.type.__name__ in RECORDS else dtype


@intrinsic
def load(typing: Any, array: Any, i: Any) -> Any:
    """`array[i]` of a 1-D view, for `i >= 0`. A half comes as float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, array, *args)
        if not kind(array):
            return context.unpack_value(builder, array.dtype, pointer)
        bits = builder.load(builder.bitcast(pointer, ir.IntType(16).as_pointer()))
        return widen(context, builder, kind(array), bits)

    return (types.float32 if kind(array) else array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, i: Any, value: Any) -> Any:
    """`array[i] = value` in a 1-D view, for `i >= 0`. A half is rounded once."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, array, *args[:2])
        if not kind(array):
            context.pack_value(builder, array.dtype, args[2], pointer)
            return
        single = args[2] if value == types.float32 else _round_to_odd(builder, args[2])
        bits = narrow(context, builder, kind(array), single)
        builder.store(bits, builder.bitcast(pointer, bits.type.as_pointer()))

    if not kind(array):
        value = array.dtype
    elif value != types.float32:
        value = types.float64
    return (types.none(array, types.intp, value), emit) if array.mutable else None


def kind(array: Any) -> str | None:
    """Which half, if any, an array of this Numba type holds."""
    fields = getattr(array.dtype, "fields", ())
    return next((name for name in RECORDS if name in fields), None)


def address(context: Any, builder: Any, array_type: Any, array: Any, i: Any) -> Any:
    """Emit `&array[i]`, without the test for a negative index that stops a loop vectorising."""
    fields = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(
        context, builder, array_type, fields, [i], boundscheck=context.enable_boundscheck
    )


def widen(context: Any, builder: Any, name: str | None, bits: Any) -> Any:
    """Emit the float32 that a half's bits stand for."""
    word, single = _like(bits, ir.IntType(32)), _like(bits, ir.FloatType())
    if name == "bfloat16":
        return builder.bitcast(builder.shl(builder.zext(bits, word), word(16)), single)
    if _has_float16(context):
        return builder.fpext(builder.bitcast(bits, _like(bits, ir.HalfType())), single)
    bits = builder.zext(bits, word)
    size = builder.and_(bits, word(0x7FFF))
    # The exponent's bias goes from 15 to 127, but all ones (infinity, NaN) stay all ones.
    bias = _if_below(builder, size, 0x7C00, word(112 << 23), word(224 << 23))
    normal = builder.add(builder.shl(size, word(13)), bias)
    subnormal = builder.fmul(builder.sitofp(size, single), single(2.0**-24))
    size = _if_below(builder, size, 0x400, builder.bitcast(subnormal, word), normal)
    sign = builder.shl(builder.and_(bits, word(0x8000)), word(16))
    return builder.bitcast(builder.or_(sign, size), single)


def narrow(context: Any, builder: Any, name: str | None, value: Any) -> Any:
    """Emit the bits of the half nearest to a float32, ties to even."""
    word, short = _like(value, ir.IntType(32)), _like(value, ir.IntType(16))
    bits = builder.bitcast(value, word)
    top = builder.lshr(bits, word(16))
    is_nan = builder.fcmp_unordered("uno", value, value)
    if name == "bfloat16":
        nan = builder.or_(top, word(0x40))
        return builder.trunc(builder.select(is_nan, nan, _drop_bits(builder, bits, 16)), short)
    if _has_float16(context):
        return builder.bitcast(builder.fptrunc(value, _like(value, ir.HalfType())), short)
    size = builder.and_(bits, word(0x7FFFFFFF))
    normal = _drop_bits(builder, builder.sub(size, word(112 << 23)), 13)
    # Beside 0.5, float32's step is float16's smallest, so the addition does the rounding.
    shifted = builder.fadd(builder.bitcast(size, value.type), value.type(0.5))
    subnormal = builder.sub(builder.bitcast(shifted, word), word(126 << 23))
    finite = _if_below(builder, size, (127 - 14) << 23, subnormal, normal)
    beyond = builder.select(is_nan, word(0x7E00), word(0x7C00))
    size = _if_below(builder, size, (127 + 16) << 23, finite, beyond)
    return builder.trunc(builder.or_(builder.and_(top, word(0x8000)), size), short)


def _has_float16(context: Any) -> bool:
    """Without the instructions, LLVM calls a runtime function that is not there, and crashes."""
    triple, _, features = context.codegen().magic_tuple()
    return "+f16c" in features.split(",") or triple.startswith(("aarch64", "arm64"))


def _like(value: Any, element: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element


def _if_below(builder: Any, value: Any, limit: int, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_signed("<", value, value.type(limit)), then, otherwise)


def _drop_bits(builder: Any, bits: Any, count: int) -> Any:
    """Emit `bits >> count`, rounded to nearest, ties to even."""
    word = bits.type
    odd = builder.and_(builder.lshr(bits, word(count)), word(1))
    rounded = builder.add(builder.add(bits, word((1 << count - 1) - 1)), odd)
    return builder.lshr(rounded, word(count))


def _round_to_odd(builder: Any, double: Any) -> Any:
    """Emit a float32 that rounds to the same half as a float64 does."""
    word = ir.IntType(32)
    nearest = builder.fptrunc(double, ir.FloatType())
    back = builder.fpext(nearest, double.type)
    went_outward = builder.icmp_unsigned(
        ">", builder.bitcast(back, ir.IntType(64)), builder.bitcast(double, ir.IntType(64))
    )
    inexact = builder.fcmp_ordered("!=", back, double)
    step = builder.zext(builder.and_(inexact, went_outward), word)
    toward_zero = builder.sub(builder.bitcast(nearest, word), step)
    return builder.bitcast(builder.or_(toward_zero, builder.zext(inexact, word)), nearest.type)
