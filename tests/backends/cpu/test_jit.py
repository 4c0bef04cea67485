"""Running a text again makes new functions, which meet the cache as a new process's would."""

import os
import subprocess
import sys
import threading
import types
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import opframe
from opframe.backends.cpu.fingerprint import Fingerprint, OpaqueError

PRELUDE = """
import collections, enum, numba, numpy as np, opframe
from numba.extending import intrinsic, overload, register_jitable
"""
WITH_HELPER = """
STEP = {}
@opframe.jit
def helper(x): return x + STEP
@opframe.jit
def f(x): return helper(x)
"""


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFRAME_CACHE_DIR", str(tmp_path))
    return tmp_path / "cpu"


def cell(text, module=None):
    module = module or types.ModuleType("__main__")
    exec(PRELUDE + text, vars(module))
    return module


def was_loaded(function):
    return bool(function.stats.cache_hits) and not function.stats.cache_misses


def test_code_is_reused_until_a_helper_changes():
    assert cell(WITH_HELPER.format(1)).f(1) == 2
    same, edited = cell(WITH_HELPER.format(1)).f, cell(WITH_HELPER.format(2)).f
    assert (same(1), edited(1)) == (2, 3)
    assert was_loaded(same) and not was_loaded(edited)


@pytest.mark.parametrize(
    "text",
    [
        "def f(x={}): return x",
        "def make(k): return lambda: k\nf = make({})",
        "TABLE = np.array([0] * 5000 + [{}] + [0] * 5000)\ndef f(i): return TABLE[i]",
        "K = (0, ({},))\ndef f(): return [K for _ in range(2)]",
        "class E(enum.IntEnum): A = {}\ndef f(): return E.A",
        "P = collections.namedtuple('P', 'a{} b')\ndef f(): return P(0, 0)",
        "m = type(np)('m'); m.m = m; m.g = numba.njit(lambda: {})\ndef f(): return m.m.g()",
        "g = numba.njit(lambda x: x, fastmath={} > 1)\ndef f(): return g(1)",
        "@register_jitable\ndef g(): return {}\ndef f(): return g()",
        "def g(): pass\noverload(g)(lambda: lambda: {})\ndef f(): return g()",
        "g = intrinsic(lambda typing: {})\ndef f(): return g()",
        "def g(): return f() + {}\ndef f(): return g()",
        "class T(numba.types.Type): n = lambda: {}\ndef f(): return T",
    ],
)
def test_whatever_is_compiled_in_is_part_of_the_key(text, monkeypatch):
    def digest(value):
        monkeypatch.setitem(sys.modules, "notebook", types.ModuleType("notebook"))
        return Fingerprint(cell(text.format(value), sys.modules["notebook"]).f).digest

    assert digest(1) == digest(1) != digest(2)


def test_a_function_that_uses_what_cannot_be_described_is_not_cached(cache_folder):
    module = cell("g = numba.vectorize(lambda x: x + 1)\nf = opframe.jit(lambda x: g(x))")
    with pytest.raises(OpaqueError):
        Fingerprint(module.f)
    assert module.f(1) == 2
    assert not cache_folder.exists()


def test_a_helper_compiled_before_a_global_changed_does_not_poison_the_cache():
    notebook = cell(WITH_HELPER.format(1))
    notebook.helper(1)
    assert cell("STEP = 5", notebook).f(1) == 2  # Numba froze the old value.
    assert cell(WITH_HELPER.format(5)).f(1) == 6


def test_a_damaged_entry_costs_a_compile(cache_folder):
    text = "f = opframe.jit(lambda: 7)"
    cell(text).f()
    (entry,) = cache_folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    damaged, mended = cell(text).f, cell(text).f
    assert (damaged(), mended()) == (7, 7)
    assert was_loaded(mended) and not was_loaded(damaged)


def test_it_runs_where_nothing_can_be_written(monkeypatch):
    monkeypatch.setenv("OPFRAME_CACHE_DIR", os.path.join(os.devnull, "cache"))
    assert opframe.jit(lambda: 7)() == 7


def test_bounds_checks_do_not_share_entries(monkeypatch):
    text, x = "f = opframe.jit(lambda x: x[3])", np.arange(9)[:2]
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    assert cell(text).f(x) == 3
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        cell(text).f(x)


def test_closures_cached_by_different_processes_stay_apart():
    script = (
        "import sys, opframe\n"
        "def make(k): return opframe.jit(lambda: k)\n"
        "functions = [make(int(k)) for k in sys.argv[1:]]\n"
        "print([f() for f in functions], sum(len(f.stats.cache_hits) for f in functions))"
    )

    def start(*values):
        command, root = [sys.executable, "-c", script, *values], Path(__file__).parents[3]
        return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)

    writers = [start("1"), start("2")]
    assert [writer.communicate()[0] for writer in writers] == ["[1] 0\n", "[2] 0\n"]
    assert start("1", "2").communicate()[0] == "[1, 2] 2\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_another_threads_compile_can_compile():
    jit, compiling = opframe.jit, threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            threading.Event().wait(0.1)

    threading.Thread(target=compile_slowly).start()
    compiling.wait()
    if not (child := os.fork()):
        try:
            threading.Timer(30, os._exit, [1]).start()
            os._exit(jit(lambda: 0)())
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
