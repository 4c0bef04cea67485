"""Ops under `torch.func`, and their second derivatives."""

from functools import partial

import numpy as np
import pydantic
import pytest

import opframe
from opframe import run
from opframe.dispatch.tangents import has_tangent
from opframe.registry import lookup, table
from tests.interop import plain
from tests.interop.support import Torch, count_kernel_calls, define

torch = pytest.importorskip("torch")
func = torch.func
assert_close = torch.testing.assert_close
PAIRS = plain.PAIRS | plain.UNSIZED_PAIRS


def operator(name, *args, **kwargs):
    import opframe.torch  # noqa: F401

    return getattr(torch.ops.opframe, name)(*args, **kwargs)


both_routes = pytest.mark.parametrize("call", [run, operator])


def test_every_built_in_gradient_is_tried_and_has_a_tangent():
    ops = [op for op in table.BUILTIN.values() if op.entry.backward]
    assert {op.name for op in ops} == PAIRS.keys()
    for backward in (lookup.linked(op, op.entry.backward) for op in ops):
        assert has_tangent(backward) or "identity" in backward.entry.tags


@pytest.mark.parametrize("name", PAIRS)
def test_values_and_two_derivatives_are_those_of_plain_torch(backend, name):
    def all_of(function, x):
        gradient = func.grad(plain.loss(torch, function))
        second = func.grad(lambda x: (gradient(x) * x.cos()).sum())
        return function(torch, x), second(x), func.jvp(gradient, (x,), (x * x,))

    def by_autograd(function, x):
        return torch.autograd.functional.hvp(plain.loss(torch, function), x, x * x)

    batch = Torch(backend.name).make(plain.VALUES)
    close = {"rtol": 1e-4, "atol": 1e-4} if name == "moe_gate" else {}  # It gives float32.
    assert_close(*(func.vmap(partial(all_of, f))(batch) for f in PAIRS[name]), **close)
    assert_close(*(by_autograd(f, batch[0]) for f in PAIRS[name]), **close)


@both_routes
@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
def test_each_transform_on_a_sum_of_squares(call):
    def squares(x):
        return call("repeat_interleave", x, 3).square().sum()

    x, gradient = torch.tensor([1.0, -2.0]), torch.tensor([6.0, -12.0])
    for transform in (func.grad, func.jacrev, func.jacfwd):
        assert_close(transform(squares)(x), gradient)
    assert_close(func.vjp(squares, x)[1](torch.tensor(1.0)), (gradient,))
    assert func.jvp(squares, (x,), (torch.ones(2),)) == (15, -6)
    assert func.vmap(squares)(torch.stack([x, 2 * x])).tolist() == [15, 60]
    assert func.linearize(squares, x)[1](torch.ones(2)) == -6
    assert func.functionalize(squares)(x) == 15


@both_routes
def test_the_hessian_of_a_segment_sum(call):
    def squares(x):
        return call("segment_pool", x, torch.tensor([0, 1, 1])).square().sum()

    for hessian in (func.hessian(squares), partial(torch.autograd.functional.hessian, squares)):
        assert hessian(torch.ones(3)).tolist() == [[2, 0, 0], [0, 2, 2], [0, 2, 2]]


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_an_op_that_is_not_linear_has_its_hessian_in_every_order(outer, inner):
    ours, theirs = (plain.loss(torch, f) for f in PAIRS["moe_unpermute"])
    x = torch.from_numpy(plain.VALUES[0])
    assert_close(outer(inner(ours))(x), func.hessian(theirs)(x))


def test_dual_tensors_and_a_third_derivative_pass_torchs_own_checks():
    function = partial(PAIRS["moe_unpermute"][0], torch)
    x = torch.tensor(plain.VALUES[0, :, :2], requires_grad=True)
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True)
    assert torch.autograd.gradgradcheck(func.grad(lambda x: function(x).sin().sum()), x)


def test_a_parameter_that_the_transformed_function_closes_over_gets_its_gradient():
    weight = torch.tensor([1.0, 3.0, 2.0], requires_grad=True)
    func.vmap(lambda x: x * run("median", weight).out)(torch.ones(4)).sum().backward()
    assert weight.grad.tolist() == [0, 0, 4]


def test_a_users_op_needs_no_extra_code(user_ops):
    def ours(x, y):
        three = torch.tensor(3, dtype=torch.float64)
        (first, second), twice = run("scale", [x, run("exp", y, k=2.0)], three, y)
        return (first * second + twice).sum()

    def theirs(x, y):
        return (9 * x * torch.exp(2 * y) + 2 * y).sum()

    x, y = torch.from_numpy(plain.VALUES[:2, :, :2])
    for transform in (func.grad, func.jacrev, func.jacfwd):
        found = [func.vmap(transform(f, (0, 1)), (None, 0))(x[0], y) for f in (ours, theirs)]
        assert_close(*found)


@pytest.mark.filterwarnings("ignore:shift cannot be torch.ops")
def test_an_op_that_can_be_no_operator_is_transformed_too(scratch_registry):
    class Attrs(pydantic.BaseModel):
        by: dict[str, float]

    fields = {"inputs": "x", "attrs": Attrs, "backward": "shift_grad"}
    define("shift", lambda x, by: x + by["x"], lambda x, by: x, **fields)
    define("shift_grad", np.copy, lambda g: g, inputs="out_grad", outputs="x_grad")
    x = torch.from_numpy(plain.VALUES[0, 0])
    square = func.grad(lambda x: run("shift", x, {"x": 2}) ** 2)
    assert_close(func.vmap(square)(x), 2 * (x + 2))


