"""A fork while another thread is in the middle of a first call."""

import os
import subprocess
import sys
import threading
import time

import pytest

from opframe.core import first_use

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# Forks as a thread's first call starts to import the module that is named.
# That thread stops for a moment there, so a fork that does not wait finds its locks taken.
SCRIPT = """
import os, queue, signal, sys, threading, time
import numpy as np
import opframe

parent, moments = os.getpid(), queue.SimpleQueue()

def first_call():
    assert opframe.run("add_n", [[1], [2]]).tolist() == [3]
    assert opframe.run("bincount", np.arange(2**21) % 2).tolist() == [2**20] * 2

class Pause:
    def create_module(self, spec): ...
    def exec_module(self, module):
        if os.getpid() == parent:
            moments.put(None)
            time.sleep(0.2)
        self.loader.exec_module(module)
    def find_spec(self, name, path, target=None):
        if name == sys.argv[1]:
            spec = sys.meta_path[-1].find_spec(name, path)
            self.loader, spec.loader = spec.loader, self
            return spec

import importlib.machinery
sys.meta_path[:] = [Pause(), *sys.meta_path, importlib.machinery.PathFinder]
thread = threading.Thread(target=first_call)
thread.start()
moments.get(timeout=60)
if not (child := os.fork()):
    signal.alarm(60)
    first_call()
    os._exit(0)
thread.join()
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


@pytest.mark.parametrize(
    "module",
    ["yaml", "opframe.kernels.bincount.meta", "numba.core.typing.bufproto", "numpy.ma"],
)
def test_the_child_can_make_the_same_call(module):
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", SCRIPT, module], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_thread_that_holds_a_compilers_lock_may_set_up_while_a_fork_waits(monkeypatch):
    lock, holding, done = threading.RLock(), threading.Event(), threading.Event()
    monkeypatch.setattr(first_use, "FORK_LOCKS", [*first_use.FORK_LOCKS, lock])

    def compile_slowly():
        with lock:
            holding.set()
            time.sleep(0.1)
            with first_use.setting_up():
                done.set()

    threading.Thread(target=compile_slowly, daemon=True).start()
    holding.wait()
    if not (child := os.fork()):
        os._exit(not done.is_set())
    assert os.waitpid(child, 0)[1] == 0
