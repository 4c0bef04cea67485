"""torch's own samples, error inputs and gradient checks, with every call that can be taken."""

import functools
import warnings
from fractions import Fraction

import pytest

torch = pytest.importorskip("torch", minversion="2.10")
pytest.importorskip("expecttest")

from opframe.torch import accelerate  # noqa: E402

DIFFERENTIABLE = [
    *("mode", "topk", "kthvalue", "median", "nanmedian", "quantile", "masked_select"),
    *("repeat_interleave", "index_add", "scatter_add"),
    *(f"scatter_reduce.{name}" for name in ("sum", "mean", "amax", "amin")),
]
COVERED = [*DIFFERENTIABLE, "bincount", "histc", "unique", "unique_consecutive", "nonzero"]
SELECTING = {"mode", "topk", "kthvalue", "median", "nanmedian"}
SUMMING = {"bincount", "quantile", "index_add", "scatter_add", "scatter_reduce"}
IN_EVERY_FORM = (torch.float32, torch.int64)
LEAST_TAKEN = 0.95


@functools.cache
def op_infos():
    """Importing them takes seconds, so it is not done when the tests are collected."""
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    return {info.full_name: info for info in op_db}


def as_tuple(results):
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def forms(info, sample):
    """The sample as a call of the function, the method, the in-place method and with out=."""
    x, args, kwargs = sample.input, sample.args, sample.kwargs
    yield lambda: info.op(x, *args, **kwargs)
    if x.dtype not in IN_EVERY_FORM:
        return
    if info.method_variant:
        yield lambda: info.method_variant(x, *args, **kwargs)
    if info.inplace_variant:
        yield lambda: info.inplace_variant(x.clone(), *args, **kwargs)
    if info.supports_out and not kwargs.get("as_tuple"):
        results = as_tuple(info.op(x, *args, **kwargs))

        def into(make):
            outs = tuple(map(make, results))
            info.op(x, *args, **kwargs, out=outs if len(outs) > 1 else outs[0])
            return outs

        yield lambda: into(lambda result: result.new_empty(0))
        yield lambda: into(torch.ones_like)


def layout(tensor):
    """A stride means nothing along a dimension of one element, or in an empty tensor."""
    strides = [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]
    return tensor.dtype, tensor.device, tensor.shape, strides if tensor.numel() else None


def widened(sample):
    wider = {torch.float16: torch.float64, torch.bfloat16: torch.float64}
    wider[torch.complex32] = torch.complex128
    return sample.transform(
        lambda t: t.to(wider.get(t.dtype, t.dtype)) if torch.is_tensor(t) else t
    )


def assert_alike(info, sample, actual, expected):
    assert list(map(layout, actual)) == list(map(layout, expected))
    if actual[0].dtype != torch.chalf and all(map(torch.equal, actual, expected)):
        return
    if info.name in SELECTING and len(actual) == 2:
        assert_same_selection(info, sample, actual, expected)
    elif info.name in SUMMING and expected[0].dtype in (torch.half, torch.bfloat16, torch.chalf):
        # torch may round at each step, and we only round at the end.
        wide = widened(sample)
        exact = info.op(wide.input, *wide.args, **wide.kwargs)
        epsilon = torch.finfo(expected[0].dtype).eps
        torch.testing.assert_close(
            actual[0].to(exact.dtype), exact, rtol=epsilon, atol=16 * epsilon
        )
    elif info.name in SUMMING:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    elif info.name == "histc":
        assert actual[0].tolist() == exact_histc(sample.input, **sample.kwargs)
    else:
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def exact_histc(x, bins=100, min=0, max=0):
    """torch rounds as it finds a bin, and so puts some values beside the right one."""
    low, high = (min, max) if min != max else (x.min().item(), x.max().item())
    margin = low == high
    low, high, counts = Fraction(low) - margin, Fraction(high) + margin, [0] * bins
    for value in map(Fraction, x.flatten().tolist()):
        if low <= value <= high:
            counts[int((value - low) * bins / (high - low)) - (value == high)] += 1
    return counts


def assert_same_selection(info, sample, actual, expected):
    """Of equal values, either may be named. So the indices need only lead to the values."""
    (values, indices), x = actual, torch.atleast_1d(sample.input)
    position = 1 if info.name in ("topk", "kthvalue") else 0
    dim = sample.kwargs.get("dim", (*sample.args, -1, -1)[position])
    shape = list(x.shape)
    shape[dim] = torch.atleast_1d(values).shape[dim] if info.name == "topk" else 1
    values, indices, theirs = (t.reshape(shape) for t in (values, indices, expected[0]))
    torch.testing.assert_close(x.gather(dim, indices), values, rtol=0, atol=0, equal_nan=True)
    assert indices.sort(dim).values.diff(dim=dim).all()
    if info.name == "mode" and x.is_cuda:  # There torch has no rule for equally frequent values.
        values, theirs = ((x == chosen).sum(dim) for chosen in (values, theirs))
    torch.testing.assert_close(values, theirs, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", COVERED)
def test_samples_get_torchs_answers_and_nearly_all_are_taken(name, device):
    info, calls = op_infos()[name], []
    for dtype in sorted(info.supported_dtypes(device), key=str):
        samples = list(info.sample_inputs(device, dtype))
        if dtype == torch.float32:
            samples += [sample.noncontiguous() for sample in samples]
        calls += [(sample, call) for sample in samples for call in forms(info, sample)]

    results, taken, so_far = [], 0, 0
    with accelerate(always=True) as report:
        for _, call in calls:
            results.append(as_tuple(call()))
            so_far, before = report.taken.total(), so_far
            taken += so_far > before
    for (sample, call), actual in zip(calls, results, strict=True):
        try:
            assert_alike(info, sample, actual, as_tuple(call()))
        except AssertionError as error:
            error.add_note(str(sample))
            raise
    print(f"{name} on {device}: {taken} of {len(calls)} calls taken\n{report}")
    assert taken >= LEAST_TAKEN * len(calls)


def test_error_inputs_get_torchs_errors(device):
    infos = [op_infos()[name] for name in COVERED if op_infos()[name].error_inputs_func]
    cases = [(info, case) for info in infos for case in info.error_inputs(device)]
    with accelerate(always=True) as report:
        for info, case in cases:
            sample = case.sample_input
            with pytest.raises(case.error_type, match=case.error_regex or None):
                info.op(sample.input, *sample.args, **sample.kwargs)
    assert report.left and not report.taken


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_pass_torchs_checks(name, device):
    info = op_infos()[name]
    options = {"fast_mode": True, "nondet_tol": 1e-12}
    with accelerate(always=True) as report:
        for sample in info.sample_inputs(device, torch.float64, requires_grad=True):
            given = [sample.input, *sample.args]
            if name == "quantile" and torch.is_tensor(given[1]):  # Or else the call is left.
                given[1] = given[1].detach()
            inputs = [value for value in given if torch.is_tensor(value) and value.requires_grad]

            def function(*tensors, given=given, inputs=inputs, sample=sample):
                new = dict(zip(map(id, inputs), tensors, strict=True))
                return info.op(*(new.get(id(value), value) for value in given), **sample.kwargs)

            forward = info.supports_forward_ad
            assert torch.autograd.gradcheck(function, inputs, check_forward_ad=forward, **options)
            assert torch.autograd.gradgradcheck(function, inputs, **options)
    print(report)
    assert any(name.partition(".")[0] in operator for operator in report.taken)
