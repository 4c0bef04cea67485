import inspect
import re
import shutil

import numpy as np
import pytest

import opframe
from opframe.backends.cuda.compile_only import oldest_arch
from opframe.backends.cuda.compiler import Target
from opframe.registry import lookup, yaml_file
from opframe.tools.port import plan

pytestmark = pytest.mark.usefixtures("scratch_registry")


def entries(folder):
    return yaml_file.read(folder / "registry.yaml")["ops"]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_entry_has_all_that_paddle_declares(port, declarations, tmp_path):
    output = port("blend", "--from", declarations, "--to", tmp_path)
    assert "hides the output noise" in output
    assert entries(tmp_path)["blend"] == {
        "doc": "Paddle's blend.",
        "inputs": {
            "x": {"legacy": "X"},
            "others": {"list": True, "legacy": "Others"},
            "mask": {"optional": True},
        },
        "attrs": {
            "share": {"type": "float", "default": 0.25},
            "axes": {"type": "list[int]", "default": [0, -1], "legacy": "dims"},
            "how": {"type": "str", "default": "a, b)"},
            "dtype": {"type": "dtype", "default": None, "nullable": True},
            "steps": {"type": "int", "default": 8191},
        },
        "outputs": {"out": {"legacy": "Out"}, "parts": {"list": True}, "noise": {"optional": True}},
        "dispatch": "others",
        "legacy": "mix_v2",
        "backward": "blend_grad",
    }
    assert entries(tmp_path)["blend_grad"] == {
        "doc": "The gradient of blend.",
        "inputs": {
            "x": {"no_need_buffer": True},
            "mask": {"optional": True},
            "out": {},
            "out_grad": {},
        },
        "attrs": {"share": {"type": "float", "default": 0.25}},
        "outputs": {"x_grad": {}, "others_grad": {"list": True}},
        "dispatch": "out_grad",
        "tags": ["backward"],
    }


def test_a_backward_op_takes_the_forward_ops_names(port, declarations, tmp_path):
    assert "lambda is reserved" in port("soften", "--from", declarations, "--to", tmp_path)
    backward = entries(tmp_path)["soften_grad"]
    names = [*backward["inputs"], *backward["attrs"], *backward["outputs"], backward["dispatch"]]
    assert names == ["x", "out_grad", "lambda_", "x_grad", "out_grad"]


def test_each_function_has_the_ops_signature_and_one_gap(port, declarations, tmp_path):
    port("blend", "--from", declarations, "--to", tmp_path)
    assert opframe.load_ops(tmp_path) == ["blend", "blend_grad"]
    files = list((tmp_path / "kernels" / "blend").glob("*.*"))
    assert [file.read_text().count("TODO(port)") for file in files] == [2] * 6
    assert [folder.name for folder in (tmp_path / "kernels").iterdir()] == ["blend"]
    op = lookup.find("blend")
    names = list(op.schema.names)
    kernel = ["ctx", *names]
    expected = {"meta": names, "reference": names, "cpu": kernel, "cuda": kernel}
    for part, parameters in (expected | {"samples": ["dtype", "rng"]}).items():
        function = op.folder.module(part).blend
        assert list(inspect.signature(function).parameters) == parameters
        with pytest.raises(NotImplementedError, match=f"gap in {part}.py"):
            function(*parameters)
    with pytest.raises(NotImplementedError, match="blend: fill the gap in meta"):
        opframe.run("blend", np.ones(2), [np.ones(2)])


def test_the_cuda_skeleton_compiles_whatever_the_names(port, tmp_path):
    pytest.importorskip("cuda.bindings")
    source = tmp_path / "mine.yaml"
    source.write_text("- {op: sin, args: '(Tensor new, int n, bool T)', output: Tensor(new)}")
    port("sin", "--from", source, "--to", tmp_path)
    opframe.load_ops(tmp_path)
    _, _, formats = (
        lookup.find("sin").folder.module("cuda").KERNEL["float32"].compile(Target(oldest_arch()))
    )
    assert bytes(formats) == b"PPq?q"


def test_an_op_with_no_inputs_loses_its_place(port, declarations, tmp_path):
    assert "place is left out" in port("ramp", "--from", declarations, "--to", tmp_path)
    assert list(entries(tmp_path)["ramp"]["attrs"]) == ["shape", "dtype"]
    assert entries(tmp_path)["ramp"]["dispatch"] == "dtype"


