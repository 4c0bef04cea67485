import warnings

import pytest

import opframe

torch = pytest.importorskip("torch")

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
        (lambda: torch.ones(2).to(torch.float8_e5m2), "has dtype torch.float8_e5m2"),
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
