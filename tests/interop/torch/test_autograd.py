import gc
import threading
import weakref

import numpy as np
import pydantic
import pytest

import opframe
from tests.interop.support import Torch, define, kinds

torch = pytest.importorskip("torch")
forward_ad = torch.autograd.forward_ad

on_both = pytest.mark.parametrize("arrays", kinds("Torch-cpu", "Torch-cuda"), indirect=True)


def leaf(values, device="cpu", dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


@on_both
@pytest.mark.parametrize(("axis", "keepdim"), [(-1, False), (0, True)])
def test_gradcheck_passes_for_mode(arrays, axis, keepdim):
    x = leaf([[3, 1, 2], [0, 5, 4]], arrays.place)
    assert torch.autograd.gradcheck(lambda x: opframe.run("mode", x, axis, keepdim)[0], x)


@on_both
def test_gradcheck_passes_for_add_n_to_the_second_order(arrays):
    def squared_sum(x, y, empty):
        return opframe.run("add_n", [x, empty, y, x]) ** 2

    inputs = [leaf(values, arrays.place) for values in ([1, 2], [3, 4], [])]
    assert torch.autograd.gradcheck(squared_sum, inputs)
    assert torch.autograd.gradgradcheck(squared_sum, inputs)


@on_both
def test_the_gradient_of_a_scalars_mode(arrays):
    x = leaf(5, arrays.place, torch.bfloat16)
    (3 * opframe.run("mode", x)[0]).backward()
    assert x.grad.item() == 3


def test_gradients_that_start_as_one_tensor_accumulate_apart():
    x, y = leaf([1]), leaf([1])
    (2 * opframe.run("add_n", [x, y])).backward()
    (5 * x).backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([7], [2])


def test_lazy_and_sparse_gradients_are_taken():
    x = leaf([[1, 2, 2]])
    table = opframe.run("mode", x, keepdim=True)[0]
    torch.nn.functional.embedding(torch.tensor([0, 0]), table, sparse=True).sum().backward()
    assert x.grad.tolist() == [[0, 0, 2]]
    z = leaf([1j, 2], dtype=torch.complex128)
    assert torch.autograd.gradcheck(lambda z: opframe.run("add_n", z).conj(), z)


def test_a_backward_op_binds_outputs_attributes_lists_and_optionals(user_ops):
    def function(a, b, shift):
        (y, z), twice = opframe.run("scale", [a, b], np.float64(0.5), shift)
        return opframe.run("exp", y, k=2.0), opframe.run("same", z), twice

    assert torch.autograd.gradcheck(function, (leaf([1, 2]), leaf([3]), leaf([4, 5])))
    x = leaf([1, 2])
    (y,), twice = opframe.run("scale", x, torch.tensor(3.0, dtype=torch.float64))
    assert twice is None and torch.autograd.grad(y.sum(), x)[0].tolist() == [3, 3]


def test_a_backward_op_binds_the_fields_of_a_users_model(scratch_registry):
    class Attrs(pydantic.BaseModel):
        k: float = 2.0

    common = {"kernel": lambda x, k: k * x, "meta": lambda x, k: x, "attrs": Attrs}
    define("times", inputs="x", backward="times_grad", **common)
    define("times_grad", inputs="out_grad", outputs="x_grad", **common)
    assert torch.autograd.gradcheck(lambda x: opframe.run("times", x, k=5), leaf([1, 2]))


def test_a_backward_op_that_cannot_be_bound_is_refused_at_the_call(scratch_registry):
    define("f", np.copy, lambda x: x, inputs="x", backward="f_grad")
    define("f_grad", np.copy, lambda g: g, inputs="grad", outputs="x_grad")
    with pytest.raises(ValueError, match="f: backward: f_grad needs 'grad'"):
        opframe.run("f", leaf([1]))


def test_a_call_that_needs_no_gradient_makes_no_node(monkeypatch):
    monkeypatch.setattr("opframe.dispatch.gradients.RecordedCall.__init__", None)
    x = leaf([1, 2])
    assert not opframe.run("mode", x.detach())[0].requires_grad
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not opframe.run("add_n", [x, x]).requires_grad


def test_a_missing_gradient_is_an_error_when_it_is_asked_for(user_ops):
    x = leaf([1, 2])
    (second,) = torch.autograd.grad(opframe.run("exp", x).sum() ** 2, x, create_graph=True)
    for message, result in {
        "histogram: .* for weight, but the op has no": opframe.run("histogram", x.detach(), x),
        "scale: .* for scale, but scale_grad gives none": opframe.run("scale", x, x)[0][0],
        "exp_grad: .* for out_grad, but the op has no backward": second,
    }.items():
        with pytest.raises(NotImplementedError, match=message):
            result.sum().backward()


def test_a_call_that_would_lose_a_gradient_is_refused(user_ops):
    x = leaf([1, 2])
    for message, call in {
        "out= cannot record": lambda: opframe.run("add_n", [x], out=torch.empty_like(x)),
        "out requires a gradient": lambda: opframe.run("add_n", [x.detach()], out=x),
        "stack them first": lambda: opframe.run("mode", [[x[0], x[1]]]),
        "k is an attribute": lambda: opframe.run("exp", x, k=x[0]),
        "must be a torch tensor too": lambda: opframe.run("add_n", [np.ones(2), x]),
        "a Tensor cannot carry": lambda: opframe.to_tensor(x),
    }.items():
        with pytest.raises(opframe.OpError, match=message):
            call()


def test_one_call_cannot_join_two_autograds():
    paddle = pytest.importorskip("paddle")
    inputs = [leaf([1]), paddle.to_tensor([1], "float64", stop_gradient=False)]
    for ordered in (inputs, inputs[::-1]):
        with pytest.raises(TypeError, match="requires a gradient, so the first input"):
            opframe.run("add_n", ordered)


def test_a_tangent_is_not_dropped():
    x = torch.ones(2)
    with forward_ad.dual_level():
        assert opframe.run("add_n", [x, x]).tolist() == [2, 2]
        total = opframe.run("add_n", [x, forward_ad.make_dual(x + 0, 3 * x)])
        assert forward_ad.unpack_dual(total).tangent.tolist() == [3, 3]


def test_an_input_whose_values_are_not_needed_is_neither_kept_nor_watched():
    x = leaf([1, 2, 2])
    middle = x * 1
    alive = weakref.ref(middle.untyped_storage())
    value, _ = opframe.run("mode", middle)
    middle.zero_()
    del middle
    assert alive() is None
    assert torch.autograd.grad(value, x)[0].tolist() == [0, 0, 1]


def test_a_saved_tensor_that_out_overwrote_is_noticed():
    value, index = opframe.run("mode", leaf([1, 2, 2]))
    opframe.run("add_n", [torch.tensor(0)], out=index)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        value.backward()


def test_a_graph_is_freed_with_no_help_from_the_collector(user_ops):
    gc.disable()
    try:
        alive = weakref.ref(opframe.run("exp", leaf([1])).untyped_storage())
        assert alive() is None
    finally:
        gc.enable()


def test_checkpointing_recomputes_an_op(user_ops):
    from torch.utils.checkpoint import checkpoint

    x = leaf([0, 1])
    checkpoint(lambda x: opframe.run("exp", x), x, use_reentrant=False).sum().backward()
    torch.testing.assert_close(x.grad, x.exp())


@on_both
def test_a_backward_pass_defers_its_errors_like_the_thread_that_it_works_for(arrays):
    def spoilt():
        value, index = opframe.run("mode", leaf([1, 2, 2], arrays.place))
        index.data.fill_(7)
        return value

    with pytest.raises(opframe.DataError, match="mode_grad: indices holds 7"):
        spoilt().backward()
    value, done = spoilt(), []
    with pytest.raises(opframe.DataError, match="indices holds 7"), opframe.deferred_checks():
        thread = threading.Thread(target=lambda: done.append(value.backward()))
        thread.start()
        thread.join()
    assert done


def test_a_collectives_result_may_be_an_input_or_a_gradient(backend):
    collectives = pytest.importorskip("torch.distributed._functional_collectives")
    device = Torch(backend.name).place
    x = leaf([[1, 2, 2]], device)
    pending = collectives.AsyncCollectiveTensor(torch.full((1,), 5.0, device=device).double())
    opframe.run("mode", x)[0].backward(pending)
    assert x.grad.tolist() == [[0, 0, 5]]
    assert opframe.run("add_n", [pending, pending]).tolist() == [10]
