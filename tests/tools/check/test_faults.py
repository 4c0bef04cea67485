"""`check_op` passes a right kernel, and catches each kind of wrong one, on both backends."""

import itertools

import numpy as np
import pytest

import opframe
from opframe.testing import check_op

pytestmark = pytest.mark.usefixtures("scratch_registry")

TWICE = opframe.CudaKernel("faulty.cu", "twice", ["float32"])


def twice(ctx, x, out, start=0, past=0, bias=0.0, skip=0):
    """Doubles `x`, from its element `skip`, into out[start : size + past], with no bounds check."""
    stop = out.size + past
    if ctx.place.backend == "cuda":
        ctx.launch(TWICE[x.dtype], 1, 64, x.ptr + 4 * skip, out, out.size, start, stop, bias)
    elif stop > start:
        values = np.pad(2 * at(x.ptr + 4 * skip, out.size) + bias, 4)
        at(out.ptr + 4 * start, stop - start)[:] = values[4 + start : 4 + stop]
    return out


def at(address, size):
    return np.ctypeslib.as_array((np.ctypeslib.as_ctypes_type("f4") * size).from_address(address))


def samples(dtype, rng):
    yield {"x": rng.normal(size=(3, 5)).astype(dtype)}


def define(backend, kernel, name="twice", strided=False, **fields):
    defaults = {"meta": lambda x: x, "reference": lambda x: 2 * x, "samples": samples}
    opframe.define_op(name, **{"inputs": ["x"], **defaults, **fields})
    opframe.register_kernel(name, backend.name, ["float32"], strided=strided)(kernel)


def right(ctx, x):
    return twice(ctx, x, ctx.output())


def wrong_value(ctx, x):
    return twice(ctx, x, ctx.output(), bias=1e-3)


def misses_last(ctx, x):
    return twice(ctx, x, ctx.output(), past=-1)


def writes_past(ctx, x):
    return twice(ctx, x, ctx.output(), past=1)


def writes_before(ctx, x):
    return twice(ctx, x, ctx.output(), start=-1)


def reads_past(ctx, x):
    out = right(ctx, x)
    shifted = twice(ctx, x, ctx.empty(x.shape, x.dtype), skip=1 if x.size else 0)
    out.data.reshape(-1)[-1:] += 1e-30 * shifted.data.reshape(-1)[-1:]
    return out


def overruns_scratch(ctx, x):
    twice(ctx, x, ctx.empty(2, x.dtype), past=1)
    return right(ctx, x)


def trusts_scratch(ctx, x):
    out = right(ctx, x)
    out.data[...] += ctx.empty(x.shape, x.dtype).data
    return out


def changes_input(ctx, x):
    out = right(ctx, x)
    twice(ctx, x, x)
    return out


def wrong_shape(ctx, x):
    return twice(ctx, x, ctx.empty(x.size, x.dtype))


def wrong_dtype(ctx, x):
    return right(ctx, x).data.astype("float64")


def fails_when_empty(ctx, x):
    return twice(ctx, x, ctx.output(), bias=0 / x.size)


