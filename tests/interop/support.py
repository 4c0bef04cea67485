"""Each library's arrays behind one face, sample calls of every op, and a few ops as users write."""

import contextlib
import dataclasses
import os

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.core.dtypes import EXTENSIONS, HELD_AS_BYTES, as_dtype, bits_of
from opframe.registry import lookup
from tests.support import map_arrays

# Two host devices let the tests see which of JAX's devices a result is on.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
BUILTIN_OPS = opframe.list_ops()


def torch_with_gpu():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    return torch


class Arrays:
    """`make` copies NumPy's values in, `read` copies them out, and `take` imports a `Tensor`."""

    def __init__(self, place):
        self.place = place

    def take(self, tensor):
        return self.module.from_dlpack(tensor)


class NumPy(Arrays):
    type = np.ndarray
    make = read = staticmethod(np.array)
    take = staticmethod(np.asarray)

    def address(self, array):
        return array.ctypes.data


class CuPy(Arrays):
    def __init__(self, place):
        self.place, self.module = place, pytest.importorskip("cupy")
        self.type = self.module.ndarray

    def make(self, values):
        self.require(values.dtype)
        return opframe.to_tensor(values, place=self.place).data

    def take(self, tensor):
        self.require(tensor.dtype)
        return super().take(tensor)

    def require(self, dtype):
        if dtype in HELD_AS_BYTES:
            pytest.skip("CuPy has no float8")

    def read(self, array):
        return array.view(bits_of(array.dtype)).get().view(array.dtype)

    def address(self, array):
        return array.data.ptr


class Torch(Arrays):
    def __init__(self, place):
        self.place = place
        self.module = pytest.importorskip("torch") if place == "cpu" else torch_with_gpu()
        self.type = self.module.Tensor

    def make(self, values):
        if values.dtype in EXTENSIONS:
            bits = self.make(values.view(f"i{values.itemsize}"))
            return bits.view(getattr(self.module, values.dtype.name))
        return self.module.from_numpy(np.array(values)).to(self.place)

    def read(self, array):
        if (dtype := as_dtype(array.dtype)) in EXTENSIONS:
            bits = getattr(self.module, f"int{8 * dtype.itemsize}")
            return self.read(array.view(bits)).view(dtype)
        return array.numpy(force=True)

    def address(self, array):
        return array.data_ptr()


class Paddle(Arrays):
    def __init__(self, place):
        self.place, self.module = place, pytest.importorskip("paddle")
        self.type = self.module.Tensor

    def make(self, values):
        if values.dtype.name.startswith("float8"):
            return self.make(values.astype(np.float32)).astype(values.dtype.name)
        # Paddle reads NumPy's uint16 as bfloat16.
        values = values.view(np.uint16) if values.dtype == BFLOAT16 else values
        return self.module.to_tensor(values, place=self.place)

    def read(self, array):
        return array.numpy().view(as_dtype(array.dtype))

    def address(self, array):
        return array.data_ptr()


class Jax(Arrays):
    read = staticmethod(np.array)

    def __init__(self, place):
        self.place, self.jax = place, pytest.importorskip("jax")
        self.module, self.type = self.jax.numpy, self.jax.Array
        try:
            self.device = self.jax.devices(place)[0]
        except RuntimeError:
            pytest.skip("this JAX has no CUDA")

    def make(self, values):
        with self.jax.enable_x64(True):
            return self.jax.device_put(values.copy(), self.device)

    def address(self, array):
        return array.unsafe_buffer_pointer()


def kinds(*names):
    """Parameters for the `arrays` fixture, from names such as "Torch-cuda"."""
    return [pytest.param(n, marks=[pytest.mark.cuda] * n.endswith("cuda")) for n in names]


def convert(function, call):
    return {name: map_arrays(function, np.ndarray, value) for name, value in call.items()}


def sample_calls(name, backend):
    """An op's valid samples, in float32 if it has a kernel for that, or else in int64."""
    dtypes = [dtype for place, dtype in opframe.list_kernels(name) if place == backend]
    dtype = next(dtype for dtype in ("float32", "int64", *dtypes) if dtype in dtypes)
    samples = lookup.find(name).function("samples")(np.dtype(dtype), np.random.default_rng(0))
    return [call for call in samples if isinstance(call, dict)]


def define(name, kernel, meta, dtypes=("float64",), **fields):
    """An op with one CPU kernel, which is given NumPy views and no context."""

    def on_views(ctx, *inputs, **attrs):
        views = [[x.data for x in i] if isinstance(i, opframe.TensorList) else i for i in inputs]
        return kernel(*(v.data if type(v) is opframe.Tensor else v for v in views), **attrs)

    opframe.define_op(name, meta=meta, **fields)
    opframe.register_kernel(name, "cpu", dtypes)(on_views)


def define_differentiable_ops():
    define(
        "exp",
        lambda x, k: np.exp(k * x),
        lambda x, k: x,
        inputs="x",
        attrs={"k": {"type": "float", "default": 1.0}},
        backward="exp_grad",
    )
    define(
        "exp_grad",
        lambda out_grad, out, k: k * out * out_grad,
        lambda out_grad, out, k: out,
        inputs=["out_grad", "out"],
        attrs={"k": {"type": "float"}},
        outputs="x_grad",
    )
    # Each of xs times scale, and if there is a shift, twice that. The scale gets no gradient.
    define(
        "scale",
        lambda xs, scale, shift: ([x * scale for x in xs], None if shift is None else 2 * shift),
        lambda xs, scale, shift: (list(xs), shift),
        inputs={"xs": {"list": True}, "scale": {}, "shift": {"optional": True}},
        outputs={"ys": {"list": True}, "twice": {"optional": True}},
        backward="scale_grad",
    )
    define(
        "scale_grad",
        lambda ys_grad, scale, shift, twice_grad: (
            [grad * scale for grad in ys_grad],
            None
            if shift is None
            else np.zeros(shift.shape)
            if twice_grad is None
            else 2 * twice_grad,
        ),
        lambda ys_grad, scale, shift, twice_grad: (list(ys_grad), shift),
        inputs={
            "ys_grad": {"list": True},
            "scale": {},
            "shift": {"optional": True, "no_need_buffer": True},
            "twice_grad": {"optional": True},
        },
        outputs={"xs_grad": {"list": True}, "shift_grad": {"optional": True}},
    )
    opframe.define_op("same", inputs="x", meta=lambda x: x, tags=["view"], backward="same_grad")
    opframe.register_kernel("same", "cpu", "float64", strided=True)(lambda ctx, x: x)
    opframe.define_op("same_grad", inputs="out_grad", outputs="x_grad", meta=lambda g: g)
    opframe.register_kernel("same_grad", "cpu", "float64")(lambda ctx, out_grad: out_grad)


@contextlib.contextmanager
def count_kernel_calls(name, backend):
    """A list that gains an item each time that one of an op's kernels runs."""
    op, calls = lookup.find(name), []
    kernels = op.kernels_of(backend)
    before = dict(kernels)

    def counted(kernel):
        call = lambda *args: calls.append(name) or kernel.call(*args)  # noqa: E731
        return dataclasses.replace(kernel, call=call, replay=False)

    kernels.update({dtype: counted(kernel) for dtype, kernel in before.items()})
    op.forget_plans()
    try:
        yield calls
    finally:
        kernels.update(before)
        op.forget_plans()
