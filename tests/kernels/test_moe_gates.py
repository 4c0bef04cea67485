"""limit_by_capacity and random_routing."""

import numpy as np
import pytest

import opframe
from tests.support import assert_same, reference


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_limit_by_capacity_example(backend, dtype):
    counts, capacity = np.array([1, 2, 2, 8, 3, 6], dtype), np.array([5, 5, 5])
    got = backend.run("limit_by_capacity", counts, capacity, 2)
    assert_same(got, np.array([1, 2, 2, 4, 3, 3], dtype))


@pytest.mark.parametrize(("workers", "experts"), [(1, 1), (500, 3), (5, 65536)])
def test_workers_take_capacity_in_order(backend, workers, experts):
    rng = np.random.default_rng(0)
    counts, capacity = rng.integers(0, 9, (workers, experts)), rng.integers(0, 8 * workers, experts)
    backend.check("limit_by_capacity", counts, capacity, workers)


def test_no_experts_and_any_number_of_workers(backend):
    backend.check("limit_by_capacity", np.zeros(0, np.int64), np.zeros(0, np.int64), 2**62)


def test_counts_whose_sum_overflows(backend):
    most = 2**63 - 1
    got = backend.run("limit_by_capacity", np.array([most - 1, most, most]), np.array([most]), 3)
    assert got.tolist() == [most - 1, 1, 0]


def test_an_unsigned_size_past_int64_is_not_negative():
    call = np.uint64([2**63, 7]), np.uint64([2, 2**63]), 1
    assert opframe.run("limit_by_capacity", *call).tolist() == [2, 7]
    assert reference("limit_by_capacity", *call).tolist() == [2, 7]


@pytest.mark.parametrize(
    ("counts", "capacity", "message", "expected"),
    [([-4, 9], [5], "expert_count holds -4", [0, 5]), ([1, 9], [-5], "capacity holds -5", [0, 0])],
)
def test_a_negative_size_is_reported_and_counts_as_zero(
    backend, counts, capacity, message, expected
):
    with pytest.raises(ValueError, match=message), opframe.deferred_checks():
        out = backend.run("limit_by_capacity", np.array(counts), np.array(capacity), 2)
    assert out.tolist() == expected


@pytest.mark.parametrize(("dtype", "id_dtype"), [("bfloat16", "int32"), ("float64", "int64")])
def test_only_a_second_gate_under_half_of_prob_is_dropped(backend, dtype, id_dtype):
    prob = np.array([0.5, 0.5, 0.5, np.nan, 0.5]).astype(dtype)
    gates = np.array([[1, 0.125], [1, 0.25], [0, 0.5], [1, 0], [1, np.nan]]).astype(dtype)
    got = backend.run("random_routing", prob, gates, np.arange(10, dtype=id_dtype).reshape(5, 2))
    assert_same(got, np.array([[0, -1], [2, 3], [4, 5], [6, 7], [8, 9]], id_dtype))


def test_random_routing_in_place(backend):
    rng = np.random.default_rng(0)
    prob, gates, ids = (
        rng.random(140_001),
        rng.random((140_001, 2)),
        rng.integers(0, 9, (140_001, 2)),
    )
    expected = np.where((2 * gates < prob[:, None]) & [False, True], -1, ids)
    tensor = backend.tensor(ids)
    opframe.run("random_routing", backend.tensor(prob), backend.tensor(gates), tensor, out=tensor)
    assert_same(tensor.numpy(), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (("limit_by_capacity", [1, 2, 3], [5, 5], 2), ValueError, r"2 \* 2 elements"),
        (("limit_by_capacity", [1], [[5]], 1), ValueError, "capacity must be 1-D"),
        (("limit_by_capacity", [1], [5], 0), ValueError, "n_worker"),
        (("random_routing", [[0.5]], [[0.5, 0.5]], [[0, 1]]), ValueError, "prob must be 1-D"),
        (("random_routing", [0.5], [[0.5]], [[0, 1]]), ValueError, "topk_value must have shape"),
        (("random_routing", [0.5], [[0.5, 0.5]], [[0, 1, 2]]), ValueError, "topk_idx must have"),
        (("random_routing", np.ones(1), np.ones((1, 2), "f"), [[0, 1]]), TypeError, "float32"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=f"{call[0]}.*{message}"):
        opframe.run(*call)


@pytest.mark.large
def test_limit_by_capacity_past_2_to_the_31(cuda):
    import cupy

    workers, experts = 2**11 + 2, 2**20
    counts, capacity = (
        cupy.full((workers, experts), 2, "int32"),
        cupy.full(experts, 2 * workers - 1),
    )
    out = opframe.run("limit_by_capacity", counts, capacity, workers)
    assert (out[-2].get() == 2).all() and (out[-1].get() == 1).all()


@pytest.mark.large
def test_random_routing_past_2_to_the_31(cuda):
    import cupy

    tokens = 2**30 + 5
    prob, gates = cupy.ones(tokens, "float16"), cupy.ones((tokens, 2), "float16")
    gates[-1, 1] = 0
    out = opframe.run("random_routing", prob, gates, cupy.full((tokens, 2), 7, "int32"))
    assert out[-2:].tolist() == [[7, 7], [7, -1]]
