"""Each way of calling gives the reference's result, beside a peer that runs."""

import functools
from dataclasses import replace

import pytest

import opframe
from benchmarks.machine import CPU
from benchmarks.measure import Bench
from benchmarks.peers import LIBRARIES
from benchmarks.workloads import call

WORKLOADS = {workload.name: workload for workload in call.WORKLOADS}


@pytest.fixture
def bench():
    machine = CPU()
    machine.bandwidth = 1e9
    return Bench(machine, LIBRARIES, large=64, budget=1e-3)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_call_is_checked_and_timed_beside_its_peers(bench, name, monkeypatch, request):
    torch = pytest.importorskip("torch")
    whole = functools.partial(torch.compile, backend="aot_eager", fullgraph=True)
    monkeypatch.setattr(torch, "compile", lambda function, **options: whole(function))
    monkeypatch.setitem(LIBRARIES, "cupy", LIBRARIES["numpy"])
    if name == "call/jax":
        config = pytest.importorskip("jax").config
        restore = functools.partial(config.update, "jax_enable_x64", config.jax_enable_x64)
        request.addfinalizer(restore)
    row = bench.measure(WORKLOADS[name])
    assert (row.error, row.skipped) == ("", "")
    assert {peer.skipped for peer in row.peers} == {""}


def test_no_call_of_a_new_shape_repeats_a_length(bench, monkeypatch):
    lengths, run = [], opframe.run

    def spy(op, numbers, **attrs):
        lengths.append(len(numbers))
        return run(op, numbers, **attrs)

    monkeypatch.setattr(opframe, "run", spy)
    assert not bench.measure(replace(WORKLOADS["call/new-shape"], peers=())).error
    assert len(set(lengths)) == len(lengths) > 5
