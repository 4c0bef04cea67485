"""The files of a new op folder: the right signatures, and one marked gap in each function."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from string import Template

from .entry import Entry
from .paddle_files import Fields

TEMPLATES = Path(__file__).parent / "templates"
# In a template, what follows this line is written once for each op.
FOR_EACH_OP = "# For each op:\n"
COLUMNS = 100
CUDA_TYPES = {"int": "int64_t", "float": "double", "int | float": "double", "bool": "bool"}


def op_files(entries: Sequence[Entry], calls_paddle: bool) -> dict[str, str]:
    """The text of each file of the folder of an op and its backward op, by file name."""
    source = f"{entries[0].name}.cu"
    prefixes = ("", "GRAD_")
    gaps = [
        gaps_of(entry, prefix, source) for entry, prefix in zip(entries, prefixes, strict=False)
    ]
    has_dtype = any("np.dtype" in gap["meta.py"]["signature"] for gap in gaps)
    shared = {
        "op": " and ".join(entry.name for entry in entries),
        "numpy": "import numpy as np\n\n" if has_dtype else "",
        "paddle": "import paddle\n" if any(None in entry.arguments for entry in entries) else "",
        "dtypes": "\n".join(gap["cuda.py"]["dtypes"] for gap in gaps),
        "kernels": "\n".join(gap["cuda.py"]["kernel"] for gap in gaps),
    }
    templates = {name: name for name in gaps[0] if name != "kernel.cu"} | {source: "kernel.cu"}
    files = {}
    for file, name in templates.items():
        prefix = "paddle_" if calls_paddle and name == "reference.py" else ""
        head, body = template(prefix + name).split(FOR_EACH_OP)
        files[file] = fill(head, **shared) + "".join(fill(body, **gap[name]) for gap in gaps)
    return files


def gaps_of(entry: Entry, prefix: str, source: str) -> dict[str, dict[str, str]]:
    """What each template says of one op. `prefix` starts the names of its constants."""
    op, constant, dtypes = entry.name, f"{prefix}KERNEL", f"{prefix}DTYPES"
    tensors = parameters(entry, tensor_annotation("opframe.Tensor", "opframe.TensorList"))
    metas = parameters(entry, tensor_annotation("opframe.TensorMeta"))
    arrays = parameters(entry, tensor_annotation("np.ndarray"))

    def function(arguments: list[str], result: str, source: str = "") -> dict[str, str]:
        signature = call(f"def {op}", arguments, f" -> {result}:")
        outputs = ", ".join(entry.fields["outputs"])
        return {"signature": signature, "origin": source, "outputs": outputs}

    def kernel(backend: str) -> dict[str, str]:
        registration = [f'"{op}"', f'backend="{backend}"', f"dtypes={dtypes}"]
        arguments = [f"ctx: opframe.{backend.upper()}Context", *tensors]
        values = function(arguments, returns(entry, "opframe.Tensor"), in_kernel)
        return values | {"decorator": call("@opframe.register_kernel", registration)}

    in_kernel, in_meta = origin(entry.kernel, "kernel"), origin(entry.infer_meta, "function")
    compiled = call(f"{constant} = opframe.CudaKernel", [f'"{source}"', f'"{op}_kernel"', dtypes])
    names = [f'"{name}"' for name in entry.dtypes or ("float32", "float64")]
    listed = call(f"{dtypes} = ", names, brackets="[]")
    drawn = ["dtype: np.dtype", "rng: np.random.Generator"]
    return {
        "meta.py": function(metas, returns(entry, "opframe.TensorMeta"), in_meta),
        "reference.py": function(arrays, returns(entry, "np.ndarray"), in_kernel)
        | {"body": paddle_call(entry)},
        "samples.py": function(drawn, "Iterator[dict[str, Any]]"),
        "cpu.py": kernel("cpu"),
        "cuda.py": kernel("cuda") | {"kernel": compiled, "constant": constant, "dtypes": listed},
        "kernel.cu": {"name": op, "parameters": ",\n    ".join(cuda_parameters(entry))},
    }


def paddle_call(entry: Entry) -> str:
    """The body of a reference that asks Paddle."""
    arguments = [
        f'"{entry.paddle_name}"',
        *(name or "paddle.CPUPlace()" for name in entry.arguments),
    ]
    if not entry.hidden:
        return textwrap.indent(call("return call_paddle", arguments, indent=4), "    ")
    shown = ", ".join(name for name in entry.fields["outputs"] if name not in entry.hidden)
    lines = [
        call(f"{shown or '_'} = call_paddle", arguments, indent=4),
        f"# TODO(port): compute {', '.join(entry.hidden)}, which Paddle does not return.",
        'raise NotImplementedError("fill the gap in reference.py")',
    ]
    return textwrap.indent("\n".join(lines), "    ")


def template(name: str) -> str:
    return (TEMPLATES / f"{name}.in").read_text(encoding="utf-8")


def fill(text: str, **values: str) -> str:
    return "".join(map(wrap_comment, Template(text).substitute(values).splitlines()))


def wrap_comment(line: str) -> str:
    for mark in ("    # ", "// "):
        if line.startswith(mark):
            return textwrap.fill(line, COLUMNS, subsequent_indent=mark) + "\n"
    return line + "\n"


def origin(function: str | None, kind: str) -> str:
    return f"\n    # Paddle has this in its {kind} {function}." if function else ""


def call(
    start: str, arguments: list[str], end: str = "", brackets: str = "()", indent: int = 0
) -> str:
    """`start(arguments)end` on one line, or with an argument to a line if that is too long."""
    start, end = start + brackets[0], brackets[1] + end
    if len(line := start + ", ".join(arguments) + end) <= COLUMNS - indent:
        return line
    return "".join([f"{start}\n", *(f"    {argument},\n" for argument in arguments), end])


def tensor_annotation(one: str, many: str | None = None) -> Callable[[Fields], str]:
    def annotate(fields: Fields) -> str:
        kind = (many or f"list[{one}]") if fields.get("list") else one
        return f"{kind} | None" if fields.get("optional") else kind

    return annotate


def parameters(entry: Entry, annotate: Callable[[Fields], str]) -> list[str]:
    inputs, attrs = entry.fields.get("inputs", {}), entry.fields.get("attrs", {})
    return [f"{name}: {annotate(fields)}" for name, fields in inputs.items()] + [
        f"{name}: {attribute_annotation(fields)}" for name, fields in attrs.items()
    ]


def attribute_annotation(fields: Fields) -> str:
    kind = fields["type"].replace("dtype", "np.dtype")
    return f"{kind} | None" if fields.get("nullable") else kind


def returns(entry: Entry, one: str) -> str:
    kinds = list(map(tensor_annotation(one), entry.fields["outputs"].values()))
    if len(kinds) == 1:
        return kinds[0]
    line = f"tuple[{', '.join(kinds)}]"
    if len(f") -> {line}:") <= COLUMNS:
        return line
    return "".join(["tuple[\n", *(f"    {kind},\n" for kind in kinds), "]"])


def cuda_parameters(entry: Entry) -> list[str]:
    """The tensors and the numbers. The suffixes keep every name clear of C++'s own."""

    def pointers(section: str, kind: str, suffix: str) -> list[str]:
        tensors = entry.fields.get(section, {}).items()
        return [f"{kind} {name}_{suffix}" for name, fields in tensors if not fields.get("list")]

    numbers = [
        f"{CUDA_TYPES[fields['type']]} {name}_attr"
        for name, fields in entry.fields.get("attrs", {}).items()
        if fields["type"] in CUDA_TYPES
    ]
    inputs, outputs = pointers("inputs", "const T*", "data"), pointers("outputs", "T*", "result")
    return [*inputs, *outputs, *numbers, "int64_t n"]
