import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opframe
from tests.support import assert_same, reference


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_ids_become_local_or_ignored(backend, dtype):
    def shard(ids, *attrs):
        return backend.run("shard_index", np.array(ids, dtype), *attrs).tolist()

    assert shard([[16], [1]], 20, 2, 0) == [[-1], [1]]
    assert shard([[5], [2**31 - 2]], 2**31 - 1, 2, 1) == [[-1], [1073741822]]
    assert shard([0, 2**31 - 1], 2**63 - 1, 2, 0, 9) == [0, 2**31 - 1]
    assert shard([0, 2**31 - 1], 2**63 - 1, 2**63 - 2, 2**63 - 3, 9) == [9, 9]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "uint64"])
def test_ids_up_to_the_last_of_their_type(backend, dtype):
    last = min(np.iinfo(dtype).max, 2**63 - 2)
    ids = np.resize(np.array([0, last // 2, last // 2 + 1, last], dtype), 1001)
    for attrs in [(last + 1, 2, 1), (last + 1, 1, 0, 7), (last + 1, 2, 1, 7), (2**63 - 1, 9, 8, 7)]:
        backend.check("shard_index", ids, *attrs)
    with pytest.raises(opframe.DataError, match=f"got {np.iinfo(dtype).max}$"):
        backend.run("shard_index", np.full(300, np.iinfo(dtype).max, dtype), 20, 2, 0)


def test_unsigned_ids_widen_only_to_hold_a_negative_ignore_value(backend):
    assert_same(backend.run("shard_index", np.uint8([16, 1]), 20, 2, 0), np.int64([-1, 1]))
    assert_same(backend.run("shard_index", np.uint8([16, 1]), 20, 2, 0, 255), np.uint8([255, 1]))
    with pytest.raises(ValueError, match=r"ignore_value must fit uint8, .* got 256"):
        backend.run("shard_index", np.uint8([16, 1]), 20, 2, 0, 256)


@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(), (0, 1), (3, 1), (2, 3, 171), (2048,), (300_007,)]),
    dtype=st.sampled_from(["int32", "int64"]),
    index_num=st.sampled_from([1, 20, 1_000_003, 2**31, 2**31 + 1, 2**63 - 1]),
    nshards=st.sampled_from([1, 2, 7, 50]),
)
def test_matches_the_reference(backend, seed, shape, dtype, index_num, nshards):
    rng = np.random.default_rng(seed)
    ids = np.asarray(rng.integers(0, min(index_num, np.iinfo(dtype).max + 1), shape, dtype))
    backend.check("shard_index", ids, index_num, nshards, int(rng.integers(nshards)), -3)


@pytest.mark.parametrize("offset", [0, 1, 3])
def test_unaligned_views_and_in_place(backend, offset):
    ids = np.arange(5003, dtype="int32")
    expected = reference("shard_index", ids[offset:], 5003, 3, 1)
    view = backend.tensor(ids).data[offset:]
    assert_same(opframe.to_tensor(opframe.run("shard_index", view, 5003, 3, 1)).numpy(), expected)
    assert opframe.run("shard_index", view, 5003, 3, 1, out=view) is view
    assert_same(opframe.to_tensor(view).numpy(), expected)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("value", [-1, 20, -(2**31)])
@pytest.mark.parametrize("n", [1, 300_001])
def test_an_id_out_of_range_is_named(backend, dtype, value, n):
    ids = np.zeros(n, dtype)
    ids[n // 2] = value
    with pytest.raises(ValueError, match=rf"shard_index: input .* \[0, 20\), got {value}$"):
        backend.run("shard_index", ids, 20, 2, 0)


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ((0, 2, 0), "index_num must be greater than 0, got 0"),
        ((20, 0, 0), "nshards must be greater than 0, got 0"),
        ((20, 4, 7), r"shard_id must be in \[0, nshards\) = \[0, 4\), got 7"),
        ((20, 4, -1), "shard_id .* got -1"),
        ((20, 4, 0, 2**31), f"ignore_value must fit int32.* got {2**31}"),
        ((2**63, 4, 0), f"index_num .* got {2**63}"),
    ],
)
def test_bad_attributes(backend, attrs, message):
    with pytest.raises(ValueError, match=f"^shard_index: {message}"):
        backend.run("shard_index", np.zeros(2, "int32"), *attrs)


def test_agrees_with_paddle():
    paddle = pytest.importorskip("paddle")
    ids = np.random.default_rng(0).integers(0, 1003, (500, 1))
    for shard in range(4):
        theirs = paddle.shard_index(paddle.to_tensor(ids), 1003, 4, shard)
        assert_same(opframe.run("shard_index", ids, 1003, 4, shard), theirs.numpy())


@pytest.mark.large
def test_more_than_2_to_the_31_elements(cuda):
    import cupy

    ids = cupy.full(2**31 + 9, 13, "int32")
    ids[-2] = 2
    out = opframe.run("shard_index", ids, 20, 2, 1)
    assert out[-3:].tolist() == [3, -1, 3]
    assert (out[-3::-997].get() == 3).all()
