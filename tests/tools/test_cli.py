import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import opframe
from opframe.backends.cuda import device
from opframe.tools import doctor
from opframe.tools.cli import app

pytestmark = pytest.mark.usefixtures("scratch_registry")

ROOT = Path(__file__).parents[2]
KERNEL = """
import opframe

@opframe.register_kernel("negate", "cpu", ["float32", "int32"])
def negate(ctx, x):
    return -x.data{fault}
"""
ONE_FILE = """
import opframe, pydantic

class Attributes(pydantic.BaseModel):
    by: float = pydantic.Field(2.0, gt=0)

opframe.define_op("grow", inputs=["x"], attrs=Attributes, meta=lambda x, by: x,
                  reference=lambda x, by: x * by, samples=[{"x": [1.0, 2.0]}])
opframe.register_kernel("grow", "cpu", ["float32"])(lambda ctx, x, by: x.data * by)

if __name__ == "__main__":
    raise SystemExit("the script's own work was run")
"""


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def in_new_process(*words):
    command = [sys.executable, "-m", "opframe", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "my ops"
    files = {
        "registry.yaml": "format: 1\nops:\n  negate: {inputs: {x: }, outputs: {out: }}\n",
        "negate/meta.py": "def negate(x):\n    return x\n",
        "negate/reference.py": "def negate(x):\n    return -x\n",
        "negate/samples.py": (
            "def negate(dtype, rng):\n    yield {'x': rng.integers(1, 9, 5).astype(dtype)}\n"
        ),
        "negate/cpu.py": KERNEL.format(fault=""),
    }
    (root / "negate").mkdir(parents=True)
    for name, text in files.items():
        (root / name).write_text(text)
    return root


def test_check_tests_the_ops_of_a_folder_and_no_others(folder):
    result = invoke("check", "--ops", folder)
    assert result.exit_code == 0
    assert [line.partition(",")[0] for line in result.output.splitlines()] == [
        "negate cpu float32: ok",
        "negate cpu int32: ok",
        "2 passed",
    ]


def test_a_folder_replaces_an_op_of_the_same_name(folder):
    opframe.define_op("negate", inputs=["x"], meta=lambda x: x)
    assert "2 passed, 0 failed" in invoke("check", "--ops", folder).output


def test_check_prints_a_command_that_repeats_the_failure(folder):
    (folder / "negate/cpu.py").write_text(KERNEL.format(fault=" + (x.dtype == 'int32')"))
    result = invoke("check", "negate", "--ops", folder, "--seed", 3)
    assert result.exit_code == 1
    _, failure, case, repeat, summary = result.output.splitlines()
    assert failure.startswith("negate cpu int32: FAILED")
    assert summary.startswith("1 passed, 1 failed")
    again = in_new_process(*shlex.split(repeat)[2:])
    assert again.returncode == 1
    assert again.stdout.splitlines()[:3] == [failure, case, repeat]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("cpu.py", None, "it has no kernel"),
        ("samples.py", None, "it has no samples; add samples.py"),
        ("cpu.py", "def negate(:", "SyntaxError"),
        ("reference.py", "def negate(x):\n    raise NotImplementedError", "reference.py:2"),
    ],
)
def test_check_fails_an_unfinished_op(folder, file, content, message):
    path = folder / "negate" / file
    path.unlink() if content is None else path.write_text(content)
    result = invoke("check", "--ops", folder)
    assert result.exit_code == 1
    assert message in result.output


