"""Errors in the data: when they are raised, to whom, and that each is raised once."""

import asyncio
import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opframe


@pytest.fixture
def shard(backend):
    return lambda value: opframe.run("shard_index", backend.tensor([value]), 20, 2, 0)


def test_the_call_raises_and_the_next_is_right(shard):
    with pytest.raises(opframe.DataError, match=r"^shard_index: .* got 25$"):
        shard(25)
    assert shard(3).tolist() == [3]
    opframe.synchronize()


def test_the_end_of_a_deferred_block_raises_once(shard):
    with pytest.raises(ValueError, match="got 25"), opframe.deferred_checks():
        shard(25)
        later = shard(3)
    assert later.tolist() == [3]
    opframe.synchronize()
    with opframe.deferred_checks():
        shard(3)


def test_synchronize_raises_inside_a_block_and_its_end_does_not(shard):
    with opframe.deferred_checks():
        shard(25)
        with opframe.deferred_checks(), pytest.raises(ValueError, match="got 25"):
            opframe.synchronize()


def test_each_error_is_blamed_on_its_own_op(backend, shard):
    with pytest.raises(ValueError, match=r"^bincount: .* got 9") as raised:
        with opframe.deferred_checks():
            backend.run("bincount", np.array([9]), length=2)
            shard(25)
        pytest.fail("the block's end must raise")
    assert raised.value.__notes__ == [
        "Also recorded: shard_index: input must be in [0, index_num) = [0, 20), got 25"
    ]


def test_another_exception_wins_and_leaves_no_verdict_behind(shard):
    with pytest.raises(KeyError) as raised, opframe.deferred_checks():
        shard(25)
        raise KeyError
    assert "got 25" in raised.value.__notes__[0]
    opframe.synchronize()
    assert shard(3).tolist() == [3]


def test_a_threads_block_and_errors_are_its_own(shard):
    def other():
        opframe.synchronize()
        with pytest.raises(ValueError, match="got 30"):
            shard(30)

    with pytest.raises(ValueError, match="got 25"), opframe.deferred_checks():
        shard(25)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(other).result()


@pytest.mark.parametrize("shard_id", [0, 5])
def test_a_failed_call_frees_its_memory_without_the_collector(backend, shard_id):
    x = backend.tensor([25])
    opframe.run("shard_index", x, 30, 2, 0)
    alive = weakref.ref(x)
    gc.disable()
    try:
        with contextlib.suppress(ValueError):
            opframe.run("shard_index", x, 20, 2, shard_id)
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_blocks_of_generators_may_end_in_any_order(shard):
    def deferring():
        with opframe.deferred_checks():
            yield

    first, second = deferring(), deferring()
    next(first), next(second), list(first)
    shard(25)
    with pytest.raises(opframe.DataError, match="got 25"):
        list(second)
    with pytest.raises(opframe.DataError, match="got 30"):
        shard(30)


def test_each_task_has_its_own_blocks(shard):
    async def task(value, pauses):
        with opframe.deferred_checks():
            for _ in range(pauses):
                await asyncio.sleep(0)
            shard(value)
            await asyncio.sleep(0)

    async def outside():
        with pytest.raises(opframe.DataError, match="got 40"):
            shard(40)

    async def main():
        return await asyncio.gather(task(25, 1), task(1, 3), outside(), return_exceptions=True)

    bad, *others = asyncio.run(main())
    assert str(bad).endswith("got 25") and others == [None, None]
    with pytest.raises(opframe.DataError, match="got 30"):
        shard(30)
