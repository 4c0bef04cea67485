"""Decorators for compiled loops that allocate nothing, and so need count no references."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

import opframe


def loop(fn: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    return opframe.jit(fn, allocates=False)


def subroutine(fn: Callable[..., Any]) -> Any:
    """A function that only loops call, and whose options it inherits. It compiles much faster."""
    return register_jitable(no_cfunc_wrapper=True)(fn)


def inlined(fn: Callable[..., Any]) -> Any:
    """A subroutine that is part of an inner loop, and must cost no call."""
    return register_jitable(no_cfunc_wrapper=True, forceinline=True)(fn)


@intrinsic
def keep_small(typing: Any) -> Any:
    """Stop LLVM unrolling the calling function's loops, if they are in vectors already.

    That would take it longer than all the rest of the compile, and gain nothing.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.none(), emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The position of a word's lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return word(word), emit


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    """How many bits lie above a word's highest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], ir.IntType(1)(0))

    return word(word), emit


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return word(word), emit
