"""The files of a new op folder: the right signatures, and one marked gap in each."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from string import Template

from .entry import Entry
from .paddle_files import Fields

TEMPLATES = Path(__file__).parent / "templates"
COLUMNS = 100
CUDA_TYPES = {"int": "int64_t", "float": "double", "bool": "bool"}


def op_files(entry: Entry) -> dict[str, str]:
    """The text of each file, by file name."""
    op = entry.name
    tensors = parameters(entry, tensor_annotation("opframe.Tensor", "opframe.TensorList"))
    metas = parameters(entry, tensor_annotation("opframe.TensorMeta"))
    arrays = parameters(entry, tensor_annotation("np.ndarray"))
    sample_parameters = ["dtype: np.dtype", "rng: np.random.Generator"]

    def define(arguments: list[str], result: str) -> str:
        return call(f"def {op}", arguments, f" -> {result}:")

    def kernel(backend: str) -> dict[str, str]:
        registration = [f'"{op}"', f'backend="{backend}"', "dtypes=DTYPES"]
        context = f"ctx: opframe.{backend.upper()}Context"
        return {
            "decorator": call("@opframe.register_kernel", registration),
            "signature": define([context, *tensors], returns(entry, "opframe.Tensor")),
            "origin": origin(entry.kernel, "kernel"),
        }

    cuda_kernel = call("KERNEL = opframe.CudaKernel", [f'"{op}.cu"', f'"{op}_kernel"', "DTYPES"])
    values = {
        "meta.py": {
            "signature": define(metas, returns(entry, "opframe.TensorMeta")),
            "origin": origin(entry.infer_meta, "function"),
        },
        "reference.py": {
            "signature": define(arrays, returns(entry, "np.ndarray")),
            "origin": origin(entry.kernel, "kernel"),
        },
        "samples.py": {"signature": define(sample_parameters, "Iterator[dict[str, Any]]")},
        "cpu.py": kernel("cpu"),
        "cuda.py": kernel("cuda") | {"kernel": cuda_kernel},
        "kernel.cu": {"parameters": ",\n    ".join(cuda_parameters(entry))},
    }
    shared = {
        "op": op,
        "outputs": ", ".join(entry.fields["outputs"]),
        "numpy": "import numpy as np\n\n" if any("np.dtype" in text for text in metas) else "",
    }
    return {
        name.replace("kernel.cu", f"{op}.cu"): fill(name, **shared, **own)
        for name, own in values.items()
    }


def fill(template: str, **values: str) -> str:
    text = (TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
    return "".join(map(wrap_comment, Template(text).substitute(values).splitlines()))


def wrap_comment(line: str) -> str:
    for mark in ("    # ", "// "):
        if line.startswith(mark):
            return textwrap.fill(line, COLUMNS, subsequent_indent=mark) + "\n"
    return line + "\n"


def origin(function: str | None, kind: str) -> str:
    return f"\n    # Paddle has this in its {kind} {function}." if function else ""


def call(start: str, arguments: list[str], end: str = "") -> str:
    """`start(arguments)end` on one line, or with an argument to a line if that is too long."""
    line = f"{start}({', '.join(arguments)}){end}"
    if len(line) <= COLUMNS:
        return line
    return "".join([f"{start}(\n", *(f"    {argument},\n" for argument in arguments), f"){end}"])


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
