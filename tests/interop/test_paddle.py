import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import opframe
from tests.interop.support import define

paddle = pytest.importorskip("paddle")


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_paddles_calls_need_no_other_change():
    ids, x = paddle.to_tensor([[16], [1], [16]]), paddle.to_tensor([[1.0, 2, 2], [3, 3, 1]])
    for name, args, kwargs in [
        ("bincount", (ids.flatten(),), {"minlength": 20, "name": "counts"}),
        ("add_n", ([x, x], "total"), {}),
        ("mode", (x, 1, True), {"name": None}),
        ("shard_index", (), {"input": ids, "index_num": 20, "nshards": 2, "shard_id": 0}),
    ]:
        ours, theirs = (getattr(module, name)(*args, **kwargs) for module in (opframe.ops, paddle))
        for a, b in zip(ours, theirs, strict=True):
            assert a.dtype == b.dtype and a.tolist() == b.tolist()


def test_mode_and_add_n_join_the_autograd():
    x, y = leaf([1, 2, 2]), leaf([0, 0, 0])
    value, index = opframe.run("mode", opframe.run("add_n", [x, y, x, x.detach(), leaf([])]))
    assert index.stop_gradient
    (3 * value + x.sum()).backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([1, 1, 7], [0, 0, 3])


def test_gradients_that_start_as_one_tensor_accumulate_apart():
    x, y = leaf([1]), leaf([1])
    opframe.run("add_n", [x, y]).backward()
    (5 * x).backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([6], [1])


def test_the_gradient_of_a_scalars_mode():
    x = leaf(5)
    (3 * opframe.run("mode", x)[0]).backward()
    assert x.grad.item() == 3


def test_a_users_ops_join_the_autograd(user_ops):
    x, unused, shift = leaf([0, 1]), leaf([1, 1]), leaf([1])
    (y, _), twice = opframe.run("scale", [x, unused], paddle.to_tensor(3.0, "float64"), shift)
    (opframe.run("exp", opframe.run("same", y), 2.0).sum() + twice.sum()).backward()
    np.testing.assert_allclose(x.grad.numpy(), 6 * np.exp([0, 6]))
    assert (unused.grad.tolist(), shift.grad.tolist()) == ([0, 0], [2])


def test_no_node_is_made_when_none_is_needed(scratch_registry):
    with paddle.no_grad():
        assert opframe.run("mode", leaf([1]))[0].stop_gradient
    define("argmax", np.argmax, lambda x: opframe.TensorMeta((), "int64"), inputs="x")
    assert opframe.run("argmax", leaf([1, 5])).stop_gradient


def test_a_gradient_is_never_dropped(user_ops):
    x = leaf([1, 2])
    # Paddle turns an error in a backward pass into an OSError.
    with pytest.raises(OSError, match="histogram: a gradient is asked for weight"):
        opframe.run("histogram", x.detach(), x).sum().backward()
    with pytest.raises(OSError, match="mode_grad: a gradient is asked for out_grad"):
        paddle.grad(opframe.run("mode", x)[0] ** 2, x, create_graph=True)[0].sum().backward()
    with pytest.raises(OSError, match="cannot use create_graph=True"):
        paddle.grad(opframe.run("exp", x), x, create_graph=True)
    for message, call in {
        "out= cannot record": lambda: opframe.run("add_n", [x], out=x.detach()),
        "out requires a gradient": lambda: opframe.run("add_n", [x.detach()], out=x),
        "stack them first": lambda: opframe.run("mode", [x[0], x[1]]),
        "k is an attribute": lambda: opframe.run("exp", x, k=x[0]),
        "must be a paddle tensor too": lambda: opframe.run("add_n", [np.ones(2), x]),
        "a Tensor cannot carry": lambda: opframe.to_tensor([x], "float64"),
    }.items():
        with pytest.raises(opframe.OpError, match=message):
            call()


def test_a_saved_tensor_that_changed_is_noticed(user_ops):
    y = opframe.run("exp", leaf([1, 2]))
    opframe.run("add_n", [paddle.ones([2], "float64")], out=y.detach())
    with pytest.raises(OSError, match=r"changed in place|modified by an inplace"):
        y.sum().backward()


