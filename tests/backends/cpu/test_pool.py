import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opframe
from opframe.backends.cpu import pool, spin
from opframe.backends.cpu.pool import parallel_for


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "3")


def span(start, stop):
    return start, stop


def three_at_once():
    """Fails unless three threads take part."""
    barrier = threading.Barrier(3, timeout=20)
    return sorted(parallel_for(lambda start, stop: barrier.wait(), 3)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("n", "grain", "expected"),
    [
        (0, 1, [(0, 0)]),
        (9, 5, [(0, 9)]),
        (10, 5, [(0, 5), (5, 10)]),
        (100, 40, [(0, 60), (60, 100)]),
        (2, 0, [(0, 1), (1, 2)]),
        (3 * 2**40, 1, [(0, 2**40), (2**40, 2**41), (2**41, 3 * 2**40)]),
    ],
)
def test_ranges_cover_n_in_order(n, grain, expected):
    assert parallel_for(span, n, grain=grain) == expected


def test_a_workers_error_reaches_the_caller():
    barrier = threading.Barrier(3, timeout=20)

    def fail_last(start, stop):
        barrier.wait()
        return 1 // (3 - stop)

    with pytest.raises(ZeroDivisionError):
        parallel_for(fail_last, 3)
    assert three_at_once()


def test_ctrl_c_waits_for_the_workers_however_often_it_comes():
    barrier, finished = threading.Barrier(2, timeout=20), []

    def interrupt_the_caller(start, stop):
        barrier.wait()
        if start:
            for _ in range(3):
                time.sleep(0.03)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
            finished.append(start)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            parallel_for(interrupt_the_caller, 2)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert finished == [1]
    assert three_at_once()


def test_many_callers_and_nested_calls_share_the_pool():
    def total(n):
        def part(start, stop):
            return sum(parallel_for(lambda a, b: sum(range(start + a, start + b)), stop - start))

        return sum(parallel_for(part, n))

    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(total, range(300))) == [sum(range(n)) for n in range(300)]


def test_the_caller_works_alone_when_no_thread_can_be_started(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(pool, "_workers", pool._Workers())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert parallel_for(span, 2) == [(0, 1), (1, 2)]


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs thread clocks")
def test_idle_workers_stop_spinning():
    assert three_at_once()
    clocks = [
        time.pthread_getcpuclockid(t.ident) for t in threading.enumerate() if t.name == "opframe"
    ]
    assert len(clocks) >= 2
    for _ in range(200):
        used = list(map(time.clock_gettime_ns, clocks))
        time.sleep(0.05)
        if used == list(map(time.clock_gettime_ns, clocks)):
            return
    pytest.fail("the workers never went to sleep")


def test_a_spin_ends_when_another_thread_sets_its_flag(monkeypatch):
    monkeypatch.setattr(spin, "PATIENCE_NS", 60 * 10**9)
    patient = opframe.jit(spin.spin.py_func, allocates=False)
    awaited, released = bytearray(1), bytearray(1)
    spinner = threading.Thread(target=patient, args=(awaited, released, 0), daemon=True)
    spinner.start()
    while spinner.is_alive() and not released[0]:
        time.sleep(0.01)
    spinner.join(0.05)
    assert spinner.is_alive()
    awaited[0] = True
    spinner.join(20)
    assert not spinner.is_alive()


def test_the_spin_comes_from_the_disk_cache():
    for _ in range(2):
        fresh = opframe.jit(spin.spin.py_func, allocates=False)
        fresh(flag := bytearray(1), flag, 0)
    assert fresh.stats.cache_hits


@pytest.mark.parametrize("disable_jit", ["0", "1"])
def test_a_process_may_end_while_its_workers_spin(disable_jit, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", disable_jit)
    code = "from opframe.backends.cpu.pool import *; [parallel_for(max, 3) for _ in range(999)]"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_no_argument_or_result_outlives_the_call():
    array = np.zeros(3)
    alive = weakref.ref(array)
    parallel_for(lambda start, stop, array: array, 3, array)
    del array
    assert alive() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_workers_of_its_own():
    assert three_at_once()
    if not (child := os.fork()):
        try:
            os._exit(not three_at_once())
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
