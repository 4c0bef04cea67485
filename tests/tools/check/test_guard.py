import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opframe
from opframe.core.backend import BACKENDS
from opframe.testing import guarded

ROOT = Path(__file__).parents[3]


@pytest.fixture
def blank(scratch_registry):
    """An op that writes nothing."""
    opframe.define_op("blank", inputs=["x"], meta=lambda x: x)
    for backend in ("cpu", "cuda"):
        opframe.register_kernel("blank", backend, ["uint8"])(lambda ctx, x: ctx.output())


def test_outputs_are_poisoned_and_blocks_nest(backend, blank):
    x = np.zeros(3, np.uint8)
    with guarded(1):
        with guarded(2):
            assert backend.run("blank", x).tolist() == [2, 2, 2]
        assert backend.run("blank", x).tolist() == [1, 1, 1]


def test_torch_outputs_are_poisoned(blank):
    torch = pytest.importorskip("torch")
    with guarded(9):
        assert opframe.run("blank", torch.zeros(2, dtype=torch.uint8)).tolist() == [9, 9]


def test_nothing_of_the_guard_is_left_afterwards():
    before = BACKENDS["cpu"].context
    with pytest.raises(KeyError), guarded():
        raise KeyError
    assert BACKENDS["cpu"].context is before


def test_the_variable_guards_the_test_suite(tmp_path):
    (tmp_path / "test_overrun.py").write_text(
        "import ctypes, opframe\n"
        "def test_overrun():\n"
        "    opframe.define_op('overrun', inputs=['x'], meta=lambda x: x)\n"
        "    @opframe.register_kernel('overrun', 'cpu', ['int64'])\n"
        "    def overrun(ctx, x):\n"
        "        ctypes.memset((out := ctx.output()).ptr, 0, 9)\n"
        "        return out\n"
        "    opframe.run('overrun', [1])\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", str(tmp_path)]
    env = os.environ | {"OPFRAME_GUARD": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "overrun: the kernel wrote outside its memory, at byte 8" in done.stdout