def test_a_graph_that_is_never_run_backward_is_freed(user_ops):
    from opframe.dispatch.gradients import RecordedCall

    y = opframe.run("exp", leaf([1, 2]))
    calls = [weakref.ref(o) for o in gc.get_objects() if issubclass(type(o), RecordedCall)]
    before = sum(call() is not None for call in calls)
    del y
    assert sum(call() is not None for call in calls) == before - 1


def test_a_tensor_keeps_its_memory_when_the_array_is_given_other_memory():
    x = paddle.arange(1000)[1:][::-2]
    tensor = opframe.to_tensor(x)
    paddle.zeros([5], "int64")._share_buffer_to(x)
    others = [paddle.zeros([1000], "int64") for _ in range(8)]
    assert not any(other.any() for other in others)
    assert tensor.tolist() == list(range(999, 0, -2))


def test_a_kernel_can_have_unsigned_scratch(scratch_registry):
    opframe.define_op("bits", inputs="x", meta=lambda x: opframe.TensorMeta(x.shape, "uint32"))
    opframe.register_kernel("bits", "cpu", "float32")(lambda ctx, x: ctx.output(zero=True))
    for shape in ([], [0], [2, 3]):
        out = opframe.run("bits", paddle.ones(shape))
        assert out.dtype == paddle.uint32 and out.shape == shape


def test_a_sparse_tensor_is_refused():
    with pytest.raises(TypeError, match="mode: x is a sparse or distributed tensor"):
        opframe.run("mode", paddle.ones([2, 2]).to_sparse_coo(2))


def test_bfloat16_inside_a_list_is_read_as_numbers():
    items = [paddle.to_tensor(value).astype("bfloat16") for value in (1.5, 2.0, 1.5)]
    assert opframe.to_tensor(items, "float32").tolist() == [1.5, 2.0, 1.5]
    assert opframe.run("mode", items)[0].tolist() == 1.5


def test_to_static_calls_an_op_between_its_graphs_or_refuses():
    def step(x):
        return opframe.ops.mode(opframe.run("add_n", [x * 2, x]))[0] + 1

    static = paddle.jit.to_static(step, full_graph=False)
    for value in range(1, 4):
        x = leaf([value, 9, value])
        y = static(x)
        y.backward()
        assert (y.item(), x.grad.tolist()) == (3 * value + 1, [0, 0, 3])
    with pytest.raises(TypeError, match=r"add_n: inputs.0. must be .* full_graph=False"):
        paddle.jit.to_static(step, full_graph=True)(leaf([1]))


def test_ops_and_gradients_work_with_paddles_strides_off():
    flag = "FLAGS_use_stride_kernel"
    paddle.set_flags({flag: False})
    try:
        x = leaf([[1, 1], [2, 3], [2, 1]])
        out, _ = opframe.run("mode", x.T)
        out.sum().backward()
        assert (out.tolist(), x.grad.tolist()) == ([2, 1], [[0, 0], [0, 0], [1, 1]])
        assert opframe.to_tensor(x.detach()[1:]).tolist() == [[2, 3], [2, 1]]
        assert not paddle.get_flags(flag)[flag]
    finally:
        paddle.set_flags({flag: True})


def test_a_pinned_batch_is_moved_as_paddles_own_ops_move_it(monkeypatch):
    """A build with no CUDA has no pinned memory, so `.place` and `.cuda()` are stand-ins."""
    batch, moved = paddle.to_tensor([0, 0, 0]), paddle.to_tensor([1, 1, 2])
    pinned, real = SimpleNamespace(is_cuda_pinned_place=lambda: True), batch.place
    monkeypatch.setattr(paddle.Tensor, "place", property(lambda x: pinned if x is batch else real))
    monkeypatch.setattr(paddle.Tensor, "cuda", lambda x: moved)
    assert opframe.run("bincount", batch).tolist() == [0, 2, 1]
    with pytest.raises(ValueError, match="shard_index: out"):
        opframe.run("shard_index", [1, 1, 1], 4, 2, 0, out=batch)
