"""CUDA graphs, captured with torch and with CuPy."""

import contextlib
import gc

import numpy as np
import pytest

import opframe
from opframe.dispatch.plan import split
from opframe.registry import lookup
from tests.interop.support import BUILTIN_OPS, Jax, Torch, convert, kinds, sample_calls
from tests.support import assert_same, map_arrays

with_graphs = pytest.mark.parametrize("arrays", kinds("Torch-cuda", "CuPy-cuda"), indirect=True)


@pytest.fixture(autouse=True)
def no_collection():
    """Freeing an earlier test's graph or pool in the middle of a capture would spoil it."""
    gc.disable()
    yield
    gc.enable()


class Graph:
    def __init__(self, arrays):
        self.arrays, self.cuda = arrays, arrays.module.cuda

    @contextlib.contextmanager
    def capture(self):
        if isinstance(self.arrays, Torch):
            graph = self.cuda.CUDAGraph()
            # JAX polls its streams from a thread of its own, which would spoil a "global" capture.
            with self.cuda.graph(graph, capture_error_mode="thread_local"):
                yield
            self.launch = graph.replay
            return
        # CuPy gives a graph no memory of its own, so it gets a pool that nothing else draws on.
        self.pool = self.cuda.MemoryPool()
        with self.cuda.Stream() as stream, self.cuda.using_allocator(self.pool.malloc):
            stream.begin_capture()
            try:
                yield
            finally:
                self.launch = stream.end_capture().launch

    def replay(self, *assignments):
        for target, values in assignments:
            target[...] = self.arrays.make(values)
        self.launch()


def has_static_shapes(op, sample):
    inputs, attrs, _ = op.schema.bind((), convert(opframe.to_tensor, sample))
    inputs = [opframe.TensorList(x) if isinstance(x, list) else x for x in inputs]
    metas = split(op, op.meta(*inputs, **attrs), "meta function")
    parts = [part for meta in metas for part in (meta if isinstance(meta, list) else [meta])]
    return all(part is None or None not in part.shape for part in parts)


@with_graphs
@pytest.mark.parametrize("name", BUILTIN_OPS)
def test_a_call_with_static_shapes_replays_on_new_data_and_no_other_spoils_it(arrays, name):
    op = lookup.find(name)
    assignments, results, static = [], [], []

    def blank(values):
        assignments.append((arrays.make(np.zeros_like(values)), values))
        return assignments[-1][0]

    calls = [(sample, convert(blank, sample)) for sample in sample_calls(name, "cuda")]
    graph = Graph(arrays)
    with graph.capture():
        for sample, call in calls:
            if has_static_shapes(op, sample):
                static.append(sample)
                results.append(opframe.run(name, **call))
                continue
            assert "dynamic_shape" in op.entry.tags
            with contextlib.suppress(opframe.BackendError):  # An empty input may need no read-back.
                opframe.run(name, **call)
    for _ in range(2):  # The second replay finds what the first left in outputs and scratch.
        graph.replay(*assignments)
        opframe.synchronize()
        for sample, result in zip(static, results, strict=True):
            eager = opframe.run(name, **convert(arrays.make, sample))
            actual, expected = (map_arrays(arrays.read, arrays.type, r) for r in (result, eager))
            assert_same(actual, expected, 1e-5 if "nondeterministic" in op.entry.tags else None)


@with_graphs
def test_an_error_in_replayed_data_is_raised_by_synchronize_once(arrays):
    x, graph = arrays.make(np.int64([0, 0, 0])), Graph(arrays)
    with graph.capture():
        counts = opframe.run("bincount", x, length=3)
    graph.replay((x, np.int64([0, 7, 0])))
    with pytest.raises(opframe.DataError, match=r"bincount: .* got 7"):
        opframe.synchronize()
    graph.replay((x, np.int64([2, 1, 2])))
    opframe.synchronize()
    assert arrays.read(counts).tolist() == [0, 1, 2]


@with_graphs
def test_a_plain_bincount_is_refused_before_it_spoils_the_capture(arrays):
    x, graph = arrays.make(np.int64([0, 0, 0])), Graph(arrays)
    with graph.capture():
        with pytest.raises(opframe.OpError, match=r"bincount: .*CUDA graph.*length"):
            opframe.run("bincount", x)
        counts = opframe.run("number_count", x[::2], 2)
    graph.replay((x, np.int64([1, 0, 1])))
    assert arrays.read(counts).tolist() == [0, 2]


@with_graphs
def test_letting_go_of_a_jax_array_does_not_spoil_a_capture(arrays):
    x, graph = arrays.make(np.float32([0])), Graph(arrays)
    tensor = opframe.to_tensor(Jax("cuda").make(np.float32([1])))
    array = tensor.owner.array  # Freeing its memory is JAX's own affair.
    with graph.capture():
        del tensor
        total = opframe.run("add_n", [x, x])
    graph.replay((x, np.array(array)))
    assert arrays.read(total).tolist() == [2]


@pytest.mark.cuda
def test_a_training_step_is_captured_with_its_backward_pass():
    arrays = Torch("cuda")
    x, graph = arrays.make(np.float32([0, 0, 0])).requires_grad_(), Graph(arrays)
    with graph.capture():
        (3 * opframe.run("mode", opframe.run("add_n", [x, x]))[0]).backward()
    graph.replay((x.detach(), np.float32([5, 5, 1])))
    assert x.grad.tolist() == [0, 6, 0]
