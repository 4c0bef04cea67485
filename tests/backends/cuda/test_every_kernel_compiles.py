"""Every `.cu` compiles for the oldest supported GPU, with no GPU present."""

import sys
from pathlib import Path

import pytest

import opframe
from opframe.backends.cuda import compiler, device, kernel
from opframe.backends.cuda.compile_only import compile_covering, kernels_used_by, oldest_arch
from opframe.core.backend import BACKENDS
from opframe.registry import lookup
from opframe.testing import check_op

ROOT = Path(__file__).parents[3]
pytest.importorskip("cuda.bindings.nvrtc")
BUILTIN = [op for op in lookup.all_ops().values() if op.origin == str(ROOT / "registry.yaml")]


def declared_kernels():
    assert BACKENDS["cuda"]  # It has the framework's own kernels.
    for op in BUILTIN:
        for registered in op.kernels_of("cuda").values():
            kernels_used_by(registered.function)  # It imports the building blocks.
    modules = [
        module for name, module in sorted(sys.modules.items()) if name.startswith("opframe.")
    ]
    values = (value for module in modules for value in vars(module).values())
    return list(dict.fromkeys(value for value in values if type(value) is opframe.CudaKernel))


KERNELS = declared_kernels()


@pytest.mark.parametrize("declared", KERNELS, ids=lambda k: f"{k._path.parent.name}/{k._name}")
def test_kernel_compiles_with_each_template_value(declared):
    first = compile_covering(declared)[0]
    assert first.compile(compiler.Target(oldest_arch())).image.startswith(b"\x7fELF")


def test_no_cu_file_is_left_out():
    files = {file for folder in ("opframe", "kernels") for file in (ROOT / folder).rglob("*.cu")}
    assert files == {device.PROBE, *(declared._path for declared in KERNELS)}


@pytest.mark.parametrize("op", BUILTIN, ids=lambda op: op.name)
def test_every_dtype_has_a_kernel_on_both_backends(op):
    declared = set(op.entry.inputs[op.dispatch].dtypes or op.kernels_of("cpu"))
    assert set(op.kernels_of("cpu")) == set(op.kernels_of("cuda")) == declared


def test_template_arguments_cannot_carry_code():
    with pytest.raises(TypeError, match="dtype must be one of"):
        kernel.template_argument("float>(); evil<")


def test_a_gpu_that_nvrtc_does_not_know_gets_the_ptx_of_an_older_one():
    known = [70, 90, 100, 120]
    names = [compiler.architecture(arch, known) for arch in (90, 103, 121)]
    assert names == ["sm_90", "compute_100", "compute_120"]
    with pytest.raises(opframe.BackendError, match=r"this GPU is sm_70.* starts at sm_75"):
        compiler.architecture(70, [75, 90])


@pytest.mark.parametrize("op", BUILTIN, ids=lambda op: op.name)
def test_all_that_the_launch_code_asks_for_compiles(op):
    with pytest.warns(UserWarning, match=r"SKIPPED running \(kernel variants compiled"):
        check_op(op.name, backends=["cuda"], stand_in=True)
