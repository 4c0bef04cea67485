"""The thread count follows the host's settings."""

import os
import sys

import pytest

import opframe
from opframe.backends.cpu import thread_count as module
from opframe.backends.cpu.thread_count import MAX_THREADS, cpu_quota, thread_count


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    """Sixteen CPUs, no settings, and control groups in `tmp_path`."""
    for name in ("OPFRAME_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    monkeypatch.setattr(module, "CGROUPS", tmp_path)
    monkeypatch.setattr(module, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(module, "FIRST_ENVIRONMENT", tmp_path / "environ")
    module.started_with.cache_clear()
    yield
    module.started_with.cache_clear()


@pytest.mark.parametrize(
    ("openmp", "expected"), [("", 16), ("3", 3), (" 4,2", 4), ("64", 16), ("many", 16), ("0", 16)]
)
def test_openmps_setting_is_a_limit(monkeypatch, openmp, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert thread_count() == expected


def test_our_own_setting_wins(monkeypatch, tmp_path):
    write(tmp_path, {"own": "0::/\n", "cpu.max": "200000 100000\n"})
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_count() == 2
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "40")
    assert thread_count() == 40


@pytest.mark.parametrize("setting", ["0", "-1", "two", "2.5", "100000"])
def test_a_bad_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", setting)
    with pytest.raises(opframe.OpError, match=rf"OPFRAME_NUM_THREADS must be .* got '{setting}'"):
        opframe.run("bincount", [1] * 2**20)


@pytest.mark.parametrize(("environ", "expected"), [("A=1\0", 16), ("OMP_NUM_THREADS=1\0", 1)])
def test_the_1_that_importing_paddle_sets_is_no_wish(monkeypatch, tmp_path, environ, expected):
    write(tmp_path, {"environ": environ})
    monkeypatch.setitem(sys.modules, "paddle", sys.modules.get("paddle"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, MAX_THREADS),
        ({"own": "0::/\n", "cpu.max": "max 100000\n"}, MAX_THREADS),
        ({"own": "0::/\n", "cpu.max": "50000 100000\n"}, 1),
        ({"own": "0::/a/b\n", "a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        (
            {
                "own": "5:memory:/x\n4:cpu,cpuacct:/docker/unseen\n",
                "cpu/cpu.cfs_quota_us": "400000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
            4,
        ),
        (
            {"own": "4:cpu:/\n", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            MAX_THREADS,
        ),
    ],
)
def test_a_containers_quota(tmp_path, files, expected):
    write(tmp_path, files)
    assert cpu_quota(tmp_path, tmp_path / "own") == expected
