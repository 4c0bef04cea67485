"""A user's op wins over a built-in of the same name that came after 0.1, wherever it comes from."""

import subprocess
import sys

import numpy as np
import pytest

import opframe
from opframe.dispatch import executor
from opframe.dispatch.plan import split
from opframe.registry import lookup
from opframe.tools.check.compare import compare
from opframe.tools.check.samples import draw_samples, generator, usual_dtype

pytestmark = pytest.mark.usefixtures("scratch_registry")

FOLDER = {
    "registry.yaml": "format: 1\nops: {topk: {inputs: {x: }, outputs: {out: }}}",
    "kernels/topk/meta.py": "def topk(x): return x",
    "kernels/topk/cpu.py": (
        "import opframe\n"
        "opframe.register_kernel('topk', 'cpu', ['int64'])(lambda ctx, x: 2 * x.data)"
    ),
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def define_twice(name, **fields):
    opframe.define_op(name, inputs=["x"], meta=lambda x: x, **fields)
    opframe.register_kernel(name, "cpu", ["int64", "float32"])(lambda ctx, x: 2 * x.data)


def with_package(root, files, code):
    """The output of a new process that has these files installed as the package `shipped`."""
    write(root / "shipped", files | {"__init__.py": ""})
    metadata = {
        "METADATA": "Name: shipped\nVersion: 1\n",
        "entry_points.txt": "[opframe.ops]\na = shipped",
    }
    write(root / "shipped-1.dist-info", metadata)
    start = f"import sys; sys.path[:] = {[str(root), *sys.path]!r}; import opframe"
    done = subprocess.run(
        [sys.executable, "-c", f"{start}; {code}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_define_op_wins_even_after_the_built_in_was_used():
    assert opframe.ops.topk(np.array([1, 5]), 1).out.tolist() == [5]
    define_twice("topk")
    assert opframe.run("topk", [4]).tolist() == opframe.ops.topk([4]).tolist() == [8]
    with pytest.raises(ValueError, match="topk is declared twice"):
        define_twice("topk")


def test_a_folder_wins(tmp_path):
    write(tmp_path, FOLDER)
    assert opframe.load_ops(tmp_path) == ["topk"]
    assert opframe.run("topk", [4]).tolist() == [8]


def test_an_installed_package_wins(tmp_path):
    code = "opframe.run('bincount', [1]); print(opframe.run('topk', [4]).tolist())"
    assert with_package(tmp_path, FOLDER, code) == "[8]\n"


def test_a_package_that_ships_no_registry_is_named(tmp_path):
    files = {name: text for name, text in FOLDER.items() if name != "registry.yaml"}
    output = with_package(tmp_path, files, "opframe.list_ops()")
    assert f"{tmp_path}/shipped/kernels but no {tmp_path}/shipped/registry.yaml" in output


def test_a_legacy_name_goes_on_reaching_the_users_op():
    define_twice("mine", legacy="unique")
    assert opframe.run("unique", [4]).tolist() == [8]


def test_the_ops_of_the_first_release_still_need_override():
    with pytest.raises(ValueError, match="mode is declared twice"):
        define_twice("mode")


@pytest.mark.parametrize("compiled", [False, True])
def test_a_built_in_keeps_its_own_gradient(compiled):
    torch = pytest.importorskip("torch")
    define_twice("topk_grad")

    def function(x):
        return opframe.run("topk", x, 1).out.sum() + opframe.run("topk_grad", x.detach()).sum()

    x = torch.tensor([1.0, 5.0], requires_grad=True)
    total = (torch.compile(function, backend="aot_eager") if compiled else function)(x)
    total.backward()
    assert (total.item(), x.grad.tolist()) == (17, [0, 1])


def test_no_built_in_depends_on_the_name_of_a_later_one():
    ops = dict(lookup.all_ops())
    for name in [name for name, op in ops.items() if op.gives_way]:
        define_twice(name)
    for op in ops.values():
        dtype = usual_dtype(op.kernels_of("cpu"))
        for call in draw_samples(op, dtype, generator(op, dtype, 0)):
            results = executor.call(op, (), call.inputs | call.attrs)
            named = dict(zip(op.output_names, split(op, results, "kernel"), strict=True))
            compare(named, call.reference(), None, 0)
