import itertools
import sys
from dataclasses import replace

import numpy as np
import pytest

import opframe
from benchmarks import timing
from benchmarks.checking import WrongResultError, compare
from benchmarks.machine import CPU
from benchmarks.measure import Bench
from benchmarks.peers import LIBRARIES, Library
from benchmarks.targets import H100_BANDWIDTH, Evidence, Faster, Micros, TimesFloor
from benchmarks.workload import Peer, Workload

NEGATE = Workload("negate", lambda data: [data.uniform(100)])


@pytest.fixture
def measure(scratch_registry):
    def measure(kernel, workload=NEGATE):
        opframe.define_op("negate", inputs=["x"], meta=lambda x: x, reference=np.negative)
        opframe.register_kernel("negate", backend="cpu", dtypes=["float32"])(kernel)
        machine = CPU()
        machine.bandwidth = 1e6
        return Bench(machine, LIBRARIES, large=64, budget=1e-3).measure(workload)

    return measure


def test_a_wrong_result_is_refused_before_timing(measure):
    calls = []

    def wrong_at_the_end(ctx, x):
        calls.append(x)
        return np.append(-x.data[:-1], x.data[-1])

    row = measure(wrong_at_the_end)
    assert "wrong in 1 places" in row.error
    assert (row.us, len(calls)) == (0, 1)


def test_a_result_that_goes_wrong_once_repeated_gets_no_time(measure):
    calls = itertools.count()
    row = measure(lambda ctx, x: -x.data if next(calls) < 2 else +x.data)
    assert (row.us, row.error) == (0, "WrongResultError: output 0 is wrong in 100 places")


def test_a_route_through_a_missing_library_is_skipped(measure, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    row = measure(lambda ctx, x: -x.data, replace(NEGATE, route=Peer("cupy", print)))
    assert (row.us, row.error, row.skipped) == (0, "", "cupy is not installed")


@pytest.mark.parametrize(
    "result", [np.array([1, np.nan]), np.array([1, 2.1]), np.float32([1, 2]), np.array([[1.0, 2]])]
)
def test_a_tolerance_passes_no_nan_and_no_other_shape_or_dtype(result):
    compare(np.array([1, 2.001]), np.array([1.0, 2]), tolerance=0.01)
    with pytest.raises(WrongResultError):
        compare(result, np.array([1.0, 2]), tolerance=0.01)


def test_the_floor_counts_inputs_and_outputs_and_scratch_counts_the_rest(measure):
    def wasteful(ctx, x):
        ctx.empty(2**20, "int32")
        return -x.data

    row = measure(wasteful, replace(NEGATE, cpu=TimesFloor(2)))
    assert (row.bytes, row.floor_us, row.target_us) == (800, 800, 1600)
    assert row.scratch == pytest.approx(2**22, rel=0.01)


def test_a_missing_or_failing_peer_is_noted_and_the_others_run(measure, monkeypatch):
    monkeypatch.setitem(LIBRARIES, "absent", Library("no_such_library", ("cpu",)))
    peers = [
        Peer("absent", lambda xp, x: -x),
        Peer("numpy", lambda xp, x: 1 / 0, "broken"),
        Peer("numpy", lambda xp, x: -x),
        Peer("cupy", lambda xp, x: -x),
    ]
    row = measure(lambda ctx, x: -x.data, replace(NEGATE, peers=peers))
    assert [(peer.skipped, bool(peer.us)) for peer in row.peers] == [
        ("no_such_library is not installed", False),
        ("ZeroDivisionError: division by zero", False),
        ("", True),
    ]


def test_the_stopwatch_leaves_out_compiling_and_inputs_and_waits_once_a_batch(monkeypatch):
    clock, queued = [0.0], [1000.0]  # a device that works only when waited for
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def wait(result):
        clock[0] += sum(queued) + 5
        queued.clear()

    def turns():
        for cost in itertools.cycle([1, 3]):
            clock[0] += 50  # making the inputs
            yield [cost]

    contender = timing.Contender(queued.append, turns(), wait)
    assert timing.time_call(contender, budget=10_000) == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(("seconds", "min_warm_up"), [(1e-4, 1), (1, timing.WARM_UP_CALLS)])
def test_the_stopwatch_times_a_call_only_once_it_is_replayed(monkeypatch, seconds, min_warm_up):
    clock, calls = [0.0], itertools.count()
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def call():
        clock[0] += 3 * seconds if next(calls) < 33 else seconds

    contender = timing.Contender(call, itertools.repeat([]), lambda result: None)
    contender = replace(contender, min_warm_up=min_warm_up)
    assert timing.time_call(contender, budget=10 * seconds) == pytest.approx(seconds)


def test_targets_follow_the_card_and_the_peers():
    run = Evidence(H100_BANDWIDTH / 2, 10, {"torch": 30, "paddle": 60}, {})
    assert Micros(100).resolve(run) == 200
    assert Micros(100, scaled=False).resolve(run) == 100
    assert Micros(100).resolve(replace(run, bandwidth=0.98 * H100_BANDWIDTH)) == 100
    assert Faster(3).resolve(run) == 10
    assert Faster(3, than="paddle").resolve(run) == 20
    assert Faster(3, than="scipy").resolve(run) is None
