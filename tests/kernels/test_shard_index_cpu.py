import numpy as np
import pytest

import opframe
from opframe.kernels.shard_index import cpu
from tests.support import Backend

CPU = Backend("cpu")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("n", [7, 16, 17, 2 * cpu.GRAIN + 5])
def test_vectors_tails_and_threads(dtype, n):
    ids = np.random.default_rng(n).integers(9, size=n).astype(dtype)
    for shard in range(6):  # The fifth is short and the sixth is empty.
        CPU.check("shard_index", ids, 9, 6, shard, -5)


@pytest.mark.parametrize("index_num", [2**31, 2**32, 2**32 + 2, 2**63 - 1])
def test_shards_that_reach_past_int32(index_num):
    ids = np.resize(np.array([0, 1, 2**30, 2**31 - 1], np.int32), 35)
    for nshards, shard in [(1, 0), (2, 0), (2, 1), (3, 1), (index_num, 1)]:
        CPU.check("shard_index", ids, index_num, nshards, shard)


@pytest.mark.parametrize("bad", [-3, 9])
@pytest.mark.parametrize("position", [0, 20, 2 * cpu.GRAIN + 4])
def test_a_bad_value_is_named_although_it_is_overwritten(position, bad):
    ids = np.full(2 * cpu.GRAIN + 5, 6, np.int32)
    ids[position] = bad
    with pytest.raises(ValueError, match=f"got {bad}"), opframe.deferred_checks():
        opframe.run("shard_index", ids, 9, 2, 1, out=ids)
    assert np.flatnonzero(ids != 1).tolist() == [position]
