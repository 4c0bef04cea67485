import shlex
from collections import Counter

import numpy as np
import pytest

import opframe
from benchmarks import soak, soak_cases, soak_repeats
from opframe.registry import lookup


def test_workers_run_the_cases_asked_for(backend, capsys):
    assert soak.main(["shard_index", "--backend", backend.name, "--cases", "100"]) == 0
    totals = capsys.readouterr().out.splitlines()[-2].split()
    cases, refused = int(totals[2]), int(totals[4])
    assert cases >= 100
    assert 0 < refused < cases


def mismatches(ops, settings):
    batches = [soak_cases.play([op], settings, 0, 0) for op in ops]
    return [verdict.mismatch for batch in batches for verdict in batch if verdict.mismatch]


def test_no_op_mismatches(backend):
    assert mismatches(opframe.list_ops(), soak_cases.Settings(backend.name)) == []


def test_calls_are_repeated_on_torch_tensors():
    pytest.importorskip("torch")
    assert mismatches(["shard_index"], soak_cases.Settings("cpu", torch=True)) == []


def test_a_fraction_must_be_refused_only_where_an_integer_is_declared():
    inputs = {"x": np.zeros(1), "index": np.array([0]), "value": np.ones(1)}
    call = soak_cases.Call(lookup.find("index_add"), inputs, {"axis": 0, "alpha": 1})
    cases = (soak_cases.other_attribute(call, np.random.default_rng(seed)) for seed in range(200))
    must_fail = {case.spoilt: case.must_fail for case in cases}
    assert (must_fail["axis=1.5"], must_fail["alpha=1.5"]) == (True, False)


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 2**20), ("int64", 2**62)])
def test_a_factor_leaves_sums_of_floats_exact(dtype, largest):
    inputs = {"x": np.zeros(1, dtype), "index": np.array([0]), "value": np.ones(1, dtype)}
    call = soak_cases.Call(lookup.find("index_add"), inputs, {"axis": 0, "alpha": 1})
    cases = (soak_cases.other_attribute(call, np.random.default_rng(seed)) for seed in range(200))
    assert max(case.call.attrs["alpha"] for case in cases if not case.must_fail) == largest


@pytest.fixture
def define_sum(scratch_registry):
    """Defines an op whose result does not depend on the order, with one sample of each length."""

    def samples(dtype, rng):
        return [{"x": rng.integers(0, 1000, n).astype(dtype)} for n in range(20, 60)]

    def define(kernel):
        opframe.define_op(
            "total",
            inputs=["x"],
            meta=lambda x: opframe.TensorMeta((), x.dtype),
            reference=np.sum,
            samples=samples,
        )
        opframe.register_kernel("total", "cpu", ["int64"])(kernel)

    return define


def test_a_replay_that_reads_its_first_inputs_again_is_found(define_sum, monkeypatch):
    define_sum(lambda ctx, x: np.asarray(x.data.sum()))
    monkeypatch.setattr(soak_cases, "SPOILT_SHARE", 0)
    settings, recorded = soak_cases.Settings("cpu"), {}
    assert mismatches(["total"], settings) == []

    execute = soak_repeats.Loop.execute

    def stale(loop, call, arrays, targets):
        return execute(loop, call, recorded.setdefault(arrays[0].shape, arrays), targets)

    monkeypatch.setattr(soak_repeats.Loop, "execute", stale)
    found = mismatches(["total"], settings)
    assert len(found) == 40
    assert all("values drawn anew; repeated, on a plain" in mismatch for mismatch in found)


def test_a_fault_that_starts_at_a_calls_thirtieth_time_is_found(define_sum):
    calls = Counter()

    def kernel(ctx, x):
        calls[x.shape] += 1
        return np.asarray(x.data.sum() + (calls[x.shape] >= 30))

    define_sum(kernel)
    found = mismatches(["total"], soak_cases.Settings("cpu"))
    assert found
    assert all("repeated, on a plain" in mismatch for mismatch in found)


def test_repeats_of_a_case_share_no_address(define_sum):
    addresses = []

    def kernel(ctx, x):
        addresses.append(x.ptr)
        return np.asarray(x.data.sum())

    define_sum(kernel)
    call = soak_repeats.Call.bind(soak_cases.lookup.find("total"), {"x": np.arange(5)})
    loop = soak_repeats.Loop("cpu", "array", deferred=False, poison=0)
    for _ in range(4):
        loop.plain(call)
    assert len(set(addresses)) == 4


@pytest.fixture
def wrong_on_extremes(scratch_registry):
    """An op that is right on its samples, so that only a spoilt case can show its fault."""

    def samples(dtype, rng):
        return [{"x": rng.integers(0, 9, 4).astype(dtype)} for _ in range(100)]

    opframe.define_op("same", inputs=["x"], meta=lambda x: x, reference=np.copy, samples=samples)
    opframe.register_kernel("same", "cpu", ["int64"])(lambda ctx, x: x.data.clip(-9, 9))


def test_a_mismatch_fails_with_a_command_that_repeats_it(wrong_on_extremes, capsys, monkeypatch):
    monkeypatch.setenv("OPFRAME_REPLAY", "always")
    assert soak.main(["same", "--seed", "4", "--batch", "2"]) == 1
    first = capsys.readouterr().out.splitlines()[:4]
    assert first[0].startswith("MISMATCH: out[")
    assert "x holds" in first[2]
    _, setting, _, _, _, *arguments = shlex.split(first[3])
    assert setting == "OPFRAME_REPLAY=always"
    assert soak.main(arguments) == 1
    assert capsys.readouterr().out.splitlines()[:4] == first


@pytest.mark.parametrize(("bytes_per_report", "status"), [(0, 0), (soak.MAX_GROWTH // 4, 1)])
def test_growing_memory_fails(monkeypatch, bytes_per_report, status):
    def reports(options, ops, tally):
        for n in range(options.cases // 1000):
            yield soak.Report(
                {n: [soak_cases.Verdict("shard_index")] * 1000}, 1, (2**28, n * bytes_per_report)
            )

    monkeypatch.setattr(soak, "reports", reports)
    assert soak.main(["shard_index", "--cases", "20000"]) == status
