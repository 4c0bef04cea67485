"""Run as a script: four processes on a 2 by 2 mesh compare ops on `DTensor`s with one process."""

import multiprocessing
import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

import opframe.torch
from opframe import run

R, S0, S1, SUM = Replicate(), Shard(0), Shard(1), Partial()
# Neither size is even, so some shards are short, and one of four is empty.
X = torch.randn(3, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
IDS, BINS = torch.tensor([0, 2, 2]), (X.abs() * 2).long().clamp(max=3)

# A function of x and of whole arrays, and by the placement of x, that of the result.
CASES = [
    (lambda x, whole: run("topk", x, 2).out, {S0: S0, S1: R}),
    (lambda x, whole: torch.ops.opframe.median(x, 0)[0], {S0: R, S1: S0}),
    (lambda x, whole: run("quantile", x, [0.3, 0.5], 1), {S0: S1, S1: R}),
    (lambda x, whole: run("add_n", [whole(X), x]), {S0: S0, S1: S1}),
    (lambda x, whole: run("segment_pool", x, whole(IDS), "MEAN"), {S0: R, S1: S1}),
    (lambda x, whole: run("bincount", whole(BINS), x, length=4, axis=1), {S0: S0, S1: SUM}),
    (lambda x, whole: run("bincount", whole(BINS), x, axis=1), {S0: R, S1: R}),
    (lambda x, whole: run("histogram", x.detach(), bins=3, min=-1, max=1), {S0: SUM, S1: SUM}),
    (lambda x, whole: run("histogram", x.detach(), bins=3), {S0: R, S1: R}),
]


def value_and_gradient(function, x, whole, gathered=lambda y: y):
    result = function(x := x.detach().requires_grad_(), whole)
    value = gathered(result)
    if not value.requires_grad:
        return result, [value]
    return result, [value, gathered(torch.autograd.grad(value.sin().sum(), x)[0])]


def full(x):
    """torch 2.7 cannot go backward through a `full_tensor` that moves nothing."""
    return x.to_local() if x.placements == (R, R) else x.full_tensor()


def compare(mesh, expected):
    def whole(tensor):
        return DTensor.from_local(tensor, mesh, [R, R])

    for (function, outcome), wanted in zip(CASES, expected, strict=True):
        for placements in [(R, S0), (S0, S1), (S1, S1)]:
            x = distribute_tensor(X, mesh, placements)
            result, found = value_and_gradient(function, x, whole, full)
            torch.testing.assert_close(found, wanted)
            assert result.placements == tuple(outcome.get(one, R) for one in placements)
            if R not in result.placements:
                with CommDebugMode() as traffic:
                    function(x, whole)
                assert traffic.get_total_counts() == 0

    terms = DTensor.from_local(X / 2, mesh, [SUM, R])
    torch.testing.assert_close(run("topk", terms, 2).out.full_tensor(), X.topk(2).values)
    with torch.autocast("cpu"):
        assert run("add_n", [whole(X.bfloat16()), whole(X.float())]).dtype == torch.float32
    with torch.inference_mode():
        counts = run("number_count", distribute_tensor(BINS, mesh, [S0, S1]), 4)
        assert counts.full_tensor().tolist() == BINS.flatten().bincount().tolist()
    with pytest.raises(TypeError, match=r"segment_pool: segment_ids is a plain .*Replicate\(\)"):
        run("segment_pool", whole(X), IDS)


def rank_main(rank, store, expected):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=4)
    compare(dist.device_mesh.init_device_mesh("cpu", (2, 2)), expected)
    dist.barrier()
    dist.destroy_process_group()


def main(store):
    torch.set_num_threads(1)
    expected = [value_and_gradient(function, X, lambda y: y)[1] for function, _ in CASES]
    opframe.run("number_count", BINS, 4)
    fork = multiprocessing.get_context("fork")  # So that each has the imports and the kernels.
    ranks = [fork.Process(target=rank_main, args=(i, store, expected)) for i in range(4)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))


if __name__ == "__main__":
    main(sys.argv[1])
