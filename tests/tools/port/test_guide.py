"""Follows docs/porting.md, block by block."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from opframe.testing import check_op
from opframe.tools.cli import app

GUIDE = (Path(__file__).parents[3] / "docs" / "porting.md").read_text(encoding="utf-8")
# A block that is a file has its path on the line above.
BLOCKS = re.findall(
    r"(?:^`(\S+)`(, continued)?\n\n)?^```(\w+)\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL
)
ARGUMENTS = "int repeats, int axis, int64_t output_size = -1"
DECLARATIONS = f"""
- op: repeat_interleave
  args: (Tensor x, {ARGUMENTS})
  output: Tensor
  backward: repeat_interleave_grad
- backward_op: repeat_interleave_grad
  args: (Tensor x, Tensor out_grad, {ARGUMENTS})
  output: Tensor(x_grad)
"""


@pytest.mark.usefixtures("scratch_registry")
def test_the_guide_ends_with_a_working_op(backend, tmp_path, monkeypatch):
    pytest.importorskip("paddle")
    monkeypatch.chdir(tmp_path)
    source = Path("Paddle/paddle/phi/ops/yaml")
    source.mkdir(parents=True)
    (source / "ops.yaml").write_text(DECLARATIONS)
    for path, continued, language, code in BLOCKS:
        if path:
            assert Path(path).is_file() or path.endswith("all_backends.py")
            Path(path).write_text(f"{Path(path).read_text()}\n\n{code}" if continued else code)
        elif language == "sh":
            for line in code.splitlines():
                result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output
        else:
            exec(code, {})
    assert not [file for file in tmp_path.rglob("*.py") if "TODO(port)" in file.read_text()]
    check_op("repeat_interleave", backends=[backend.name])
