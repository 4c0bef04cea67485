"""`load_ops`, on `registry.yaml` files as people type them."""

import contextlib
import shutil
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import opframe
from opframe.registry import declaration, lookup, yaml_file
from opframe.registry.op import Op

pytestmark = pytest.mark.usefixtures("scratch_registry")
FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"
CLEAN = (FORMAT_1 / "registry.yaml").read_text()
# Those that came after the pinned file, which is never edited.
NEWER_KEYS = {
    *("additive", "autocast", "batch", "size", "tangent"),
    "default_with_aliases",
    "legacy_tensor",
    "tuple_if",
}


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "my ops"))


def test_a_format_1_folder_loads_and_runs():
    assert opframe.load_ops(FORMAT_1) == ["scale", "scale_grad"]
    assert opframe.run("scale", [2.0])[0].tolist() == [2e-5]
    assert opframe.run("old_scale", X=[2.0], shifts=[[1.0]], scale=3)[0].tolist() == [7]


def test_the_pinned_file_uses_every_key():
    entries = yaml.safe_load(CLEAN)["ops"].values()
    keys = {key for entry in entries for key in entry}
    assert keys == set(declaration.Entry.model_fields) - NEWER_KEYS
    parts = {"inputs": "Input", "attrs": "Attribute", "outputs": "Output"}
    for section, model in parts.items():
        keys = {key for entry in entries for part in entry[section].values() for key in part}
        assert keys == set(getattr(declaration, model).model_fields) - NEWER_KEYS


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \n\n").replace(": ", ":   ").encode(),
        CLEAN.replace("1e-5", "0.00001").encode(),
        CLEAN.replace("out_grad: {}", "out_grad:").encode(),
    ],
    ids=["crlf", "bom", "utf-16", "spacing", "decimal", "bare key"],
)
def test_other_spellings_read_like_the_clean_file(content):
    clean = declaration.parse_registry(CLEAN.encode(), "clean")
    assert declaration.parse_registry(content, "other") == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    dispatch: x", "\tdispatch: x", r"19:1: .* has a tab"),
        ("    dispatch: x", "    doc: Again.", "19:5: key 'doc' is already on line 5"),
        ("    dispatch: x", "    dispach: x", "19: ops.scale.dispach: .* did you mean 'dispatch'"),
        ("    dispatch: x", "    dispatch: y", "19: ops.scale.dispatch: must name an input"),
        ("default: 1,", "default: 0,", r"11: .*times.default: must be greater than or .* got 0"),
        ("default: false", "default: 0", r"14: .*exact.default: must be a valid boolean"),
        ("type: bool", "type: boolean", r"14: .*exact.type: must be one of int, float"),
        ("type: bool", "type: bool, ge: 0", r"14: .*exact.ge: 0 cannot bound"),
        ("[float32, float64]", "[float32, double]", r"7: .*x.dtypes.1: must be one of .*'double'"),
        ("default: 1,", "default: 010,", r"11: .*times.default: must be a valid int.*'010'"),
        ("default: 1,", "default: 1:30,", r"11: .*times.default: must be a valid int.*'1:30'"),
        ("type: bool", "type: int, ge: one", r"14: .*exact.ge: must be a number, got 'one'"),
        ("type: bool", "type: list[bool]", "14:.* needs quotes"),
        ("type: bool", "type: bool, legacy: X", "14: .*exact.legacy: x has the legacy name 'X'"),
        ("type: bool", "type: bool, if_array: scal", "14: .*if_array: there is no op 'scal'"),
        ("      exact:", "      Config:", "14: .*'Config' is reserved"),
        ("format: 1", "format: 2", "2: format: the file has format 2; .* upgrade"),
        ("format: 1\n", "", "1: format: is required"),
        ("backward: scale_grad", "backward: scale_grid", "22: .* did you mean 'scale_grad'"),
        ("      out_grad: {}", "      out_grad: {}\n      y: {}", "22: .*scale_grad needs 'y'"),
        ("  scale_grad:", "  ../scale_grad:", "24: .*must be ASCII letters"),
        ("  scale_grad:", '  a"b:', "24: .*must be ASCII letters"),
        ("  scale:", "  absent:", r"4: ops.absent: the op's folder, .*absent.meta.py, is missing"),
        ("The factor.", "Caf\udce9", "10: .* save it as UTF-8"),
        (CLEAN, "- a\n", "1: the file: must be a mapping"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_placed_and_nothing_is_registered(folder, old, new, message):
    file = folder / "registry.yaml"
    file.write_bytes(CLEAN.replace(old, new).encode(errors="surrogateescape"))
    before = opframe.list_ops()
    with pytest.raises(ValueError, match=rf"my ops.registry\.yaml:{message}"):
        opframe.load_ops(folder)
    assert opframe.list_ops() == before


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(2000))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * yaml_file.MAX_BYTES + "\n", "over the limit of 16 MiB"),
        ("[" * 100_000, "nesting"),
        (CHAIN, "nesting is over the limit"),
        (BOMB, "with aliases expanded"),
        ("a: &a [*a]", "with aliases expanded"),
    ],
    ids=["size", "depth", "alias depth", "alias bomb", "cycle"],
)
def test_a_file_far_past_any_real_one_is_refused(folder, text, message):
    (folder / "registry.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        opframe.load_ops(folder)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(opframe.OpError, match=r"registry\.yaml: No such file"):
        opframe.load_ops(tmp_path)


def test_another_file_is_not_taken_for_a_folder(folder):
    file = (folder / "registry.yaml").rename(folder / "ops.yaml")
    with pytest.raises(opframe.OpError, match=r"ops\.yaml is a file; give the folder"):
        opframe.load_ops(file)


def test_words_and_numbers_mean_what_they_look_like():
    content = yaml_file.parse(b"on: [-.5, 0, 0.10, 0x10, 2026-01-02, =, '1e3', yes]", "typed")
    assert content == {"on": [-0.5, 0, 0.1, 16, "2026-01-02", "=", "1e3", True]}


def test_a_taken_name_registers_nothing_unless_overridden(folder):
    opframe.define_op("scale_grad", meta=print)
    with pytest.raises(ValueError, match="scale_grad is declared twice"):
        opframe.load_ops(folder)
    assert "scale" not in lookup.OPS
    opframe.load_ops(folder, override=True)
    assert opframe.run("scale", [2.0], factor=1)[0].tolist() == [2]
    (folder / "kernels" / "arithmetic.py").write_text("def multiply(a, b): return -a")
    opframe.load_ops(folder, override=True)
    assert opframe.run("scale", [2.0], factor=1)[0].tolist() == [-2]


def test_a_kernel_file_that_fails_midway_leaves_no_kernel(folder):
    file = folder / "kernels" / "scale" / "cpu.py"
    whole = file.read_text()
    file.write_text(whole + "1 / 0\n")
    opframe.load_ops(folder)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            opframe.run("scale", [2.0])
    file.write_text(whole)
    assert opframe.run("scale", [2.0], factor=1)[0].tolist() == [2]


PIECES = [*"\t\n :-[]{}&*!|>'\"#%@?,0e.", "null", "<<", "!!set ", "!!int ", "2026-13-45", ".nan"]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 6), st.sampled_from(PIECES))))
def test_any_mistyping_loads_or_gets_our_message(edits):
    text = CLEAN
    for at, removed, piece in edits[:3]:
        text = text[:at] + piece + text[at + removed :]
    try:
        entries = declaration.parse_registry(text.encode(), "typed.yaml")
    except opframe.OpError as error:
        assert str(error).startswith("typed.yaml:")
    else:
        assert all(name.isidentifier() for name in entries)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.data(), VALUES)