def test_one_file_is_read_with_the_files_beside_it(port, declarations, tmp_path):
    port("blend", "--from", declarations / "ops.yaml", "--to", tmp_path / "a")
    port("blend", "--from", declarations, "--to", tmp_path / "b")
    assert entries(tmp_path / "a") == entries(tmp_path / "b")


def test_a_missing_backward_op_is_left_out_with_a_note(port, declarations, tmp_path):
    source = shutil.copy(declarations / "ops.yaml", tmp_path)
    assert "blend_grad is left out" in port("blend", "--from", source, "--to", tmp_path)
    assert opframe.load_ops(tmp_path) == ["blend"]


def test_older_names_windows_text_and_repeated_keys(port, declarations, tmp_path):
    for new, old in [("ops", "api"), ("backward", "api_backward"), ("op_compat", "api_compat")]:
        text = (declarations / f"{new}.yaml").read_text().replace("op :", "api :")
        text = text.replace("  optional :", "  optional : x\n  optional :")
        (tmp_path / f"{old}.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "op_version.yaml").write_text("- op : blend\n  version : []\n- add")
    port("blend", "--from", tmp_path, "--to", tmp_path / "a")
    port("blend", "--from", declarations, "--to", tmp_path / "b")
    assert entries(tmp_path / "a") == entries(tmp_path / "b")


def test_a_name_in_several_files_is_the_one_in_ops_yaml(port, declarations, tmp_path):
    shutil.copytree(declarations, tmp_path, dirs_exist_ok=True)
    (tmp_path / "fused_ops.yaml").write_text("- {op: soften, args: (Tensor z), output: Tensor}")
    (tmp_path / "a_backward.yaml").write_text("- {backward_op: soften_grad, args: (Tensor z)}")
    assert "lambda_" in port("soften", "--from", tmp_path, "--dry-run").partition("soften_grad:")[2]


def test_a_second_op_is_added_after_the_users_comments(port, declarations, tmp_path):
    port("soften", "--from", declarations, "--to", tmp_path)
    file = tmp_path / "registry.yaml"
    before = "# Mine.\n" + file.read_text().replace("dispatch: x", "dispatch: x  # the data")
    file.write_text(before)
    port("ramp", "--from", declarations, "--to", tmp_path)
    assert file.read_text().startswith(before)
    assert opframe.load_ops(tmp_path) == ["soften", "soften_grad", "ramp"]


@pytest.mark.parametrize(
    ("op", "existing", "message"),
    [
        ("blendd", {}, "did you mean 'blend'"),
        ("mix_v2", {}, "did you mean 'blend'"),
        ("attach", {}, "attribute body: unsupported type 'Block'"),
        ("blend", {"kernels/blend/cpu.py": "mine"}, "cpu.py already exists"),
        ("blend", {"kernels/blend_grad/meta.py": "mine"}, "meta.py already exists"),
        ("blend", {"kernels/blend": "a file"}, "cannot write"),
        ("ramp", {"registry.yaml": "format: 1\nops: {ramp: {outputs: {a: }}}"}, "already has ramp"),
        ("ramp", {"registry.yaml": "format: 2\nops: {}"}, "has format 2"),
        ("ramp", {"registry.yaml": "- a"}, "must be a mapping"),
        ("ramp", {"registry.yaml": "format: 1\nops:\n\ta: b"}, "registry.yaml:3"),
    ],
)
def test_a_failure_writes_nothing(port, declarations, tmp_path, op, existing, message):
    for name, text in existing.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    before = snapshot(tmp_path)
    assert message in port(op, "--from", declarations, "--to", tmp_path, status=1)
    assert snapshot(tmp_path) == before


def test_a_failure_at_the_last_step_is_undone(port, declarations, tmp_path, monkeypatch):
    port("ramp", "--from", declarations, "--to", tmp_path)
    before = snapshot(tmp_path)

    def full_disk(source, target):
        raise OSError(28, "No space left on device", str(target))

    monkeypatch.setattr(plan.shutil, "copymode", full_disk)
    assert "No space" in port("blend", "--from", declarations, "--to", tmp_path, status=1)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["../x", 'a"b', "a b", "_a", "é", "a" * 300])
