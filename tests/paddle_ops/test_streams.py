"""Loaded CUDA code: its streams, graphs and failed launches."""

import ml_dtypes
import numpy as np
import pytest

import opframe
from tests.support import assert_same

X = np.arange(1, 9, dtype=np.float32)
LONG_WAIT = 10**8  # cycles


@pytest.fixture(autouse=True)
def ops(load):
    load("streams.cu")


def test_inputs_on_the_cpu_reach_no_kernel():
    with pytest.raises(opframe.BackendError, match=r"bad_launch: .* inputs must be on a GPU"):
        opframe.run("bad_launch", X, "")
    with pytest.raises(ValueError, match="bad_launch: the op makes a tensor on a GPU"):
        opframe.run("bad_launch", X, "allocate")


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_element_types_on_the_device(cuda, dtype):
    assert_same(cuda.run("mixed_streams", X.astype(dtype)), (X + 2).astype(dtype))


@pytest.mark.parametrize("then", ["", "clear", "exit"])
def test_a_failed_launch_raises_whatever_the_op_does_about_it(cuda, then):
    with pytest.raises(opframe.BackendError, match=r"bad_launch: CUDA error \d+: invalid"):
        cuda.run("bad_launch", X, then)
    assert_same(cuda.run("mixed_streams", X), X + 2)


@pytest.mark.parametrize(("op", "added"), [("mixed_streams", 2), ("through_host", 1)])
def test_default_stream_work_is_in_order_with_the_callers(cuda, op, added):
    torch = pytest.importorskip("torch")
    values = torch.tensor(X, device="cuda")
    x = torch.zeros_like(values)
    opframe.run(op, x)  # Loading a kernel syncs.
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(LONG_WAIT)
        x.copy_(values)
        assert opframe.run(op, x).tolist() == (X + added).tolist()
        assert opframe.run("stream_of", x.long())[0].item() == stream.cuda_stream


def test_default_stream_work_is_captured_in_a_graph(cuda):
    torch = pytest.importorskip("torch")
    x, graph = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    opframe.run("mixed_streams", x)
    with torch.cuda.graph(graph):
        y = opframe.run("mixed_streams", x)
    x.fill_(5)
    graph.replay()
    assert y.tolist() == [7] * 8


@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries_arrays(cuda, library):
    x = pytest.importorskip(library).asarray(X)
    for op, added in (("mixed_streams", 2), ("through_host", 1)):
        y = opframe.run(op, x)
        assert (type(y), y.tolist()) == (type(x), (X + added).tolist())
