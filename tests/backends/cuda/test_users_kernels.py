"""A user's `.cu` file: compiling it, launching it, and editing it."""

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import compiler, context, launcher
from tests.support import assert_same

pytest.importorskip("cuda.bindings.nvrtc")
SOURCE = """#include "headers/outer.cuh"
template <class T>
__global__ void shift(const T* x, T* out, int64_t n, int by, opframe::Verdict* verdict) {
  for (int64_t i = opframe::thread_index(); i < n; i += opframe::thread_count()) {
    const opframe::accumulator_t<T> value = x[i];
    if (value < 0) opframe::report(verdict, int64_t(value), n);
    out[i] = T(value + by * STEP);
  }
}
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "outer.cuh").write_text('#include "inner.cuh"\n')
    (tmp_path / "headers" / "inner.cuh").write_text("#define STEP 1\n")
    (tmp_path / "shift.cu").write_text(SOURCE)
    return tmp_path / "shift.cu"


@pytest.fixture
def shift(source, scratch_registry):
    kernel = opframe.CudaKernel(source, "shift")
    opframe.define_op("shift", inputs=["x"], attrs={"by": {"type": "int"}}, meta=lambda x, by: x)

    @opframe.register_kernel("shift", "cuda", ["bfloat16", "float16", "float32", "int64"])
    def launch(ctx, x, by):
        out, verdict = ctx.output(), ctx.verdict("x holds {0} among its {1} values")
        ctx.launch(kernel[x.dtype], ctx.blocks(x.size, 64), 64, x, out, x.size, by, verdict)
        return out

    return kernel


def on_host():
    tensor = opframe.to_tensor([1])
    assert tensor.ptr
    return tensor


def compiled(source):
    return compiler.compile_kernel(source, "shift<float>", compiler.Target(80))


def test_a_compile_error_shows_the_users_file_and_line(source):
    source.write_text(SOURCE.replace("by * STEP", "by * STRIDE"))
    with pytest.raises(opframe.CompileError, match=r"shift\.cu\(7\): error: .*STRIDE"):
        compiled(source)
    with pytest.raises(opframe.CompileError, match=r"cannot read .*absent\.cu"):
        compiled(source.with_name("absent.cu"))


def test_the_cache_serves_a_file_until_a_header_changes(source, monkeypatch):
    first = compiled(source)
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "run_nvrtc", None)
        assert compiled(source) == first
    (source.parent / "headers" / "inner.cuh").write_text("#define STEP 2\n")
    assert compiled(source).image != first.image


def test_a_file_saved_on_windows_compiles(source):
    source.write_bytes(SOURCE.replace("\n", "\r\n").encode("utf-8-sig"))
    (source.parent / "headers" / "outer.cuh").write_bytes(b'\xef\xbb\xbf#include "inner.cuh"\r\n')
    assert bytes(compiled(source).formats) == b"PPqiP"
    assert source.parent / "headers" / "inner.cuh" in compiler.read_sources(source)


def test_cudas_own_headers_can_be_included(source):
    source.write_text("#include <cuda_fp16.h>\n" + SOURCE)
    assert compiled(source).image


def test_a_kernels_name_is_never_code(source):
    with pytest.raises(ValueError, match="name must be a C\\+\\+ function's name"):
        opframe.CudaKernel(source, "shift; int x")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "int64"])
def test_one_template_serves_every_dtype(cuda, shift, dtype):
    x = np.arange(100).astype(dtype)
    assert_same(cuda.run("shift", x, 2), np.arange(2, 102).astype(dtype))
    assert_same(cuda.run("shift", x[:0], 2), x[:0])


def test_an_edit_takes_effect_at_the_next_call(cuda, shift, source):
    assert cuda.run("shift", np.array([1]), 2) == [3]
    (source.parent / "headers" / "inner.cuh").write_text("#define STEP 10\n")
    assert cuda.run("shift", np.array([1]), 2) == [21]
    source.write_text("not C++")
    with pytest.raises(opframe.CompileError):
        cuda.run("shift", np.array([1]), 2)
    source.write_text(SOURCE.replace("value + by", "value - by"))
    assert cuda.run("shift", np.array([1]), 2) == [-19]


def test_errors_leave_the_gpu_working(cuda, shift):
    with pytest.raises(ValueError, match=r"^shift: x holds -4 among its 2 values$"):
        cuda.run("shift", np.array([1, -4]), 2)
    with pytest.raises(ValueError, match=f"shift: argument 4 of shift<int64_t> cannot be {2**31}"):
        cuda.run("shift", np.array([1]), 2**31)
    assert cuda.run("shift", np.array([1]), 2) == [3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arguments": lambda x: (x, x)}, "takes 5 arguments, got 2"),
        ({"arguments": lambda x: (x.data, x, 1, 1, None)}, "argument 1 .* must be a GPU Tensor"),
        ({"arguments": lambda x: (on_host(), x, 1, 1, None)}, "argument 1 .* must be a GPU Tensor"),
        ({"threads": 2000}, "shift<int64_t> failed with CUDA error"),
        ({"shared": 50_000}, "needs 50000 bytes of shared memory, and a block may have 49152"),
    ],
)
def test_a_bad_launch_is_explained(cuda, shift, low_shared_memory, change, message):
    call = {"threads": 32, "shared": 0, "arguments": lambda x: (x, x, 1, 0, None)} | change

    @opframe.register_kernel("shift", "cuda", ["int64"], override=True)
    def launch(ctx, x, by):
        ctx.launch(shift[x.dtype], 1, call["threads"], *call["arguments"](x), shared=call["shared"])

    with pytest.raises(opframe.OpError, match=f"^shift: .*{message}"):
        cuda.run("shift", np.array([1]), 2)
    assert cuda.run("bincount", np.array([1])).tolist() == [0, 1]


def test_a_bad_grid_leaves_an_equal_good_one_usable():
    context.xyz((1237.0, 1))
    packed = launcher.DIMENSIONS.pack(*context.xyz((1237, 1)), *context.xyz(32))
    assert launcher.DIMENSIONS.unpack(packed) == (1237, 1, 1, 32, 1, 1)


def test_bytes_for_a_struct_are_filled_up_but_never_cut(cuda, shift, source):
    source.write_text(
        "struct Pair { int64_t a, b; };\n"
        "__global__ void shift(int64_t* out, Pair pair) { out[0] = pair.a, out[1] = pair.b; }"
    )

    @opframe.register_kernel("shift", "cuda", ["int64"], override=True)
    def launch(ctx, x, by):
        out = ctx.output()
        ctx.launch(shift, 1, 1, out, np.arange(1, by + 1).tobytes())
        return out

    assert [cuda.run("shift", np.array([9, 9]), n).tolist() for n in (2, 1)] == [[1, 2], [1, 0]]
    with pytest.raises(ValueError, match="argument 2 of shift is a struct of 16 bytes, got 24"):
        cuda.run("shift", np.array([9, 9]), 3)