def test_an_odd_name_reaches_no_path(port, tmp_path, name):
    source = tmp_path / "ops.yaml"
    source.write_text(f"- {{op: '{name}', args: (Tensor x), output: Tensor}}", encoding="utf-8")
    assert "unsupported name" in port(name, "--from", source, "--to", tmp_path / "a", status=1)
    assert list(snapshot(tmp_path)) == [source]


def test_free_text_stays_text_in_the_entry_and_out_of_the_code(port, tmp_path):
    source = tmp_path / "ops.yaml"
    source.write_text(
        '- op: f\n  args: |\n    (Tensor x, str s = "\\"\\"\\" marker\\n*/ $op: {#")\n'
        '  output: Tensor\n  kernel: {func: "f\\nmarker"}\n  infer_meta: {func: "F*/ marker"}\n'
    )
    port("f", "--from", source, "--to", tmp_path)
    assert entries(tmp_path)["f"]["attrs"]["s"]["default"] == '""" marker\n*/ $op: {#'
    assert not any("marker" in file.read_text() for file in tmp_path.glob("kernels/f/*"))


def test_all_counts_the_ops_and_names_what_is_unsupported(port, declarations, tmp_path):
    output = port("--all", "--dry-run", "--from", declarations, "--to", tmp_path)
    assert "ops.yaml: 3 of 4 ops" in output
    assert "unsupported type 'Block'" in output
    assert not snapshot(tmp_path)
    port("--all", "--from", declarations, "--to", tmp_path)
    assert len(opframe.load_ops(tmp_path)) == 5


def test_a_bad_command_line_or_source_is_explained(port, declarations, tmp_path):
    assert "--all" in port("--from", declarations, "--dry-run", status=2)
    assert "--dry-run" in port("blend", "--from", declarations, status=2)
    assert "--from" in port("blend", "--dry-run", status=2)
    assert "declares no ops" in port("blend", "--from", tmp_path, "--dry-run", status=1)
    assert "No such file" in port("blend", "--from", tmp_path / "no.yaml", "--dry-run", status=1)


def test_a_whole_catalog_loads_with_its_backward_ops(port, catalog):
    output = port("--all", "--dry-run", "--from", catalog / "ops.yaml")
    assert re.fullmatch(r"ops.yaml: (\d+) of \1 ops give an entry that loads\n", output), output


def test_the_target_may_be_the_registry_file(port, declarations, tmp_path):
    port("blend", "--from", declarations, "--to", tmp_path / "registry.yaml")
    assert opframe.load_ops(tmp_path) == ["blend", "blend_grad"]


def test_a_dense_op_in_a_subfolder_wins_over_a_sparse_one(port, tmp_path):
    (tmp_path / "inconsistent").mkdir()
    for file, name in (("sparse_ops.yaml", "sparse"), ("inconsistent/dygraph_ops.yaml", "dense")):
        (tmp_path / file).write_text(f"- {{op: plus, args: (Tensor {name}), output: Tensor}}")
    assert "dense: {}" in port("plus", "--from", tmp_path, "--dry-run")
    for target in (["--dry-run"], ["--to", tmp_path / "mine"]):
        output = port("--all", "--from", tmp_path, *target)
        assert "dygraph_ops.yaml: 1 of 1" in output and "sparse_ops.yaml: 0 of 1" in output
        assert "dygraph_ops.yaml has an op of that name" in output
    assert list(entries(tmp_path / "mine")["plus"]["inputs"]) == ["dense"]


def test_a_scalar_is_exact_and_an_in_place_output_is_as_optional_as_its_input(port, tmp_path):
    (tmp_path / "ops.yaml").write_text(
        "- op: step_\n  args: (Tensor x, Tensor master, Scalar by = 9007199254740993)\n"
        "  output: Tensor(out), Tensor(master_out)\n  optional: master\n"
        "  inplace: (x -> out), (master -> master_out)\n"
    )
    port("step_", "--from", tmp_path, "--to", tmp_path / "mine")
    entry = entries(tmp_path / "mine")["step_"]
    assert entry["attrs"] == {"by": {"type": "int | float", "default": 2**53 + 1}}
    assert entry["outputs"] == {"out": {}, "master_out": {"optional": True}}