def test_any_value_anywhere_gives_a_working_schema_or_our_message(data, value):
    content = parent = yaml_file.parse(CLEAN.encode(), "clean")
    key = "ops"
    while isinstance(parent[key], dict) and parent[key] and data.draw(st.integers(0, 5)):
        parent, key = parent[key], data.draw(st.sampled_from(sorted(parent[key])))
    parent[key] = value
    with contextlib.suppress(opframe.OpError):
        for name, entry in declaration.parse_registry(yaml.dump(content).encode(), "x").items():
            assert Op(name, entry, "x").schema.names == (*entry.inputs, *entry.attrs)


def test_one_folder_holds_an_op_its_gradient_and_a_kernel_for_all_backends(tmp_path):
    files = {
        "registry.yaml": """
            format: 1
            ops:
              twice: {inputs: {x: {}}, outputs: {out: {}}, backward: twice_grad}
              twice_grad: {inputs: {out_grad: {}}, outputs: {x_grad: {}}}
        """,
        "twice/meta.py": "twice, twice_grad = lambda x: x, lambda out_grad: out_grad",
        "twice/all_backends.py": """
            import opframe
            double = opframe.per_backend(__package__, "double")
            for name in ("twice", "twice_grad"):
                opframe.register_kernel(name, ["cpu", "cuda"], "float64")(lambda c, x: double(c, x))
        """,
        "twice/cpu.py": "def double(ctx, x): return 2 * x.data",
        "twice/cuda.py": "raise ImportError('only a GPU needs me')",
    }
    (tmp_path / "twice").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    assert opframe.load_ops(tmp_path) == ["twice", "twice_grad"]
    assert [opframe.run(op, [1.5]).tolist() for op in ("twice_grad", "twice")] == [[3], [3]]
    with pytest.raises(ImportError, match="only a GPU"):
        opframe.list_kernels("twice")
