"""Explicit vectors for Numba loops that LLVM would not vectorise, or only for some inputs.

A vector is as wide as a cache line, whatever the CPU's registers hold: LLVM splits it. It has
`+ - * & | ^` and comparisons, with another vector or a number, and its integers wrap.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from opframe import half

VECTOR_BYTES = 64
WIDE = 4
ARITHMETIC = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
}
COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}


class Vector(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"{element}x{count}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _vector_of(array: Any) -> Vector:
    element = types.float32 if half.kind(array) else array.dtype
    return Vector(element, VECTOR_BYTES * 8 // element.bitwidth)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    llvm_type = context.get_value_type(vector)
    number = context.cast(builder, value, given, vector.element)
    first = builder.insert_element(llvm_type(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _address(context: Any, builder: Any, array: Any, args: Any, llvm_type: Any) -> Any:
    if context.enable_boundscheck:
        last = builder.add(args[1], args[1].type(llvm_type.count - 1))
        half.address(context, builder, array, args[0], last)
    pointer = half.address(context, builder, array, args[0], args[1])
    return builder.bitcast(pointer, llvm_type.as_pointer())


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many of `array`'s elements a vector holds."""
    count = _vector_of(array).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def itemsize(typing: Any, array: Any) -> Any:
    """`array.itemsize` as a constant."""
    size = 2 if half.kind(array) else getattr(array.dtype, "bitwidth", 8) // 8  # bool has none
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, size)


@intrinsic
def greatest(typing: Any, array: Any) -> Any:
    """The greatest value of an array of signed integers, as a constant."""
    number = array.dtype.maxval
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, number)


def _is_paired(array: Any, vector: Vector) -> bool:
    return half.kind(array) == "bfloat16" and vector != _vector_of(array)


