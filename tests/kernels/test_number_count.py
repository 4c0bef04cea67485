import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opframe
from opframe.kernels.number_count import cuda as number_count_cuda
from tests.support import assert_same


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_values_outside_the_range_are_ignored(backend, dtype):
    limits = np.iinfo(dtype)
    for numbers in ([0, -1, 2, 2, 4], [0, limits.min, 2, 2, limits.max]):
        counts = backend.run("number_count", np.array(numbers, dtype), 4)
        assert_same(counts, np.array([1, 0, 2, 0], dtype))


def test_a_value_is_not_cut_to_32_bits(backend):
    assert_same(backend.run("number_count", np.array([2**32 + 1]), 4), [0, 0, 0, 0])


def test_legacy_input_name(backend):
    assert_same(backend.run("number_count", gate_idx=np.array([1]), upper_range=2), [0, 1])


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(), (0, 3), (7,), (4096, 8), (2**19,), (2**19 + 1,), (3, 5, 20_011)]),
    experts=st.sampled_from([0, 1, 64, 12_000, 13_000, 60_000, 3_000_000]),
    dtype=st.sampled_from(["int32", "int64"]),
)
def test_matches_the_reference(backend, low_shared_memory, seed, shape, experts, dtype):
    numbers = np.random.default_rng(seed).integers(-2, experts + 2, shape, dtype)
    backend.check("number_count", np.asarray(numbers), experts)


def test_many_experts_are_counted_in_parts_that_fit_the_scratch(cuda, monkeypatch):
    monkeypatch.setattr(number_count_cuda, "SCRATCH_BYTES", 2_800_000)
    numbers = np.random.default_rng(0).integers(-5, 300_005, 2**21 + 3000, "int32")
    cuda.check("number_count", numbers, 300_000)


def test_a_bad_range_is_an_error(backend):
    with pytest.raises(MemoryError, match=f"number_count: .*{2**40}"):
        backend.run("number_count", np.array([1]), 2**40)
    with pytest.raises(ValueError, match=r"number_count: upper_range .* got -1"):
        backend.run("number_count", np.array([1]), -1)


@pytest.mark.large
def test_a_count_that_int32_cannot_hold_is_an_error(cuda):
    import cupy

    numbers = cupy.ones(2**31 + 2, "int32")
    numbers[-3:] = 0
    assert opframe.run("number_count", numbers, 2).tolist() == [3, 2**31 - 1]
    opframe.synchronize()
    numbers[-3] = 1
    opframe.run("number_count", numbers, 2)
    with pytest.raises(ValueError, match="number_count: expert 1 has more tokens than int32"):
        opframe.synchronize()