def test_check_takes_a_script_but_not_one_without_ops(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    script = tmp_path / "grow.py"
    script.write_text("")
    assert invoke("check", "--ops", script).exit_code == 2
    script.write_text(ONE_FILE)
    assert "1 passed, 0 failed" in invoke("check", "--ops", script).output
    assert "grow(x, by=2.0) -> out" in invoke("show", "grow").output


def test_an_unknown_op_is_a_message_and_no_traceback():
    done = in_new_process("check", "bincont")
    assert done.returncode == 2
    assert done.stderr == "error: there is no op 'bincont'; did you mean 'bincount'?\n"


def test_list_has_every_kernel(folder):
    rows = [line.split() for line in invoke("list").output.splitlines()[1:]]
    assert sorted({row[0] for row in rows}) == opframe.list_ops()
    assert ["bincount_grad", "cpu", "cuda", "float16", "bfloat16", "float32", "float64"] in rows
    mine = invoke("list", "--ops", folder).output.splitlines()[1:]
    assert [row.split() for row in mine] == [["negate", "cpu", "int32", "float32"]]


def test_show_gives_the_signature_the_declaration_and_the_kernels():
    text = invoke("show", "mode").output
    assert text.startswith("mode(x, axis=-1, keepdim=False) -> out, indices\n")
    for part in ("legacy Indices", "mode_grad", str(Path("mode", "cpu.py")), "bfloat16"):
        assert part in text
    assert all(invoke("show", name).exit_code == 0 for name in opframe.list_ops())


def test_port_is_a_subcommand():
    assert "--from" in invoke("port", "--help").output


def test_doctor_tries_the_backend(backend):
    result = invoke("doctor")
    assert result.exit_code == 0, result.output
    assert [backend.name, "ok,"] in [line.split()[:2] for line in result.output.splitlines()]


def test_doctor_says_what_is_missing_and_what_is_broken(monkeypatch, tmp_path):
    monkeypatch.setattr(device, "missing", lambda: ["CuPy is not installed"])
    (tmp_path / "file").touch()
    monkeypatch.setenv("OPFRAME_CACHE_DIR", str(tmp_path / "file" / "cache"))
    result = invoke("doctor")
    assert result.exit_code == 0
    assert "not available: CuPy is not installed" in result.output
    assert "set OPFRAME_CACHE_DIR" in result.output

    monkeypatch.setattr(doctor, "installed", list)
    result = invoke("doctor")
    assert result.exit_code == 1
    assert "these builds conflict" in result.output


def test_bench_times_a_users_op_beside_its_reference_and_the_floor(folder):
    result = invoke("bench", "--ops", folder, "--elements", 20_000, "--dtype", "int32")
    title, case, figures = result.output.splitlines()
    assert result.exit_code == 0 and title.startswith("negate cpu int32, beside copies at")
    assert 19_000 < int(re.fullmatch(r"  negate\(x=<int32 \((\d+),\)>\)", case)[1]) <= 20_000
    assert re.search(r"s; the floor of .* is \d+% of that; the reference takes .* as long", figures)


def test_bench_times_a_built_in_op(backend):
    result = invoke("bench", "number_count", "--backend", backend.name, "--elements", 20_000)
    assert result.exit_code == 0 and "the floor of" in result.output


def test_bench_does_not_time_a_wrong_kernel(folder):
    (folder / "negate/cpu.py").write_text(KERNEL.format(fault=" + (x.size > 99)"))
    result = invoke("bench", "--ops", folder, "--elements", 20_000)
    assert result.exit_code == 1 and "FAILED: out[0] is" in result.output
    assert "floor" not in result.output


def test_the_repeat_line_of_a_cuda_kernel_works_with_no_gpu(folder, monkeypatch):
    pytest.importorskip("cuda.bindings.nvrtc")
    monkeypatch.setattr(device, "missing", lambda: ["there is no GPU"])
    monkeypatch.delenv("OPFRAME_REQUIRE_CUDA", raising=False)
    (folder / "negate/cuda.py").write_text(
        KERNEL.replace("cpu", "cuda").replace("-x.data{fault}", "x.typo")
    )
    failure, _, repeat = invoke("check", "--ops", folder).output.splitlines()[2:5]
    assert failure.startswith("negate cuda float32: FAILED: AttributeError")
    again = invoke(*shlex.split(repeat.removeprefix("  repeat: opframe")))
    assert (again.exit_code, again.output.splitlines()[0]) == (1, failure)
