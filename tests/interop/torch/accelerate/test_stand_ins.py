"""Where torch's meaning is not that of our ops, and torch's samples do not look."""

import itertools
import math
import subprocess
import sys
import warnings

import pytest

torch = pytest.importorskip("torch", minversion="2.10")

from opframe.torch import accelerate  # noqa: E402

NAN, INF = math.nan, math.inf


def outcome(call):
    """A call's results with their strides, or the class of its error, and its warnings."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            results = call()
        except Exception as error:
            return type(error)
    results = [results] if torch.is_tensor(results) else list(results)
    layouts = [[t.stride(d) for d in range(t.ndim) if t.numel() and t.size(d) > 1] for t in results]
    return results, layouts, len(warned)


def assert_as_torch(call, taken=True):
    expected = outcome(call)
    with accelerate(always=True) as report:
        actual = outcome(call)
    if isinstance(expected, type) or isinstance(actual, type):
        assert actual is expected
    else:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    assert bool(report.taken) == taken, report


def ints(*values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype)


def floats(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)


def grid(*shape):
    """Distinct values in no order."""
    count = math.prod(shape)
    return (torch.arange(count) * 7919 % count).float().view(shape)


def spread(ids, like, dim=0):
    return ids.view([-1 if axis == dim else 1 for axis in range(like.ndim)]).expand_as(like)


TAKEN = [
    lambda: floats(2, NAN, 9, -INF).topk(3),
    lambda: grid(5, 4).T.topk(0, 0),
    lambda: grid(3, 4, 5).permute(2, 0, 1).kthvalue(2, 1),
    lambda: floats(3, NAN, 1).median(0),
    lambda: floats(3, NAN, 1, 7, 5).nanmedian(0),
    lambda: floats(NAN, NAN).nanmedian(),
    lambda: floats(1, NAN, 2).quantile(floats(0, 0.5)),
    lambda: grid(3, 4, 5).quantile(floats(0.2, 0.5, 1), 1, True, interpolation="midpoint"),
    lambda: ints(1, 0, 1, dtype=torch.uint8).bincount(ints(1, 2, 3, dtype=torch.uint8), 4),
    lambda: ints(1, 0, 1).bincount(floats(1, 2, 3, dtype=torch.float16)),
    lambda: ints().bincount(floats(), 2),
    lambda: floats(3, 3).histc(4),
    lambda: floats(0.1, 0.3, 0.7).to("cpu", torch.float16).histc(2, 0.1, 0.7),
    lambda: floats(NAN, INF, 0.1, 0.7, 0.3).histc(2, 0.1, 0.7),
    lambda: floats(1, NAN, 1, NAN, -0.0, 0).unique(return_counts=True),
    lambda: ints(3, 1, 3).unique(sorted=False, return_inverse=True),
    lambda: (grid(4, 3, 2) % 2).transpose(0, 2).unique(dim=1, return_inverse=True),
    lambda: (grid(4, 6) % 2).T.unique_consecutive(return_inverse=True),
    lambda: (grid(3, 4, 5) % 3).transpose(0, 1).nonzero(),
    lambda: torch.where(grid(3, 4) > 5),
    lambda: grid(3, 4)[grid(3, 4) > 5],
    lambda: grid(4).masked_select(grid(3, 4) > 5),
    lambda: torch.repeat_interleave(ints(2, 0, 1, dtype=torch.int32)),
    lambda: grid(2, 3).T.repeat_interleave(0, 1),
    lambda: grid(2, 3).repeat_interleave(ints(2), 1, output_size=6),
    lambda: grid(3, 4).T.index_add(1, ints(2, 2, dtype=torch.int32), grid(4, 2), alpha=0.5),
    lambda: grid(3, 4).T.index_add_(-1, ints(2, 2), grid(4, 2)),
    lambda: grid(3, 4)[:, ::2].scatter_add_(0, ints(2, 0, 1, 1).view(2, 2), grid(3, 3)),
    lambda: grid(6)[::2].scatter_add_(0, ints(2, 2), grid(2)),
    lambda: grid(3, 4).T.scatter_add_(0, spread(ints(3, 3), grid(2, 3)), grid(5, 4)),
    lambda: floats(1, 2, 3).scatter_reduce(0, ints(0, 0, 1), floats(NAN, 5, -INF), "amax"),
    lambda: floats(NAN, 2).scatter_reduce(0, ints(0), floats(5), "amin", include_self=False),
]
LEFT = [
    lambda: grid(3).topk(4),
    lambda: grid(3).topk(-1),
    lambda: grid(1)[0].topk(0),
    lambda: grid(3).topk(1, 1),
    lambda: grid(3).to(torch.uint16).topk(1),
    lambda: grid(3).bool().kthvalue(1),
    lambda: torch.topk(grid(3), 2, out=(floats(0, 0, 0), ints())),
    lambda: torch.topk(grid(3), 2, out=(ints(), ints())),
    lambda: floats().median(),
    lambda: floats().median(0),
    lambda: floats().mode(),
    lambda: floats().quantile(0.5),
    lambda: ints(1, 2).quantile(0.5),
    lambda: grid(3).quantile(1.5),
    lambda: grid(3).quantile(NAN),
    lambda: grid(3).quantile(floats(0.5, dtype=torch.float64)),
    lambda: grid(3).quantile(0.5, interpolation="cubic"),
    lambda: ints(1, -1).bincount(),
    lambda: ints(1, 1).bool().bincount(),
    lambda: ints(1, 1).view(1, 2).bincount(),
    lambda: ints(1).bincount(minlength=-1),
    lambda: ints(1).bincount(floats(1, 2)),
    lambda: grid(3).histc(0),
    lambda: grid(3).histc(2, 3, 1),
    lambda: floats(1, NAN).histc(),
    lambda: grid(3).unique(dim=1),
    lambda: grid(2, 0).unique(dim=0),
    lambda: grid(3).masked_select(ints(1, 0, 1, dtype=torch.uint8)),
    lambda: grid(3).masked_select(grid(2) > 0),
    lambda: grid(2).repeat_interleave(-1),
    lambda: grid(2).repeat_interleave(2, output_size=3),
    lambda: grid(2).repeat_interleave(ints(1, 2, 3)),
    lambda: grid(2).repeat_interleave(ints(1, -2)),
    lambda: grid(2).repeat_interleave(ints(1, 2, dtype=torch.uint8)),
    lambda: grid(2).index_add(0, ints(0), grid(2)),
    lambda: grid(2).index_add(0, ints(0, dtype=torch.int16), grid(1)),
    lambda: grid(2).index_add(0, ints(0), grid(1).double()),
    lambda: ints(1, dtype=torch.int8).index_add(0, ints(0), ints(1, dtype=torch.int8), alpha=300),
    lambda: grid(1).expand(2).index_add_(0, ints(0), grid(1)),
    lambda: (x := grid(2)).index_add_(0, ints(0, 1), x),
    lambda: grid(2).scatter_add(0, ints(0, 1), grid(1)),
    lambda: grid(2).scatter_add(1, ints(0), grid(1)),
    lambda: grid(2).scatter_reduce(0, ints(0, 0), grid(2), "prod"),
    lambda: torch.sparse_coo_tensor(ints(0)[None], grid(1), check_invariants=True).topk(1),
]
BAD_INDICES = [
    "x.index_add_(0, index, torch.ones(2, device=x.device))",
    "x.scatter_add_(0, index, torch.ones(2, device=x.device))",
    "x.scatter_reduce_(0, index, torch.ones(2, device=x.device), 'amax')",
]


def line_of(call):
    return f"line {call.__code__.co_firstlineno}"


@pytest.mark.parametrize("call", TAKEN, ids=line_of)
def test_a_taken_call_gives_what_torch_does(call, device):
    with torch.device(device):
        assert_as_torch(call)


@pytest.mark.parametrize("call", LEFT, ids=line_of)
def test_a_bad_or_unusual_call_is_left_to_torch(call):
    assert_as_torch(call, taken=False)


@pytest.mark.parametrize("interpolation", ["lower", "higher", "nearest", "midpoint", "linear"])
def test_a_quantile_has_the_rank_that_torch_rounds_to(interpolation, device):
    for dtype, length in itertools.product((torch.float32, torch.float64), (50, 101)):
        x, q = grid(length).to(device, dtype), torch.arange(201, device=device).to(dtype) / 200
        assert_as_torch(lambda: x.quantile(q, interpolation=interpolation))  # noqa: B023
        assert_as_torch(lambda: x.quantile(0.29, interpolation=interpolation))  # noqa: B023


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_a_scatter_by_an_expanded_index(reduce, dim, device):
    src = (grid(4, 4, 4) - 30).to(device)
    x, index = src.flip(0) / 2, spread(ints(3, 0, 3, 3).to(device), src, dim)
    assert_as_torch(lambda: x.scatter_add(dim - 3, index, src))
    assert_as_torch(lambda: x.scatter_reduce(dim, index, src, reduce))
    assert_as_torch(lambda: x.clone().scatter_reduce_(dim, index, src, reduce, include_self=False))


@pytest.mark.parametrize("call", BAD_INDICES)
@pytest.mark.parametrize("bad", [-1, 3])
def test_an_index_out_of_range_is_torchs_error(call, bad):
    assert_as_torch(
        lambda: eval(call, {"torch": torch, "x": grid(3), "index": ints(0, bad)}), False
    )


@pytest.mark.cuda
def test_on_a_gpu_a_negative_index_trips_torchs_assertion():
    script = (
        "import torch, opframe.torch; report = opframe.torch.accelerate(always=True)\n"
        "x, index = torch.zeros(3, device='cuda'), torch.tensor([0, -1], device='cuda')\n"
        f"{BAD_INDICES[0]}; torch.cuda.synchronize()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "device-side assert" in done.stderr


def test_sums_and_ties_are_as_the_ops_define_them(device):
    with torch.device(device), accelerate(always=True):
        assert floats(0).index_add(0, ints(0, 0, 0), floats(1e8, 1, -1e8)).tolist() == [1]
        assert floats(3, 7, 7, 1, 7).topk(2).indices.tolist() == [1, 2]
        assert torch.arange(50257.0).histc(50257, 0, 50257).unique().tolist() == [1]
        assert floats(2, 3, INF).quantile(0.5) == 3
