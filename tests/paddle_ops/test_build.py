"""Building: the cache, the messages and what a machine may lack."""

import subprocess
import sys

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.paddle_ops import toolchain
from opframe.paddle_ops.declarations import Declared, read_declarations
from opframe.tools import doctor

SOURCE = """\
#include "paddle/extension.h"
#include "value.h"
std::vector<paddle::Tensor> f(const paddle::Tensor& x) { return {paddle::full_like(x, VALUE)}; }
PD_BUILD_OP(constant).Inputs({"x"}).Outputs({"out"}).SetKernelFn(PD_KERNEL(f));
"""
MISSING = """\
#include "paddle/extension.h"
void f(paddle::Tensor x) {
  paddle::cholesky(x, true);
  x.to_dense();
  PD_VISIT_ALL_TYPES(x);
}
"""
X = np.zeros(1)
pytestmark = pytest.mark.usefixtures("scratch_registry")


def write(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_a_build_is_cached_until_a_header_changes(tmp_path, capsys):
    """The paths are awkward, and the files are as an editor on Windows saves them."""
    source = write(tmp_path / "a $(b) #é", "-op.cc", "\ufeff" + SOURCE.replace("\n", "\r\n"))
    headers = tmp_path / "c; `d`"
    for value, compiles in ((1, True), (1, False), (2, True)):
        write(headers, "value.h", f"\ufeff#define VALUE ({value} + EXTRA)\r\n")
        names = opframe.load_paddle_ops(source, include_dirs=[headers], flags=["-DEXTRA=10"])
        assert (names, opframe.run("constant", X).item()) == (["constant"], value + 10)
        assert ("compiling -op.cc (1 of" in capsys.readouterr().err) == compiles


def test_processes_build_side_by_side_and_need_no_paddle(tmp_path):
    write(tmp_path, "value.h", "#define VALUE 3")
    write(tmp_path, "op.cc", SOURCE)
    code = (
        "import sys, opframe; opframe.load_paddle_ops('op.cc');"
        "print(opframe.run('constant', [0]).tolist(), 'paddle' in sys.modules)"
    )
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {code}"]
    runs = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    assert [run.communicate()[0] for run in runs] == [b"[3] False\n"] * 2


def test_another_op_of_the_name_takes_override(tmp_path):
    opframe.define_op("constant", inputs=["x"], meta=lambda x: x)
    write(tmp_path, "value.h", "#define VALUE 4")
    source = write(tmp_path, "op.cc", SOURCE)
    with pytest.raises(ValueError, match=r"constant is declared twice, .*op.cc:4; override=True"):
        opframe.load_paddle_ops([source])
    opframe.load_paddle_ops([source], override=True)
    assert opframe.run("constant", X).item() == 4


@pytest.mark.parametrize("name", ["op.cc", "op.cu"])
def test_a_compile_error_has_the_line_and_names_what_we_lack(tmp_path, name):
    if name == "op.cu" and not toolchain.find_nvcc():
        pytest.skip(toolchain.NO_NVCC)
    with pytest.raises(opframe.CompileError, match=rf"two words/{name}[:(]3") as caught:
        opframe.load_paddle_ops([write(tmp_path / "two words", name, MISSING)])
    lacks = "PD_VISIT_ALL_TYPES, paddle::Tensor::to_dense, paddle::cholesky."
    assert f"lacks this part of Paddle's API: {lacks}" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "paddle/phi/core/dense_tensor.h"', "API: paddle/phi/core/dense_tensor.h"),
        ("int elsewhere(); int x = elsewhere();", "(?s)elsewhere.*missing from sources"),
        ("int x;", "no PD_BUILD_OP in"),
    ],
)
def test_other_builds_that_fail(tmp_path, text, message):
    with pytest.raises(opframe.OpError, match=message):
        opframe.load_paddle_ops([write(tmp_path, "op.cc", text)])


def test_bad_arguments(tmp_path):
    source = write(tmp_path, "op.cc", "")
    (tmp_path / "wide.cc").write_text("int x;", "utf-16")
    for sources, options, message in [
        ([], {}, "at least one file"),
        ([3], {}, r"sources must be paths, got \[3\]"),
        ([tmp_path / "op.h"], {}, "sources must end in .cc"),
        ([tmp_path / "absent.cc"], {}, "cannot read .*absent.cc: No such file"),
        ([tmp_path / "wide.cc"], {}, "is in UTF-16"),
        ([source], {"include_dirs": [source]}, "include_dirs must be folders"),
        ([source], {"flags": [3]}, "flags must be strings"),
    ]:
        with pytest.raises(opframe.OpError, match=f"load_paddle_ops: .*{message}"):
            opframe.load_paddle_ops(sources, **options)


def test_nvcc_gets_no_path_that_its_shell_would_read(tmp_path):
    if not toolchain.find_nvcc():
        pytest.skip(toolchain.NO_NVCC)
    with pytest.raises(ValueError, match=r"nvcc cannot take a path with '\$'"):
        opframe.load_paddle_ops([write(tmp_path / "$HOME", "op.cu", "")])


def test_what_a_machine_lacks(tmp_path, monkeypatch):
    source, compiler = write(tmp_path, "op.cu", "?"), toolchain.find_compiler()
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(toolchain, "find_nvcc", lambda: None)
    found = [f for f in doctor.examine() if f.subject == "paddle sources" and not f.broken]
    assert [f.text.partition(": ")[2] for f in found] == [toolchain.NO_COMPILER, toolchain.NO_NVCC]
    with pytest.raises(opframe.BackendError, match=r"no C\+\+ compiler"):
        opframe.load_paddle_ops([source])
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(opframe.OpError, match="no PD_BUILD_OP" if device.missing() else "no nvcc"):
        opframe.load_paddle_ops([source])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"attributes": ["a: char"]}], "an attribute is 'name: type', with bool"),
        ([{"inputs": ["x", "x"]}], "names must be distinct"),
        ([{"has_kernel": False}], "SetKernelFn is missing"),
        ([{"in_place": [["y", "out"]]}], "SetInplaceMap needs an input and an output"),
        ([{"family": "_op"}], "the op's name '_op' must be"),
        ([{}, {}], "is declared at op.cc:7 too"),
        ([{"order": 1}], "the op that it is the gradient of is not declared"),
        ([{}, {"order": 1, "inputs": ["z"], "outputs": ["x@GRAD"]}], "op_grad needs 'z'"),
    ],
)
def test_bad_declarations(changes, message):
    good = Declared("op", 0, "op.cc", 7, ["x"], ["out"], [], [], True, False, False)
    with pytest.raises(ValueError, match=f"^op.cc:7: .*{message}"):
        read_declarations(good._replace(**change) for change in changes)
