import warnings

import numpy as np
import pytest

import opframe
from tests.interop.support import Torch, define

torch = pytest.importorskip("torch")
internals = pytest.importorskip("opframe.interop.torch.internals")

COMPLEX = torch.ones(2, dtype=torch.complex64)


def freed():
    x = torch.ones(2)
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2).to_sparse(), "has layout torch.sparse_coo"),
        (lambda: torch.ones(2, 2).to_sparse_csr(), "has layout torch.sparse_csr"),
        (lambda: torch.nested.nested_tensor([torch.ones(2)]), "is a nested tensor"),
        (lambda: torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged), "is a nested"),
        (lambda: torch.ones(2, device="meta"), "is on meta"),
        (lambda: torch.ones(2)._neg_view(), "is a lazy view"),
        (lambda: COMPLEX.conj().imag, "is a lazy view"),
        (lambda: torch.ones(2).to(torch.float8_e5m2fnuz), "has dtype torch.float8_e5m2fnuz"),
        (lambda: torch.ones(2).to_mkldnn(), "has layout torch._mkldnn"),
        (freed, "is a Tensor with no plain memory"),
    ],
)
def test_a_tensor_that_would_be_misread_is_refused_anywhere_in_a_list(make, message):
    with warnings.catch_warnings(action="ignore"):
        odd = make()
    for inputs in ([odd, torch.ones(2)], [torch.ones(2), odd]):
        with pytest.raises(TypeError, match=rf"add_n: inputs\[\d\] {message}"):
            opframe.run("add_n", inputs)


def test_a_lazily_conjugated_tensor_is_refused():
    with pytest.raises(TypeError, match="is a lazy view"):
        opframe.run("add_n", [COMPLEX, COMPLEX.conj()])


def test_a_list_that_looks_like_the_last_one_is_still_checked():
    x = torch.arange(4.0).view(2, 2)
    assert opframe.run("add_n", [x, x]).tolist() == [[0, 2], [4, 6]]
    assert opframe.run("add_n", [x, x.T]).tolist() == [[0, 3], [3, 6]]
    assert opframe.run("add_n", [x, x.clone().requires_grad_()]).requires_grad
    unaligned = torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1).view(2, 2)
    assert opframe.run("add_n", [x, unaligned]).equal(x)
    with torch.inference_mode():
        assert opframe.run("add_n", [x, x + 0]).equal(2 * x)
    for other in (x.view(4), x[:1], x[..., None], x.int()):
        with pytest.raises(opframe.OpError, match=r"inputs\[1\] must"):
            opframe.run("add_n", [x, other])


def test_a_tensor_keeps_its_memory_when_the_array_is_given_other_memory():
    x = torch.ones(1000)
    tensor = opframe.to_tensor(x)
    x.data = torch.zeros(1)
    assert tensor.ptr not in [other.data_ptr() for other in [torch.zeros(1000) for _ in range(8)]]
    assert tensor.tolist() == [1] * 1000


def test_a_parameter_is_updated_in_place_under_no_grad():
    weight = torch.nn.Parameter(torch.ones(2))
    with torch.no_grad():
        opframe.run("add_n", [weight, torch.ones(2)], out=weight)
    assert weight.tolist() == [2, 2]


@pytest.mark.filterwarnings("ignore")
def test_a_jit_trace_does_not_freeze_a_result():
    with pytest.raises(TypeError, match=r"traced by torch\.jit"):
        torch.jit.trace(lambda x: opframe.run("mode", x)[0], torch.ones(3))


def test_a_tensor_follows_its_storage_when_that_is_resized(backend):
    x = Torch(backend.name).make(np.int64([1, 1, 3])).clone()
    tensor = opframe.to_tensor(x)
    x.resize_(2**22)
    x[0] = 2
    assert tensor.tolist() == [2, 1, 3]
    assert opframe.run("bincount", tensor).tolist() == [0, 1, 1, 1]
    x.untyped_storage().resize_(0)
    for use in (tensor.tolist, lambda: opframe.run("bincount", tensor)):
        with pytest.raises(ValueError, match="has had its storage freed"):
            use()
    x.untyped_storage().resize_(8 * 2**22)  # As FSDP does, to gather a parameter again.
    x[:3] = 1
    assert opframe.run("bincount", tensor).tolist() == [0, 3]


@pytest.mark.usefixtures("scratch_registry")
def test_torchs_wish_for_determinism_reaches_the_kernel():
    attrs = {"deterministic": {"type": "bool", "default": False}}
    kernel, meta = lambda x, deterministic: x * deterministic, lambda x, deterministic: x
    define("told", kernel, meta, inputs="x", attrs=attrs)
    x = torch.ones(1, dtype=torch.float64)
    assert opframe.run("told", x).item() == 0
    torch.use_deterministic_algorithms(True)
    try:
        assert (opframe.run("told", x).item(), opframe.run("told", x.numpy()).item()) == (1, 0)
    finally:
        torch.use_deterministic_algorithms(False)


def test_an_output_is_allocated_on_its_inputs_gpu_and_not_the_current_one(monkeypatch):
    """The allocators are stand-ins that give the GPU they would use."""
    private, current = internals.Private(), 0
    private._cuda_allocator = lambda *spec: current
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setattr(torch, "empty", lambda sizes, dtype, device: device.index)
    allocators = [private.allocator(torch.device("cuda", index)) for index in (0, 1)]
    for current in (0, 1):  # noqa: B007
        assert [allocate((2,), (1,), torch.int8) for allocate in allocators] == [0, 1]


def test_a_private_name_that_has_gone_brings_the_public_route(monkeypatch):
    monkeypatch.delenv("OPFRAME_PRIVATE_APIS", raising=False)
    assert type(internals.choose()) is internals.Private
    monkeypatch.delattr(torch._C._dynamo.guards, "TensorGuards")
    assert type(internals.choose()) is internals.Public


def test_too_old_a_torch_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.6.0+cu124")
    with pytest.raises(opframe.BackendError, match=r"needs torch 2.7 or later.* torch 2.6.0"):
        internals.choose()
