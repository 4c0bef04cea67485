"""Turning it on and off, the rules, the report, and users' stand-ins."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import opframe

torch = pytest.importorskip("torch", minversion="2.10")

from opframe.interop.torch.accelerate import takeover  # noqa: E402
from opframe.torch import accelerate  # noqa: E402

TINY = torch.tensor([3.0, 1.0, 3.0])


def test_it_is_off_until_asked_for_and_after_it_stops():
    before = torch._C._dispatch_dump("aten::kthvalue")
    report = accelerate(always=True)
    assert torch.kthvalue(TINY, 3).indices == 0
    report.stop()
    report.stop()
    torch.kthvalue(TINY, 3)
    assert (report.taken, report.left) == ({"aten::kthvalue": 1}, {})
    assert torch._C._dispatch_dump("aten::kthvalue") == before


def test_large_calls_are_taken_and_the_report_says_why_others_are_left(device):
    large = torch.randn(1 << 20, device=device)
    with accelerate() as report:
        torch.kthvalue(large, 5)
        torch.histc(TINY.to(device))
        torch.kthvalue(large.to("meta"), 5)
        with pytest.raises(RuntimeError, match="out of range"):
            torch.kthvalue(large, 0)
    assert report.taken == {"aten::kthvalue": 1}
    assert report.left == {"aten::kthvalue": 2, "aten::histc": 1}
    text = str(report)
    assert text.startswith("opframe took 1 of 4 calls\n  aten::histc: 0 taken, 1 left\n")
    for reason in ("torch is as quick", "not on dense CPU or CUDA tensors", "kthvalue: k must"):
        assert reason in text


def test_the_newest_block_decides_and_every_open_report_counts():
    with accelerate() as outer:
        with accelerate(always=True) as inner:
            TINY.mode()
        TINY.mode()
    assert (inner.taken.total(), inner.left.total()) == (1, 0)
    assert (outer.taken.total(), outer.left.total()) == (1, 1)


def test_always_is_a_bool():
    with pytest.raises(TypeError, match="always must be True or False, got 'no'"):
        accelerate("no")


def call_until(done):
    deadline = time.monotonic() + 30
    while not done():
        assert time.monotonic() < deadline
        TINY.histc()


@pytest.fixture
def any_pace(monkeypatch):
    """Calls count as frequent however busy the machine is."""
    monkeypatch.setattr(takeover, "PERIOD", 60)
    monkeypatch.setattr(takeover, "FIRST_PAUSE", 0.05)


def test_an_operator_whose_calls_are_all_left_is_given_back_for_a_while(any_pace):
    with accelerate() as report:
        call_until(lambda: report.given_back)
        seen = report.left.total()
        assert seen == takeover.ALLOWANCE // takeover.LEFT_COST + 1
        call_until(lambda: report.left.total() > seen)
    assert "given back to torch once" in str(report)


def test_the_clock_decides_nothing_in_a_deterministic_program(any_pace, deterministic):
    with accelerate() as report:
        call_until(lambda: report.given_back)
        assert report.left.total() == takeover.FINAL_ALLOWANCE // takeover.LEFT_COST + 1
        assert not any(
            isinstance(thread, threading.Timer) and not thread.finished.is_set()
            for thread in threading.enumerate()
        )
        assert "BackendSelect" not in torch._C._dispatch_dump("aten::histc")


def test_an_operator_that_two_threads_call_is_not_given_back(any_pace):
    calls = 2 * takeover.ALLOWANCE // takeover.LEFT_COST
    with accelerate() as report, ThreadPoolExecutor(1) as pool:
        pool.submit(TINY.histc, 2).result()
        for _ in range(calls):
            TINY.histc(2)
    assert (report.left["aten::histc"], report.given_back) == (calls + 1, {})


def test_it_can_be_switched_while_threads_call(monkeypatch):
    monkeypatch.setattr(takeover, "GRACE", 0.25)  # Other tests may keep a thread off its core.
    done, failures = threading.Event(), []

    def work():
        while not done.is_set():
            try:
                assert TINY.repeat_interleave(2).histc(2).tolist() == [2, 4]
            except Exception as error:
                failures.append(error)
                return

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for always in (True, False) * 2:
            with accelerate(always) as report:
                call_until(lambda: (report.taken + report.left)["aten::repeat_interleave"])
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures


def define_running_sum(*stand_ins):
    opframe.define_op(
        "running_sum", inputs=["x"], meta=lambda x: x, torch_stand_ins=stand_ins, override=True
    )
    opframe.register_kernel("running_sum", "cpu", ["float32"])(lambda ctx, x: x.data.cumsum())


def cumsum(op, x, dim, dtype):
    if x.ndim != 1 or dtype is not None:
        raise NotImplementedError("it is not a plain vector")
    return op(x)


def test_a_users_op_stands_in_under_torchs_autograd(scratch_registry):
    define_running_sum(opframe.StandIn("aten::cumsum", cumsum, lambda x, *_: x.numel() - 2))
    x = TINY.clone().requires_grad_()
    with accelerate() as report:
        sums = x.cumsum(0)
        assert x[:2].cumsum(0).tolist() == [3, 4]
        assert x[None].cumsum(1).tolist() == [[3, 4, 7]]
    sums.sum().backward()
    assert (sums.tolist(), x.grad.tolist()) == ([3, 4, 7], [3, 2, 1])
    assert (report.taken, report.left) == ({"aten::cumsum": 1}, {"aten::cumsum": 2})
    assert "1 left: it is not a plain vector" in str(report)


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"])
def test_a_kernel_that_does_not_compile_is_tried_once(scratch_registry, tmp_path, device):
    (tmp_path / "broken.cu").write_text("__global__ void broken(float* x) { x[0] = nothing; }")
    kernel, tries = opframe.CudaKernel(tmp_path / "broken.cu", "broken"), []
    define_running_sum(opframe.StandIn("aten::cumsum", cumsum))

    @opframe.register_kernel("running_sum", "cuda", ["float32"])
    def launch(ctx, x):
        tries.append(x.shape)
        ctx.launch(kernel, 1, 1, x)

    with accelerate() as report:
        for place in (device, device, "cpu"):
            assert TINY.to(place).cumsum(0).tolist() == [3, 4, 7]
    assert (len(tries), report.taken.total()) == (1, 1)
    assert "2 left: an error" in str(report) and "does not compile" in str(report)


def test_a_folders_stand_in_wins_over_a_built_in_one(scratch_registry, tmp_path):
    files = {
        "registry.yaml": "format: 1\nops:\n  first: {inputs: {x: {}}, outputs: {out: {}}}",
        "first/meta.py": "import opframe\nfirst = lambda x: opframe.TensorMeta((), x.dtype)",
        "first/cpu.py": "import opframe\n"
        "opframe.register_kernel('first', 'cpu', ['float32'])(lambda ctx, x: x.data[0, ...] + 10)",
        "first/torch_stand_ins.py": "import opframe\n"
        "STAND_INS = [opframe.StandIn('aten::median', lambda op, x: op(x))]",
    }
    (tmp_path / "first").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    opframe.load_ops(tmp_path)
    with accelerate():
        assert TINY.median() == 13


def test_a_users_op_of_a_built_ins_name_changes_nothing(scratch_registry):
    opframe.define_op("topk", inputs=["x"], meta=lambda x: x)
    with accelerate(always=True) as report:
        assert TINY.topk(2).indices.tolist() == [0, 2]
    assert report.taken == {"aten::topk": 1}


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        ("cumsum", "names such as 'aten::topk'"),
        ("aten::cumsum.nothing", "which torch does not have"),
        ("aten::arange", "whose first argument is no tensor"),
    ],
)
def test_a_bad_declaration_is_refused_and_leaves_torch_alone(scratch_registry, operator, message):
    with pytest.raises(ValueError, match=message):
        define_running_sum(opframe.StandIn(operator, cumsum))
        accelerate()
    assert "BackendSelect" not in torch._C._dispatch_dump("aten::mode")
