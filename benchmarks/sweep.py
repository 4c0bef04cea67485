"""The points between and around the workloads, where a cliff would hide."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from .cliffs import ELEMENTS
from .data import Data
from .results import Position
from .workload import Workload
from .workloads import (
    add_n,
    bincount,
    compact,
    index_add,
    mode,
    mode_grad,
    moe_gate,
    number_count,
    select,
    shard_index,
    unique,
)

BINS = [2, 16, 256, 4096, 20_000, 50_000, 2**16, 2**18, 2**20, 2**22, 2**24]
ROW_LENGTHS = [2, 5, 16, 32, 33, 64, 129, 500, 2048, 5000, 2**14, 2**16, 2**18, 2**21, 2**24]
SLICE_LENGTHS = [2, 3, 16, 128, 4096, 2**17]
WIDTHS = [1, 2, 3, 4, 8, 9, 16, 63, 64, 256, 4096, 2**16]
# Marked elements in 1024.
DENSITIES = [1, 10, 100, 512, 1000, 1024]
EXPERT_COUNTS = [4, 8, 16, 60, 64, 65, 128, 256, 257, 384, 1024, 1025, 2048, 2049, 2**14]
INPUT_COUNTS = [1, 2, 3, 5, 16, 50, 128, 300, 1000]
SELECTED_COUNTS = [1, 4, 16, 33, 128, 600, 2048, 2**13, 2**15, 2**17]

# On the GPU, torch.mode sorts longer rows than this one by one, at a quarter of a millisecond each.
MAX_TORCH_FUSED_ROW = 2048
MAX_TORCH_LOOPED_ROWS = 1024

Values = Callable[[Data, Any, int], Any]  # (data, shape, high) to integers in [0, high)


def uniform(data: Data, shape: Any, high: int) -> Any:
    return data.integers(shape, high, "int32")


def skewed(data: Data, shape: Any, high: int) -> Any:
    """Most values are a few hot ones, scattered over the range."""
    rank = data.cast(data.uniform(shape) ** 16 * high, "int64")
    return data.cast((rank * 1_000_003 + high - 1) % high, "int32")


KINDS: dict[str, Values] = {
    "uniform": uniform,
    "sorted": lambda data, shape, high: data.sort(uniform(data, shape, high)),
    "constant": lambda data, shape, high: data.integers(shape, high, "int32", low=high - 1),
    "unaligned": lambda data, shape, high: data.unaligned(uniform(data, shape, high)),
    "skewed": skewed,
}

INDEX_KINDS: dict[str, Values] = {
    **{kind: KINDS[kind] for kind in ("uniform", "sorted", "constant", "skewed")},
    "periodic": lambda data, length, high: data.arange(length) % high,
}


# (data, shape) to the values that the selecting ops are swept with.
SCORES: dict[str, Callable[..., Any]] = {
    "normal": lambda data, shape: data.normal(shape),
    "bfloat16": lambda data, shape: data.normal(shape, "bfloat16"),
    "float64": lambda data, shape: data.normal(shape, "float64"),
    "uint8": lambda data, shape: data.integers(shape, 256, "uint8"),
    "sorted": lambda data, shape: data.sort(data.normal(shape)),
    "constant": lambda data, shape: data.cast(KINDS["constant"](data, shape, 8), "float32"),
    "narrow range": lambda data, shape: 1 + data.uniform(shape) / 1024,
    "mostly -inf": lambda data, shape: data.xp.where(
        data.uniform(shape) < 0.01, data.normal(shape), -math.inf
    ),
}


def point(workload: Workload, axis: str, x: int, elements: int) -> Workload:
    line = workload.name.partition("/")[2]
    position = Position(op=workload.op, axis=axis, line=line, x=x)
    name = f"{workload.name}/{axis}={x}"
    return replace(workload, name=name, position=position, elements=elements)


def counting(kind: str, n: int, bins: int) -> Workload:
    return bincount.case(kind, bins, lambda d: [KINDS[kind](d, n, bins)])


def weighing(n: int, bins: int) -> Workload:
    return bincount.case("weighted", bins, lambda d: [d.integers(n, bins), d.uniform(n)])


def routing(kind: str, n: int, experts: int) -> Workload:
    return number_count.case(kind, experts, lambda d: KINDS[kind](d, n, experts))


def by_elements(n: int) -> Iterator[Workload]:
    for kind in ("uniform", "sorted", "constant", "unaligned"):
        yield counting(kind, n, 1000)
    yield weighing(n, 1000)
    yield bincount.case("uint8", 256, lambda d: [d.integers(n, 256, "uint8")])
    for kind in ("uniform", "constant", "unaligned"):
        yield routing(kind, n, 64)
    yield add_n.case("3 float32", 3, lambda d: d.uniform(n // 3))
    yield add_n.case("2 bfloat16", 2, lambda d: d.uniform(n // 2, "bfloat16"))
    yield add_n.case("2 unaligned float16", 2, lambda d: d.unaligned(d.uniform(n // 2, "float16")))
    yield shard_index.case("int64", lambda d: d.integers(n, shard_index.INDEX_NUM))
    yield shard_index.case(
        "unaligned int32", lambda d: KINDS["unaligned"](d, n, shard_index.INDEX_NUM)
    )
    yield mode.case("rows of 10", lambda d: uniform(d, (n // 10, 10), 5))
    yield mode.case("one row, few values", lambda d: uniform(d, n, 100), long=True)
    yield mode.case("one row, distinct", lambda d: d.normal(n), long=True)
    yield select.topk("one row", lambda d: d.normal(n), 10, long=True)
    yield select.kthvalue("one row", lambda d: d.normal(n), long=True)
    yield select.median("rows of 10", lambda d: d.normal((n // 10, 10)))
    yield unique.case("few values", lambda d: d.integers(n, 100))
    yield unique.case("distinct float32", lambda d: d.normal(n))
    yield unique.case("distinct int64, inverse", lambda d: d.integers(n, 2**62), inverse=True)
    yield adding("scalars", n, -(-n // 16))
    yield adding("rows of 10", n // 10, -(-n // 160), width=10)
    yield compact.nonzero("half", lambda d: compact.flags(d, n, 0.5))
    yield compact.nonzero("sparse matrix", lambda d: compact.flags(d, (n // 10, 10), 0.01))
    yield compact.masked_select("half", lambda d: d.normal(n), lambda d: compact.flags(d, n, 0.5))
    yield moe_gate.case("8 experts", lambda d: d.normal((n // 8, 8), "bfloat16"), 2)
    yield mode_grad.case("rows of 10", lambda d: d.normal((n // 10, 10)))
    yield mode_grad.case("one row", lambda d: d.normal((1, n)))
    yield mode_grad.case("one row, deferred", lambda d: d.normal((1, n)), deferred=True)


def by_bins(n: int, bins: int) -> Iterator[Workload]:
    for kind in ("uniform", "sorted", "constant", "skewed"):
        yield counting(kind, n, bins)
    yield weighing(n, bins)
    for kind in ("uniform", "skewed"):
        yield routing(kind, n, bins)


def by_row_length(n: int, length: int, backend: str) -> Iterator[Workload]:
    rows = n // length
    shape, some = (rows, length), max(2, length // 8)
    peers = mode.PEERS
    if backend == "cuda" and length > MAX_TORCH_FUSED_ROW and rows > MAX_TORCH_LOOPED_ROWS:
        peers = [replace(peer, skipped="a call takes about a second") for peer in peers]
    case = partial(mode.case, long=length >= mode.LONG_ROW, peers=peers)
    yield bincount.by_row("rows", lambda d: d.integers(shape, some), some)
    yield bincount.by_row("columns", lambda d: d.integers((length, rows), some), some, axis=0)
    yield case("few values", lambda d: uniform(d, shape, 4))
    yield case("some values", lambda d: uniform(d, shape, some))
    yield case("distinct", lambda d: d.normal(shape))
    yield case("distinct int64", lambda d: d.integers(shape, 2**62))
    yield case("sorted", lambda d: KINDS["sorted"](d, shape, some))
    yield case("constant", lambda d: KINDS["constant"](d, shape, 8))
    yield case("axis 0, unaligned", lambda d: KINDS["unaligned"](d, (length, rows), some), axis=0)


def selecting_by_row_length(n: int, length: int) -> Iterator[Workload]:
    rows, k, long = n // length, min(50, -(-length // 8)), length >= select.LONG_ROW
    for kind, scores in SCORES.items():
        x = partial(scores, shape=(rows, length))
        yield select.topk(kind, x, k, long=long)
        yield select.kthvalue(kind, x, long=long)
    columns = partial(SCORES["normal"], shape=(length, rows))
    yield select.topk("axis 0", columns, k, axis=0, long=long)
    yield select.median("axis 0", columns, axis=0, long=long)
    yield select.quantile(
        "five", lambda d: d.normal((rows, length)), select.FIVE_FRACTIONS, long=long
    )


def by_selected(n: int, k: int) -> Iterator[Workload]:
    for length in (256, 4096, select.VOCABULARY):
        for kind in ("normal", "bfloat16", "mostly -inf") if k <= length <= n else ():
            x = partial(SCORES[kind], shape=(n // length, length))
            yield select.topk(f"{kind}, rows of {length}", x, k, long=length >= select.LONG_ROW)


def by_distinct(n: int, count: int) -> Iterator[Workload]:
    makers: dict[str, Callable[..., Any]] = dict(KINDS)
    kinds: dict[str, Callable[[Data], Any]] = {
        kind: partial(values, shape=n, high=count) for kind, values in makers.items()
    }
    kinds["scattered"] = lambda d: unique.scattered(d.integers(n, count))
    # A hash of the low bits alone would put all of these in one slot.
    kinds["high bits"] = lambda d: d.integers(n, count) << 38
    for dtype in ("uint8", "bfloat16", "float32", "float64"):
        kinds[dtype] = partial(lambda d, dtype: d.cast(d.integers(n, count), dtype), dtype=dtype)
    for kind, x in kinds.items():
        yield unique.case(kind, x)
        yield unique.case(f"{kind}, inverse and counts", x, inverse=True, counts=True)


def by_slice_length(n: int, length: int) -> Iterator[Workload]:
    shape = n // length, length
    yield unique.case("bits", lambda d: uniform(d, shape, 2), inverse=True, axis=0)
    yield unique.case("columns", lambda d: d.normal(shape[::-1]), counts=True, axis=1)
    yield unique.case(
        "repeated", lambda d: d.normal(shape)[d.integers(shape[0], shape[0])], True, True, axis=0
    )


def adding(
    name: str, length: int, slots: int, ids: str = "uniform", outer: int = 1, **more: Any
) -> Workload:
    def inputs(data: Data) -> list[Any]:
        index = data.cast(INDEX_KINDS[ids](data, length, slots), "int64")
        return index_add.operands(data, index, slots, outer=outer, **more)

    tolerance = 2**-8 if more.get("dtype") == "bfloat16" else 2**-23
    return index_add.case(name, inputs, axis=int(outer > 1), tolerance=tolerance)


def adding_by_slots(n: int, slots: int) -> Iterator[Workload]:
    for ids in INDEX_KINDS:
        yield adding(f"{ids} scalars", n, slots, ids)
        if 64 * slots <= n:
            yield adding(f"{ids} rows of 64", n // 64, slots, ids, width=64)


def adding_by_width(n: int, width: int) -> Iterator[Workload]:
    length = n // width
    slots = -(-length // 16)
    for dtype in ("float32", "bfloat16", "float64", "int32"):
        yield adding(dtype, length, slots, width=width, dtype=dtype)
    yield adding("skewed", length, slots, "skewed", width=width)
    yield adding("last axis", length, slots, outer=width)


def by_density(n: int, marked: int) -> Iterator[Workload]:
    flags, rows = partial(compact.flags, density=marked / 1024), n // 1000
    yield compact.nonzero("bool", partial(flags, shape=n))
    yield compact.nonzero("unaligned", lambda d: d.unaligned(flags(d, n)))
    yield compact.nonzero("rank 4", partial(flags, shape=(rows, 10, 25, 4)))
    for dtype in ("uint8", "bfloat16", "float32", "int64"):
        yield compact.nonzero(dtype, partial(lambda d, to: d.cast(flags(d, n), to), to=dtype))
        values = partial(lambda d, to: d.cast(uniform(d, n, 100), to), to=dtype)
        yield compact.masked_select(dtype, values, partial(flags, shape=n))
    for name, shape, mask_shape in [
        ("by rows", (rows, 1000), (rows, 1)),
        ("by columns", (rows, 1000), (1000,)),
        ("by short rows", (n // 3, 3), (n // 3, 1)),
        ("of one row", (1000,), (rows, 1000)),
    ]:
        values = partial(SCORES["normal"], shape=shape)
        yield compact.masked_select(name, values, partial(flags, shape=mask_shape))


def by_experts(n: int, experts: int) -> Iterator[Workload]:
    shape, k = (max(n // experts, 1), experts), min(8, experts // 4)
    for kind in ("normal", "bfloat16", "sorted", "constant"):
        yield moe_gate.case(kind, partial(SCORES[kind], shape=shape), k)
    logits = partial(SCORES["bfloat16"], shape=shape)
    yield moe_gate.case("k 1, as scored", logits, 1, renormalize=False)
    yield moe_gate.case("large k", logits, min(experts // 2, 128))
    yield moe_gate.case("few tokens", lambda d: d.normal((8, experts)), k)
    for groups in (g for g in (2, 8, 32) if experts % g == 0 and experts >= 2 * g):
        attrs: dict[str, Any] = moe_gate.DEEPSEEK | {
            "num_groups": groups,
            "top_groups": groups // 2,
        }
        logits = partial(moe_gate.coarse, shape=shape)
        yield moe_gate.case(f"bias and {groups} groups", logits, k, True, **attrs)


def by_inputs(n: int, count: int) -> Iterator[Workload]:
    yield add_n.case("float32", count, lambda d: d.uniform(n // count))
    yield add_n.case(
        "unaligned bfloat16", count, lambda d: d.unaligned(d.uniform(n // count, "bfloat16"))
    )


def points(backend: str, large: int) -> Iterator[Workload]:
    largest, medium = 2 * large, large // 4
    sizes = {10, 100, 1000, 10**4, 10**5, 2**20, 2**22 + 1, largest // 10 + 1, largest // 3}
    for n in sorted(n for n in sizes | {largest} if n <= largest):
        yield from (point(workload, ELEMENTS, n, n) for workload in by_elements(n))
    for bins in BINS:
        yield from (point(workload, "bins", bins, large) for workload in by_bins(large, bins))
    for count in BINS:
        yield from (point(case, "values", count, medium) for case in by_distinct(medium, count))
    for length in SLICE_LENGTHS:
        if length <= medium // 4:
            for workload in by_slice_length(medium // 4, length):
                yield point(workload, "slice length", length, medium // 4)
    for slots in (slots for slots in BINS if slots <= medium):
        yield from (point(w, "slots", slots, medium) for w in adding_by_slots(medium, slots))
    for width in (width for width in WIDTHS if width <= medium):
        yield from (point(w, "width", width, medium) for w in adding_by_width(medium, width))
    for marked in DENSITIES:
        yield from (point(case, "in 1024", marked, medium) for case in by_density(medium, marked))
    for count in EXPERT_COUNTS:
        yield from (point(case, "experts", count, medium) for case in by_experts(medium, count))
    for count in INPUT_COUNTS:
        yield from (point(workload, "inputs", count, large) for workload in by_inputs(large, count))
    for length in ROW_LENGTHS:
        if length <= medium:
            for workload in by_row_length(medium, length, backend):
                yield point(workload, "row length", length, medium)
            for workload in selecting_by_row_length(medium, length):
                yield point(workload, "row length", length, medium)
    for k in SELECTED_COUNTS:
        yield from (point(workload, "k", k, medium) for workload in by_selected(medium, k))
