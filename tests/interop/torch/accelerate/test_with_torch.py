"""Taken calls among torch's other features."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import opframe

torch = pytest.importorskip("torch", minversion="2.10")

from opframe.torch import accelerate  # noqa: E402


def fixed_shapes(x):
    """A call of each operator whose results' shapes follow from its arguments'."""
    values, indices = x.topk(3)
    ids = indices[:, 0]
    rows = torch.zeros(8, 8, dtype=x.dtype, device=x.device)
    index = ids[:, None].expand_as(x)
    return (
        *(values, indices, *x.kthvalue(2), *x.median(0), x.nanmedian(), x.mode().values.shape[0]),
        *(x.quantile(0.3, 1), x.repeat_interleave(2, 1), rows.index_add(0, ids, x, alpha=2)),
        rows.clone().scatter_add_(0, index, x),
        rows.scatter_reduce(0, index, x, "amax", include_self=False),
    )


def every_operator(x):
    ids = (x.detach() * 2).long().abs().flatten()
    return (
        *fixed_shapes(x),
        *(x.masked_select(x > 0), (x > 0).nonzero(), x.flatten().repeat_interleave(ids)),
        *(ids.bincount(), x.detach().histc(4, -2, 2), ids.unique_consecutive()),
        *ids.unique(return_inverse=True, return_counts=True),
    )


def loss(x):
    results = (value for value in every_operator(x) if torch.is_tensor(value))
    return sum(value.square().sum() for value in results if value.is_floating_point())


@pytest.fixture
def x(device):
    return torch.randn(6, 8, generator=torch.Generator().manual_seed(0)).to(device)


def assert_taken_and_unchanged(function, *args):
    expected = function(*args)
    with accelerate(always=True) as report:
        torch.testing.assert_close(function(*args), expected)
    assert report.taken
    return report


def test_every_call_is_taken_forward_and_backward(x):
    x.requires_grad_()
    report = assert_taken_and_unchanged(lambda: torch.autograd.grad(loss(x), x))
    assert (len(report.taken), report.left) == (18, {}), report


def test_inference_mode(x):
    for tensor in (x, torch.inference_mode()(x.clone)()):
        assert not assert_taken_and_unchanged(torch.inference_mode()(every_operator), tensor).left


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_autocast(x, dtype):
    with torch.autocast(x.device.type, torch.bfloat16):
        assert not assert_taken_and_unchanged(every_operator, x.to(dtype)).left
        assert_taken_and_unchanged(lambda: (x @ x.T).topk(2).values)
        rows, ids = x.bfloat16(), torch.arange(6, device=x.device)
        assert_taken_and_unchanged(rows.index_add, 0, ids, rows)


def test_deterministic_algorithms(x, deterministic):
    ids = torch.tensor([0, 0, 1, 0, 1, 5], device=x.device)
    assert_taken_and_unchanged(x.index_add, 0, ids, x)
    assert_taken_and_unchanged(x.scatter_reduce, 0, ids[:, None].expand_as(x), x, "amax")


def test_a_change_in_place_is_seen_by_autograd(x):
    saved = x.clone().requires_grad_().exp()
    with accelerate(always=True) as report:
        assert saved.index_add_(0, torch.arange(6, device=x.device), x) is saved
    assert report.taken
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_results_can_be_changed_in_place_under_autograd(x):
    def changed():
        results = [value for value in every_operator(x) if torch.is_tensor(value)]
        return [value.mul_(2) for value in results]

    x.requires_grad_()
    assert_taken_and_unchanged(changed)


@pytest.mark.filterwarnings("ignore:.*(performance drop|torch.jit.script)")
def test_torch_func(x):
    def smooth(x):
        return x.topk(2).values.sum() * x.quantile(0.3) + x.repeat_interleave(2).sum()

    assert_taken_and_unchanged(torch.func.grad(smooth), x)
    assert_taken_and_unchanged(torch.func.vmap(smooth), x)
    assert_taken_and_unchanged(torch.func.hessian(smooth), x)


def test_threads(x):
    with ThreadPoolExecutor(4) as pool:
        report = assert_taken_and_unchanged(lambda: list(pool.map(every_operator, [x] * 8)))
    assert report.taken["aten::topk"] == 8


def test_an_error_is_raised_at_once_even_if_opframes_checks_are_deferred():
    raises = pytest.raises(RuntimeError, match="non-negative")
    with opframe.deferred_checks(), accelerate(always=True), raises:
        torch.bincount(torch.tensor([1, -1]))


TRACES_QUANTILE = torch.__version__ >= "2.13"  # 2.11 cannot, on the CPU, with or without us.


def traceable_quantile(x):
    return x.quantile(0.3) if TRACES_QUANTILE or x.is_cuda else x.mean()


@pytest.mark.parametrize("fullgraph", [True, False])
def test_a_compiled_graph_runs_our_kernels(x, fullgraph):
    def function(x):
        best = x.topk(3).values
        results = best, traceable_quantile(best[0]), x.repeat_interleave(2)
        if not fullgraph:
            torch._dynamo.graph_break()
        return sum(result.sum() for result in results) + x.median()

    def with_gradient(function):
        return (out := function(x)), torch.autograd.grad(out, x)

    x.requires_grad_()
    expected = with_gradient(function)
    torch.compiler.reset()
    with accelerate(always=True) as report:
        backend = "inductor" if x.is_cuda else "aot_eager"
        compiled = torch.compile(function, fullgraph=fullgraph, backend=backend, dynamic=True)
        torch.testing.assert_close(with_gradient(compiled), expected)
    assert {"aten::topk", "aten::median"} <= set(report.taken)


def test_an_exported_program_has_only_torchs_operators():
    class Model(torch.nn.Module):
        def forward(self, x):
            return traceable_quantile(x.topk(2).values.repeat_interleave(2))

    x = torch.randn(4, 5)
    expected = torch.export.export(Model(), (x,)).graph_module.code
    with accelerate(always=True):
        assert torch.export.export(Model(), (x,)).graph_module.code == expected


class TakenInWorker(torch.utils.data.Dataset):
    def __init__(self, report):
        self.report = report

    def __len__(self):
        return 4

    def __getitem__(self, index):
        before = self.report.taken.total()
        counts = torch.bincount(torch.arange(1 << 18) % 3 + index)
        return counts[-1], self.report.taken.total() - before


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_a_data_loaders_workers_go_on_taking_calls():
    with accelerate(always=True) as report:
        dataset = TakenInWorker(report)
        dataset[0]  # So that the thread pools are running at the fork.
        options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
        batches = list(torch.utils.data.DataLoader(dataset, 2, **options))
    assert [[part.tolist() for part in batch] for batch in batches] == [[[87381] * 2, [1, 1]]] * 2


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"])
def test_cuda_graphs(x):
    def function():
        counts = torch.full((6,), 2, device="cuda")
        return *fixed_shapes(x), x.histc(4, -2, 2), x.repeat_interleave(counts, 0, output_size=12)

    graph = torch.cuda.CUDAGraph()
    with accelerate(always=True) as report:
        function()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            results = function()
    assert (report.taken["aten::topk"], report.left) == (2, {}), report
    x.neg_()
    graph.replay()
    torch.testing.assert_close(results, function())


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"])
def test_calls_run_on_the_current_stream_and_do_not_wait_for_it(x):
    expected = fixed_shapes(-x)
    with accelerate(always=True), torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda.synchronize()
        fixed_shapes(x)
        torch.cuda._sleep(1 << 30)
        results = fixed_shapes(x.neg_())
        assert not stream.query()
    stream.synchronize()
    torch.testing.assert_close(results, expected)
