"""Reductions by id on the CPU: bits and scratch at any thread count."""

import numpy as np
import pytest

import opframe
from tests.support import assert_bounded_scratch, assert_same, reference

SHAPES = [
    ((9,), 0, 600_000),
    ((70_000,), 0, 300_000),
    ((3, 500, 5), 1, 90_000),
    ((900, 40), 0, 9000),
    ((3000, 64), 0, 5000),
    ((400, 300), 1, 700),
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


@pytest.mark.parametrize("pooltype", ["MEAN", "MIN"])
def test_pieces_are_joined_in_order(monkeypatch, pooltype):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")
    rng = np.random.default_rng(0)
    x = np.float32([0.0, -0.0, 1, 2])[rng.integers(4, size=600_000)]
    call = x, rng.integers(50, size=x.size), pooltype, 60, False
    assert_same(opframe.run("segment_pool", *call), reference("segment_pool", *call))


@pytest.mark.parametrize(
    ("shape", "length"), [((2**19,), 2**21), ((2**24,), 9), ((64, 2**17), 2**15)]
)
def test_scratch_is_bounded(monkeypatch, shape, length):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "64")
    x, value = np.zeros(shape, "float32"), np.ones((*shape[:-1], length), "float32")
    out = assert_bounded_scratch("index_add", x, np.arange(length) % shape[-1], value, -1)
    assert out.sum() == value.size