def _widen_pairs(builder: Any, bits: Any) -> Any:
    """`half.widen` for a vector of bfloat16, even lanes first: no lane has to move."""
    count = bits.type.count
    word = ir.VectorType(ir.IntType(32), count // 2)
    pairs = builder.bitcast(bits, word)
    even, odd = builder.shl(pairs, word(16)), builder.and_(pairs, word(-1 << 16))
    both = _pick(builder, even, odd, range(count))
    return builder.bitcast(both, ir.VectorType(ir.FloatType(), count))


def _narrow_pairs(builder: Any, sums: Any) -> Any:
    """Undo `_widen_pairs`, for sums of bfloat16, whose NaNs have no low bits to round up."""
    count = sums.type.count
    word = ir.VectorType(ir.IntType(32), count)
    bits = builder.bitcast(sums, word)
    to_even = builder.and_(builder.lshr(bits, word(16)), word(1))
    rounded = builder.lshr(builder.add(builder.add(bits, word(0x7FFF)), to_even), word(16))
    even = _pick(builder, rounded, rounded, range(count // 2))
    odd = _pick(builder, rounded, rounded, range(count // 2, count))
    pairs = builder.or_(even, builder.shl(odd, odd.type(16)))
    return builder.bitcast(pairs, ir.VectorType(ir.IntType(16), count))


def _pick(builder: Any, first: Any, second: Any, picked: range) -> Any:
    mask = ir.VectorType(ir.IntType(32), len(picked))(list(picked))
    return builder.shuffle_vector(first, second, mask)


def _load(array: Any, vector: Vector) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, bits = half.kind(array), ir.VectorType(ir.IntType(16), vector.count)
        stored = bits if kind else context.get_value_type(vector)
        value = builder.load(_address(context, builder, array, args, stored), align=1)
        if _is_paired(array, vector):
            return _widen_pairs(builder, value)
        return half.widen(context, builder, kind, value) if kind else value

    return (vector(array, types.intp), emit) if array.layout == "C" else None


def _store(array: Any, vector: Vector, past_caches: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind, value = half.kind(array), args[2]
        if _is_paired(array, vector):
            value = _narrow_pairs(builder, value)
        elif kind:
            value = half.narrow(context, builder, kind, value)
        pointer = _address(context, builder, array, args, value.type)
        write = builder.store(value, pointer, align=VECTOR_BYTES if past_caches else 1)
        if past_caches:
            write.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    fits = array.layout == "C" and array.mutable and vector.element == _vector_of(array).element
    return (types.none(array, types.intp, vector), emit) if fits else None


@intrinsic
def load(typing: Any, array: Any, i: Any) -> Any:
    """The vector that starts at `array[i]`, at any alignment. Halves come as float32."""
    return _load(array, _vector_of(array))


@intrinsic
def load_wide(typing: Any, array: Any, i: Any) -> Any:
    """WIDE vectors as one, for a loop whose own branches would otherwise set its pace.

    It is for sums of whole arrays: bfloat16 lanes come in an order of their own until stored.
    """
    narrow = _vector_of(array)
    return _load(array, Vector(narrow.element, WIDE * narrow.count))


@intrinsic
def load_as(typing: Any, like: Any, array: Any, i: Any) -> Any:
    """A vector like those of `like`, of the integers from `array[i]`, which are no wider.

    Lanes past the array's end are 0.
    """
    vector = _vector_of(like)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = context.get_value_type(Vector(array.dtype, vector.count))
        first = half.address(context, builder, array, *args[1:])
        left = builder.sub(context.make_array(array)(context, builder, args[1]).nitems, args[2])
        source = cgutils.alloca_once_value(builder, builder.bitcast(first, stored.as_pointer()))
        with builder.if_then(builder.icmp_signed("<", left, left.type(vector.count)), likely=False):
            padded = cgutils.alloca_once(builder, stored, zfill=True)
            cgutils.raw_memcpy(builder, padded, first, left, array.dtype.bitwidth // 8)
            builder.store(padded, source)
        value = builder.load(builder.load(source), align=1)
        extend = builder.sext if array.dtype.signed else builder.zext
        return extend(value, context.get_value_type(vector))

    return (vector(like, array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def load_widened(typing: Any, like: Any, array: Any, i: Any) -> Any:
    """A vector like those of `like`, which has the wide sums of `array`'s kind, from `array[i]`."""
    vector, kind = _vector_of(like), half.kind(array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = ir.IntType(16) if kind else context.get_data_type(array.dtype)
        stored, wide = ir.VectorType(element, vector.count), context.get_value_type(vector)
        value = builder.load(_address(context, builder, array, args[1:], stored), align=1)
        if isinstance(vector.element, types.Float):
            return builder.fpext(half.widen(context, builder, kind, value) if kind else value, wide)
        if array.dtype == types.boolean:
            return builder.zext(builder.icmp_unsigned("!=", value, stored(None)), wide)
        return (builder.sext if array.dtype.signed else builder.zext)(value, wide)

    return (vector(like, array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, i: Any, vector: Any) -> Any:
    """Write a vector to `array[i:]`, rounding it if the array holds halves."""
    return _store(array, vector, past_caches=False)


@intrinsic
def overwrite(typing: Any, array: Any, i: Any, vector: Any) -> Any:
    """`store` for a vector that keeps some of the lanes that are there.

    LLVM would write only the others, with a masked store, which is very slow on AMD.
    """
    signature, store = _store(array, vector, past_caches=False)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("release", "singlethread")  # It becomes no instruction.
        store(context, builder, signature, args)

    return signature, emit


@intrinsic
def stream(typing: Any, array: Any, i: Any, vector: Any) -> Any:
    """`store` straight to memory, without first reading it. `array[i]` must start a cache line."""
    return _store(array, vector, past_caches=True)


def _packing_table(module: Any, count: int) -> Any:
    """For each mask of `count` lanes in eight words, the words of its lanes and then zeros."""
    name, words = f"packing_table_{count}", ir.VectorType(ir.IntType(32), 8)
    if name not in module.globals:
        kept = ([w for w in range(8) if mask >> w * count // 8 & 1] for mask in range(1 << count))
        rows = [words((row + [0] * 8)[:8]) for row in kept]
        cgutils.global_constant(module, name, ir.Constant.literal_array(rows), "linkonce_odr")
    return module.globals[name]


def _permute(context: Any, builder: Any, words: Any, order: Any) -> Any:
    """`words[order]`, for eight words. LLVM has no general form that becomes AVX2's instruction."""
    if "+avx2" in context.codegen().magic_tuple()[2].split(","):
        kind = ir.FunctionType(words.type, [words.type, order.type])
        permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd")
        return builder.call(permute, [words, order])
    result = words.type(None)
    for lane in map(ir.IntType(32), range(8)):
        taken = builder.extract_element(words, builder.extract_element(order, lane))
        result = builder.insert_element(result, taken, lane)
    return result


@intrinsic
def store_where(typing: Any, array: Any, i: Any, vector: Any, mask: Any) -> Any:
    """Pack the lanes that a `bitmask` names into `array[i:]`, and give the place after them.

    Lanes are of 32 or 64 bits. The rest of a whole vector's space may be overwritten.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, at, value, bits = args
        word, count = ir.IntType(32), vector.count // 2
        table = _packing_table(builder.module, count)
        for first in (0, count):
            part = _pick(builder, value, value, range(first, first + count))
            chosen = builder.and_(builder.lshr(bits, bits.type(first)), bits.type(2**count - 1))
            order = builder.load(builder.gep(table, [word(0), chosen]))
            packed = _permute(context, builder, builder.bitcast(part, order.type), order)
            pointer = _address(context, builder, array, (target, at), part.type)
            builder.store(builder.bitcast(packed, part.type), pointer, align=1)
            at = builder.add(at, builder.ctpop(chosen))
        return at

    fits = array.layout == "C" and array.mutable and vector == _vector_of(array)
    return (types.intp(array, types.intp, vector, types.int64), emit) if fits else None


@intrinsic
def scratch(typing: Any, array: Any, size: Any) -> Any:
    """A constant number of elements on the stack, of the type that `array`'s are loaded as."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    result = types.Array(_vector_of(array).element, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(result.dtype)
        data = cgutils.alloca_once(builder, element, size.literal_value)
        data.align = VECTOR_BYTES
        step = cgutils.intp_t(context.get_abi_sizeof(element))
        fields = cgutils.alloca_once(builder, context.get_value_type(result), zfill=True)
        made = context.make_array(result)(context, builder, ref=fields)
        made.data, made.itemsize, made.nitems = data, step, cgutils.intp_t(size.literal_value)
        made.shape = cgutils.pack_array(builder, [made.nitems])
        made.strides = cgutils.pack_array(builder, [step])
        return builder.load(fields)

    return result(array, size), emit


@intrinsic
def full(typing: Any, array: Any, number: Any) -> Any:
    """A vector like those of `array`, with `number` in every lane."""
    vector = _vector_of(array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[1], number, vector)

    return vector(array, number), emit


@intrinsic
def lane_numbers(typing: Any, array: Any) -> Any:
    """A vector like those of `array` that holds 0, 1, 2 and so on."""
    vector = _vector_of(array)
    numbers = list(range(vector.count))
    return vector(array), lambda context, *_: context.get_value_type(vector)(numbers)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of an integer vector's lanes, which wraps as they do."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while middle := sums.type.count // 2:
            halves = (_pick(builder, sums, sums, range(i, i + middle)) for i in (0, middle))
            sums = builder.add(*halves)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.element(vector), emit


@intrinsic
def where(typing: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """`then if mask else otherwise`, lane by lane or for single values, with no branch."""
    result = otherwise if isinstance(otherwise, Vector) else then
    if not isinstance(result, Vector):
        then = otherwise = result = typing.unify_pairs(then, otherwise)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(result, Vector):
            first = _as_vector(context, builder, args[1], then, result)
            second = _as_vector(context, builder, args[2], otherwise, result)
            return builder.select(args[0], first, second)
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return result(mask, then, otherwise), emit


@intrinsic
def unsigned(typing: Any, vector: Any) -> Any:
    """The same bits, compared as unsigned: one test then finds both negative and large values."""
    element = types.Integer.from_bitwidth(vector.element.bitwidth, signed=False)
    return Vector(element, vector.count)(vector), lambda context, builder, signature, args: args[0]


@intrinsic
def bitmask(typing: Any, mask: Any) -> Any:
    """A comparison's outcome as an integer with a bit for each lane: 0 if it held in none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def first_lanes(typing: Any, array: Any, count: Any) -> Any:
    """The `bitmask` of the first `count` lanes of a vector like those of `array`, or of all."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one, most = args[1].type(1), args[1].type(_vector_of(array).count)
        present = builder.select(builder.icmp_signed("<", args[1], most), args[1], most)
        return builder.sub(builder.shl(one, present), one)

    return types.int64(array, types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, i: Any) -> Any:
    """Start fetching `array[i]` into the cache. Any `i` is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        pointer = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading, into_every_level, as_data = word(0), word(3), word(1)
        builder.call(function, [pointer, for_reading, into_every_level, as_data])

    return types.none(array, types.intp), emit


def _define(operation: Callable[..., Any]) -> None:
    @type_callable(operation)
    def result_type(typing: Any) -> Callable[..., Any]:
        def typer(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            if not isinstance(left, Vector):
                return None
            if right != left and not isinstance(right, types.Number):
                return None
            return Vector(types.boolean, left.count) if operation in COMPARISONS else left

        return typer

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        left, right = args[0], _as_vector(context, builder, args[1], other, vector)
        floating = isinstance(vector.element, types.Float)
        if operation in ARITHMETIC:
            return getattr(builder, "f" * floating + ARITHMETIC[operation])(left, right)
        if floating:
            compare = builder.fcmp_unordered if operation is operator.ne else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.element.signed else builder.icmp_unsigned
        return compare(COMPARISONS[operation], left, right)


for _operation in (*ARITHMETIC, *COMPARISONS):
    _define(_operation)
