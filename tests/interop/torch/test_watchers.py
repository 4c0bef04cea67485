"""Autocast, `make_fx`, `torch.fx` and the profiler see an op, however often it ran before."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import opframe
from opframe import run
from tests.interop.support import Torch, define

ROOT = Path(__file__).parents[3]
torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
both_routes = pytest.importorskip("tests.interop.torch.test_func").both_routes


def until_it_has_shortcuts(function):
    for _ in range(70):
        function()


def targets(graph):
    return [str(node.target) for node in graph.graph.nodes if "opframe" in str(node.target)]


@both_routes
def test_add_n_promotes_under_autocast(backend, call):
    x = Torch(backend.name).make(np.float32([1, 2])).requires_grad_()
    half = x.detach().bfloat16().requires_grad_()
    with torch.autocast(backend.name, torch.bfloat16):
        total = call("add_n", [half, x])
        assert call("add_n", [half, half]).dtype == torch.bfloat16
        with pytest.raises(TypeError, match="must be float64"):
            call("add_n", [x.double(), x])
    assert (total.dtype, total.tolist()) == (torch.float32, [2, 4])
    assert [g.dtype for g in torch.autograd.grad(total.sum(), [x, half])] == [x.dtype, half.dtype]
    with pytest.raises(TypeError, match="must be bfloat16"):
        call("add_n", [half, x])


@both_routes
@pytest.mark.parametrize(
    ("rule", "wanted"),
    [(None, "float32 bfloat16"), ("float32", "float32 float32"), ("lower", "float16 float16")],
)
def test_an_op_declares_its_autocast_rule(scratch_registry, call, rule, wanted):
    define(
        "copy", np.copy, lambda x: x, ["float16", "bfloat16", "float32"], inputs="x", autocast=rule
    )
    for given, name in zip((torch.float32, torch.bfloat16), wanted.split(), strict=True):
        x = torch.ones(2, dtype=given)
        until_it_has_shortcuts(lambda x=x: call("copy", x))
        with torch.autocast("cpu", torch.float16):
            assert call("copy", x).dtype == getattr(torch, name)
        assert call("copy", x).dtype == given


@pytest.mark.parametrize("options", [{}, {"pre_dispatch": True}, {"tracing_mode": "symbolic"}])
def test_make_fx_records_the_op(backend, options):
    def function(x):
        return run("mode", x).out

    x = Torch(backend.name).make(np.float32([1, 2, 2]))
    until_it_has_shortcuts(lambda: function(x))
    graph = make_fx(function, **options)(x)
    assert targets(graph) == ["opframe.mode.default"]
    assert graph(3 * x) == 6


def test_make_fx_sees_past_a_shortcut_in_a_new_process():
    """There, torch's own guards overlook the tracer."""
    code = """
        import opframe, torch
        from torch.fx.experimental.proxy_tensor import make_fx
        function, x = lambda x: opframe.run("mode", x).out, torch.ones(3)
        for _ in range(70): function(x)
        assert "opframe.mode" in make_fx(function)(x).code
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True, cwd=ROOT)


def test_make_fx_records_out_and_the_backward_op():
    def function(x, out):
        run("add_n", [x.detach(), np.float32([1, 1, 1])], out=out)
        return torch.autograd.grad(run("mode", x).out, x)[0]

    graph = make_fx(function)(torch.ones(3, requires_grad=True), torch.empty(3))
    assert [name.split(".")[1] for name in targets(graph)] == ["add_n", "mode", "mode_grad"]
    out = torch.empty(3)
    assert graph(torch.tensor([5.0, 5, 1]), out).tolist() == [0, 1, 0]
    assert out.tolist() == [6, 6, 2]


def test_symbolic_trace_records_the_op():
    def function(x):
        best = opframe.ops.topk(run("add_n", [x, x]), 2).out
        halves = run("topk", x, x.shape[0] // 2).indices
        return opframe.ops.median(best), halves, run("nonzero", x, as_tuple=True)

    graph, x = torch.fx.symbolic_trace(function), torch.tensor([0.0, 4, 1, 2])
    assert {f"opframe.{op}.default" for op in ("add_n", "topk", "median")} < {*targets(graph), ""}
    torch.testing.assert_close(graph(x), function(x))
    with pytest.raises(ValueError, match="topk: k must be greater"):
        torch.fx.symbolic_trace(lambda x: run("topk", x, -1))


def test_the_profiler_shows_the_op_by_name(backend):
    x = Torch(backend.name).make(np.float32([1, 2, 2]))
    until_it_has_shortcuts(lambda: run("mode", x))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        run("mode", x)
        run("mode", x.requires_grad_()).out.backward()
    counts = {event.key: event.count for event in profile.key_averages()}
    assert (counts["opframe::mode"], counts["opframe::mode_grad"]) == (2, 1)
