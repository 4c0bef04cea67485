"""Reductions by id on the CPU: bits and scratch at any thread count."""

import numpy as np
import pytest

import opframe
from tests.kernels.test_index_add import inputs, some_ids
from tests.support import assert_bounded_scratch, assert_same, reference

SHAPES = [
    ((9,), 0, 600_000),
    ((70_000,), 0, 300_000),
    ((3, 500, 5), 1, 90_000),
    ((900, 40), 0, 9000),
    ((3000, 64), 0, 5000),
    ((400, 300), 1, 700),
    ((7, 90), 1, 80_000),
]


@pytest.mark.parametrize(("shape", "axis", "length"), SHAPES)
def test_the_bits_do_not_depend_on_the_threads(monkeypatch, shape, axis, length):
    """Terms that cancel leave the rounding of their float64 sum for float32 to show."""
    rng = np.random.default_rng(0)
    x, index = np.ones(shape, "float32"), rng.integers(shape[axis], size=length // 2)
    sliced = (*shape[:axis], length // 2, *shape[axis + 1 :])
    half = (rng.normal(size=sliced) * 10.0 ** rng.integers(12, size=sliced)).astype("float32")
    call = x, np.tile(index, 2), np.concatenate([half, -half], axis), axis
    outs = []
    for threads in "1", "3", "64":
        monkeypatch.setenv("OPFRAME_NUM_THREADS", threads)
        outs.append(opframe.run("index_add", *call))
    assert_same(outs[1:], outs[:1] * 2)
    assert_same(outs[0], x, rtol=0.5)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "uint8"])
@pytest.mark.parametrize(("slots", "length"), [(1, 5), (1500, 900), (700, 70_000)])
@pytest.mark.parametrize("slabs", [2, 3, 4, 5, 10])
def test_the_last_axis_of_any_number_of_slabs(slabs, slots, length, dtype):
    call = inputs((slabs, slots), 1, some_ids("uniform", length, slots), dtype)
    assert_same(opframe.run("index_add", *call, 3), reference("index_add", *call, 3))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((5, 900), 1), ((900, 20), 0), ((2**18,), 0)])
def test_tables_skip_a_bad_index_and_leave_the_bits_of_other_slots(shape, axis, in_place):
    x, index, value, _ = inputs(shape, axis, 2 * some_ids("zipf", 70_001, 450))
    expected = reference("index_add", x, index[1:], np.delete(value, 0, axis), axis)
    for array in x, expected:  # Arithmetic would make this NaN quiet.
        array.view("uint32").swapaxes(0, axis)[1::2] = 0x7F800123
    index[0] = 2**62
    with pytest.raises(opframe.DataError, match=f"got {2**62}"), opframe.deferred_checks():
        out = opframe.run("index_add", x, index, value, axis, out=x if in_place else None)
    assert_same(out.view("uint32"), expected.view("uint32"))


@pytest.mark.parametrize("pooltype", ["MEAN", "MIN"])
def test_pieces_are_joined_in_order(monkeypatch, pooltype):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")
    rng = np.random.default_rng(0)
    x = np.float32([0.0, -0.0, 1, 2])[rng.integers(4, size=600_000)]
    call = x, rng.integers(50, size=x.size), pooltype, 60, False
    assert_same(opframe.run("segment_pool", *call), reference("segment_pool", *call))


@pytest.mark.parametrize("pooltype", ["MEAN", "MAX", "MIN"])
@pytest.mark.parametrize("dtype", ["bool", "uint64", "int16", "float32"])
def test_extremes_and_means_in_vectors(dtype, pooltype):
    rng = np.random.default_rng(0)
    values = np.array([0, 1, 2**63, 2**63 + 9], "uint64") >> 2 * (pooltype == "MEAN")
    if dtype != "uint64":
        values = np.array([0.0, -0.0, 3, -7, np.nan if dtype == "float32" else 1]).astype(dtype)
    call = rng.choice(values, (90, 19)), rng.integers(40, size=90), pooltype, 40, False
    out, expected = opframe.run("segment_pool", *call), reference("segment_pool", *call)
    assert_same(out, expected)
    assert pooltype == "MEAN" or out.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("shape", "length"),
    [((2**19,), 2**21), ((2**24,), 9), ((64, 2**17), 2**15), ((3, 2**21), 2**18)],
)
def test_scratch_is_bounded(monkeypatch, shape, length):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "64")
    x, value = np.zeros(shape, "float32"), np.ones((*shape[:-1], length), "float32")
    out = assert_bounded_scratch("index_add", x, np.arange(length) % shape[-1], value, -1)
    assert out.sum() == value.size