def assumes_alignment(ctx, x):
    return twice(ctx, x, ctx.output(), skip=-(x.ptr % 16 // 4))


def overruns_unaligned_out(ctx, x):
    out = ctx.output()
    return twice(ctx, x, out, past=bool(out.ptr % 16))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_right_kernel_passes(backend):
    define(backend, right, tags=["inplace"])
    check_op("twice", tolerance=0)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (wrong_value, r"out\[0, 0\] is .* but the reference gives .*15 of 15 elements differ"),
        (misses_last, r"out\[2, 4\] was never written"),
        (writes_past, "wrote outside its memory, at byte 6[0-3] of a buffer of 60 bytes"),
        (writes_before, "wrote outside its memory, at byte -[1-4] of"),
        (reads_past, r"out\[2, 4\] is .* but the reference"),
        (overruns_scratch, "wrote outside its memory, .* of a buffer of 8 bytes"),
        (trusts_scratch, "15 of 15 elements differ"),
        (changes_input, "changed its input x"),
        (wrong_shape, r"shape \(15,\) .* but the meta function gave float32 of shape \(3, 5\)"),
        (wrong_dtype, "is float64 .* but the meta function gave float32"),
        (fails_when_empty, r"ZeroDivisionError.*test_faults.py:\d+\)\n.*sample 0 emptied"),
        (assumes_alignment, "case: sample 0, one element off alignment"),
        (overruns_unaligned_out, "wrote outside out= for out"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_wrong_kernel_fails(backend, kernel, message):
    define(backend, kernel)
    with pytest.raises(AssertionError, match=message):
        check_op("twice")


def test_a_meta_function_that_disagrees_with_the_reference_fails(backend):
    define(backend, right, meta=lambda x: opframe.TensorMeta([x.size], x.dtype))
    with pytest.raises(AssertionError, match=r"\(15,\), but the reference gives .* \(3, 5\)"):
        check_op("twice")


@pytest.mark.parametrize(
    ("layout", "mishandled"),
    [
        ("reversed", lambda strides: min(strides) < 0),
        ("stepped", lambda strides: strides[-1] == 2),
        ("in Fortran order", lambda strides: strides == (1, 3)),
        ("broadcast", lambda strides: strides[0] == 0),
    ],
)
def test_a_strided_kernel_that_mishandles_one_layout_fails(backend, layout, mishandled):
    def kernel(ctx, x):
        return right(ctx, x) if mishandled(x.strides) else 2 * x.data

    define(backend, kernel, strided=True)
    with pytest.raises(AssertionError, match=f"case: sample 0, {layout}:"):
        check_op("twice")


def test_an_output_that_equals_one_poison_must_still_be_written(backend):
    def reference(x):
        return np.full(x.shape, 0x7B7B7B7B, np.int32).view(np.float32)

    define(backend, lambda ctx, x: ctx.output(), reference=reference)
    with pytest.raises(AssertionError, match="never written"):
        check_op("twice")


@pytest.mark.parametrize("tag", ["view", "nondeterministic", "inplace"])
def test_tags_are_held_to(backend, tag):
    counter = itertools.count()

    def varies(ctx, x):
        return twice(ctx, x, ctx.output(), bias=1e-6 * (next(counter) % 2))

    def clears_first(ctx, x):
        return twice(ctx, x, ctx.output(zero=True))

    kernel, factor, message = {
        "view": (lambda ctx, x: x, 1, "shares an input's memory"),
        "nondeterministic": (varies, 2, "but the first run gives"),
        "inplace": (clears_first, 2, "with out=x"),
    }[tag]
    good, bad = ([], [tag]) if tag == "inplace" else ([tag], [])
    define(backend, kernel, "good", tags=good, reference=lambda x: factor * x)
    define(backend, kernel, "bad", tags=bad, reference=lambda x: factor * x)
    check_op("good")
    with pytest.raises(AssertionError, match=message):
        check_op("bad")


def off_in_one_element(ctx, out_grad):
    x_grad = right(ctx, out_grad)
    x_grad.data.reshape(-1)[:1] *= 1.5
    return x_grad


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("kernel", "is_right"),
    [
        (lambda ctx, out_grad: right(ctx, out_grad), True),
        (lambda ctx, out_grad: 2.02 * out_grad.data, False),
        (lambda ctx, out_grad: 2 * out_grad.data[::-1], False),
        (lambda ctx, out_grad: ctx.output(zero=True), False),
        (lambda ctx, out_grad: ctx.output(), False),
        (off_in_one_element, False),
    ],
    ids=["right", "scaled", "misplaced", "zero", "unwritten", "one element"],
)
def test_the_gradient_is_held_to_finite_differences(backend, kernel, is_right):
    define(backend, kernel, "twice_grad", inputs=["out_grad"], outputs=["x_grad"])
    define(backend, right, backward="twice_grad")
    if is_right:
        check_op("twice")
    else:
        with pytest.raises(AssertionError, match=r"by twice_grad, .* but finite differences give"):
            check_op("twice")