def test_forward_mode_with_no_tangent_says_when_it_would_be_too_slow(user_ops):
    x = torch.zeros(5000, dtype=torch.float64)
    with pytest.raises(NotImplementedError, match=r"exp: .* declare a tangent for exp_grad"):
        func.jvp(partial(run, "exp"), (x,), (x,))


def test_a_users_tangent_gives_second_derivatives(scratch_registry):
    define("exp", np.exp, lambda x: x, inputs="x", backward="exp_grad")
    fields = {"inputs": ["out", "out_grad"], "outputs": "x_grad"}
    fields["tangent"] = lambda xp, out, out_grad, x_tangent: out * x_tangent
    define("exp_grad", np.multiply, lambda out, out_grad: out, **fields)
    x = torch.from_numpy(plain.VALUES[0, 0])
    assert_close(func.hessian(lambda x: run("exp", x).sum())(x), x.exp().diag())


def ids(*shape):
    return torch.from_numpy(np.sort(np.random.default_rng(0).integers(0, 4, shape)))


SLOTS = torch.tensor([plain.SLOTS, plain.SLOTS[::-1], [[3], [2], [1], [0]]])
ONE_LAUNCH = {
    "add_n": lambda x, ids, slots: run("add_n", [x, x[:1].expand(4, 6)]),
    "shard_index": lambda x, ids, slots: run("shard_index", ids, 4, 2, 1),
    "number_count": lambda x, ids, slots: run("number_count", ids - 1, 2),
    "bincount": lambda x, ids, slots: run("bincount", ids, x[:, 0], length=5),
    "histogram": lambda x, ids, slots: run("histogram", x, bins=3),
    "mode": lambda x, ids, slots: run("mode", ids),
    "topk": lambda x, ids, slots: run("topk", x, 2, 0),
    "kthvalue": lambda x, ids, slots: run("kthvalue", x, 2),
    "median": lambda x, ids, slots: opframe.ops.median(x, keepdim=True, mode="min"),
    "quantile": lambda x, ids, slots: run("quantile", x, [0.1, 0.5, 0.9], [0, -1]),
    "repeat_interleave": lambda x, ids, slots: run("repeat_interleave", x, 2),
    "segment_pool": lambda x, ids, slots: run("segment_pool", x, ids, "MEAN", 5),
    "index_add": lambda x, ids, slots: run("index_add", x, ids - 2, x[:, :4], 1),
    "moe_gate": lambda x, ids, slots: run("moe_gate", x, k=2),
    "moe_permute": lambda x, ids, slots: run("moe_permute", x, slots),
    "moe_unpermute": lambda x, ids, slots: run("moe_unpermute", x, slots, x[:, :1]),
    "random_routing": lambda x, ids, slots: run(
        "random_routing", x[:, 0], x[:, 1:3], ids[:, None].expand(4, 2)
    ),
}


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_a_built_in_takes_a_batch_in_one_call_of_its_kernel(backend, name):
    function, make = ONE_LAUNCH[name], Torch(backend.name).make
    batch = make(plain.VALUES), make(ids(3, 4).numpy()), make(SLOTS.numpy())
    with count_kernel_calls(name, backend.name) as calls:
        found = func.vmap(function)(*batch)
    assert len(calls) == 1
    for i in range(3):
        row = type(found)(*(y[i] for y in found)) if isinstance(found, tuple) else found[i]
        assert_close(row, function(*(x[i] for x in batch)), rtol=0, atol=0)


@pytest.mark.parametrize("bad", [2, -3])
def test_an_id_outside_its_own_example_does_not_reach_the_next(bad):
    add = func.vmap(lambda x, index: run("index_add", x, index, x[:1], 0))
    with pytest.raises(opframe.DataError, match="index_add: index must be in"):
        add(torch.ones(3, 2), torch.tensor([[0], [bad], [1]]))


def test_sizes_from_the_data_must_agree_across_a_batch():
    count = func.vmap(partial(run, "bincount"))
    assert count(torch.tensor([[0, 2], [2, 2]])).tolist() == [[1, 0, 1], [0, 0, 2]]
    with pytest.raises(
        ValueError, match=r"bincount: under vmap .* \(3,\) and \(2,\); give length="
    ):
        count(torch.tensor([[0, 2], [1, 1]]))


def test_a_batch_may_be_empty_and_an_example_a_scalar():
    assert func.vmap(partial(run, "topk", k=2))(torch.ones(0, 3)).indices.shape == (0, 2)
    assert func.vmap(partial(run, "mode"))(torch.arange(3.0)).out.tolist() == [0, 1, 2]


def test_a_fault_under_vmap_is_put_in_terms_of_one_example():
    with pytest.raises(ValueError, match=r"mode: axis must be in \[-1, 1\) for x of shape \(3,\)"):
        func.vmap(partial(run, "mode", axis=-2))(torch.ones(2, 3))


def test_transforms_compile():
    each_gradient = func.vmap(func.grad(lambda x: run("median", x).out))
    x = torch.from_numpy(plain.VALUES[0])
    assert_close(
        torch.compile(each_gradient, fullgraph=True, backend="aot_eager")(x), each_gradient(x)
    )
