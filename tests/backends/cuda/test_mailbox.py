"""A size that a user's kernel sends the host."""

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import context

SOURCE = """
__global__ void send(const int64_t* x, opframe::Sealed* mailbox, int64_t key) {
  if (*x != 13) mailbox->write(*x, key);
}

__global__ void judge(const int64_t* x, opframe::Verdict* verdict) {
  if (*x < 0) opframe::report(verdict, *x);
}

__global__ void go_on(const int64_t* x, opframe::Verdict* verdict) {
  if (*x % 13) opframe::settle(verdict);
}
"""


@pytest.fixture
def echo(tmp_path, scratch_registry):
    """The op `echo` has its kernel send x[0], twice. Returns what the host has received."""
    (tmp_path / "send.cu").write_text(SOURCE)
    kernel, received = opframe.CudaKernel(tmp_path / "send.cu", "send"), []
    opframe.define_op("echo", inputs="x", meta=lambda x: x)

    @opframe.register_kernel("echo", "cuda", ["int64"])
    def launch(ctx, x):
        box = ctx.mailbox("do not")
        for address in (x.ptr, x.ptr + 8):
            ctx.launch(kernel, 1, 1, address, box.ptr, box.key)
            received.append(ctx.receive(box))
        return x

    return received


@pytest.mark.parametrize("patient", [True, False])
def test_each_number_arrives_and_no_earlier_one_is_taken_for_it(cuda, echo, monkeypatch, patient):
    if not patient:
        monkeypatch.setattr(context, "ROUNDS", ())
    numbers = np.array([0, 0, -1, 5, 2**63 - 1, -(2**63)] * 20)
    for pair in numbers.reshape(-1, 2):
        cuda.run("echo", pair)
    assert echo == numbers.tolist()


def test_a_kernel_that_sends_nothing_is_an_error_and_no_hang(cuda, echo):
    with pytest.raises(opframe.BackendError, match="echo: no kernel wrote to the mailbox"):
        cuda.run("echo", np.array([1, 13]))
    cuda.run("echo", np.array([2, 3]))
    assert echo == [1, 2, 3]


def test_an_op_that_a_kernel_calls_has_a_mailbox_of_its_own(cuda, echo, tmp_path):
    kernel = opframe.CudaKernel(tmp_path / "send.cu", "send")

    @opframe.register_kernel("echo", "cuda", ["int64"], override=True)
    def launch(ctx, x):
        box = ctx.mailbox("do not")
        ctx.launch(kernel, 1, 1, x, box.ptr, box.key)
        assert opframe.run("bincount", x).size == 42
        echo.append(ctx.receive(box))
        return x

    cuda.run("echo", np.array([7, 41]))
    assert echo == [7]


@pytest.mark.parametrize("value", [1, 13])
def test_an_early_verdict_needs_a_sync_only_if_no_kernel_settles_it(
    cuda, echo, tmp_path, monkeypatch, value
):
    kernels = [opframe.CudaKernel(tmp_path / "send.cu", name) for name in ("judge", "go_on")]

    @opframe.register_kernel("echo", "cuda", ["int64"], override=True)
    def launch(ctx, x):
        verdict = ctx.verdict("got {0}", early=True)
        for kernel in kernels:
            ctx.launch(kernel, 1, 1, x, verdict)
        return x

    with pytest.raises(opframe.DataError, match=f"got -{value}$"):
        cuda.run("echo", np.array([-value]))
    x, launcher, waits = cuda.tensor([value]), context.launcher.THREAD.launcher, []
    synchronize = launcher.synchronize
    monkeypatch.setattr(launcher, "synchronize", lambda stream: waits.append(synchronize(stream)))
    monkeypatch.setattr(context, "ROUNDS", range(10**9))  # However busy the GPU is.
    opframe.run("echo", x)
    assert len(waits) == (value == 13)


def test_a_call_that_fails_waits_for_the_kernel_that_has_its_mailbox(cuda, echo, monkeypatch):
    @opframe.register_kernel("echo", "cuda", ["int64"], override=True)
    def launch(ctx, x):
        ctx.mailbox("do not")
        raise MemoryError

    x, waits = cuda.tensor([1]), []
    monkeypatch.setattr(context.launcher.THREAD.launcher, "synchronize", waits.append)
    with pytest.raises(MemoryError):
        opframe.run("echo", x)
    assert len(waits) == 1
