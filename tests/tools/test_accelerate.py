"""`opframe accelerate` runs a script as `python` would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(folder, source, *args, options=()):
    (folder / "my script.py").write_text(source)
    command = [sys.executable, "-m", "opframe", "accelerate", *options, folder / "my script.py"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path[1:]])}
    return subprocess.run(
        [*command, *args], input="typed", capture_output=True, text=True, env=environment
    )


def test_a_script_gets_its_arguments_and_gives_its_output_and_exit_code(tmp_path):
    pytest.importorskip("torch", minversion="2.10")
    (tmp_path / "beside.py").write_text("VALUES = [4, 1, 4]")
    source = (
        "import sys, beside\n"
        "assert __name__ == '__main__' and 'torch' not in sys.modules\n"
        "import torch\n"
        "print(sys.argv[1:], input(), torch.tensor(beside.VALUES).mode().values.item())\n"
        "sys.exit(7)"
    )
    done = run(tmp_path, source, "--help", "a b", "--", "--always", options=["--always"])
    assert (done.returncode, done.stdout) == (7, "['--help', 'a b', '--', '--always'] typed 4\n")
    assert done.stderr.endswith("opframe took 1 of 1 calls\n  aten::mode: 1 taken, 0 left\n")


def test_a_scripts_error_shows_its_own_traceback(tmp_path):
    done = run(tmp_path, "x = 1\nraise KeyError('lost')")
    lines = done.stderr.splitlines()
    assert done.returncode == 1
    assert lines[1] == f'  File "{tmp_path / "my script.py"}", line 2, in <module>'
    assert lines[-2:] == ["KeyError: 'lost'", "opframe took no calls: torch was never imported"]
