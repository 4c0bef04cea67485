import os
import subprocess
import sys
from pathlib import Path

import pytest

import opframe

torch = pytest.importorskip("torch", minversion="2.10")  # for grouped_mm
ROOT = Path(__file__).parents[2]


@pytest.fixture
def one_thread():
    """torch's threads spin for each other, which is very slow beside other test processes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
def test_the_layer_matches_plain_torch_and_reports_both_times(backend, monkeypatch, capsys):
    from examples import moe_layer

    monkeypatch.setattr(torch.cuda, "is_available", lambda: backend.name == "cuda")
    monkeypatch.setattr(
        sys, "argv", ["moe_layer", "--tokens", "99", "--width", "64", "--hidden", "32"]
    )
    moe_layer.main()
    _, match, ours, theirs = capsys.readouterr().out.splitlines()
    assert match.startswith("outputs and gradients match")
    assert ours.startswith("opframe: step") and theirs.startswith("torch:   step")

    right = moe_layer.with_opframe
    monkeypatch.setattr(moe_layer, "with_opframe", lambda x, *rest: right(x.detach(), *rest))
    with pytest.raises(SystemExit, match="the two layers differ"):
        moe_layer.main()


def test_a_whole_step_is_one_graph_that_follows_its_input(cuda):
    from examples.moe_layer import MixtureOfExperts, captured, step, with_opframe

    torch.manual_seed(0)
    with torch.device("cuda"):
        layer = MixtureOfExperts(64, 32, 16, 4, torch.bfloat16)
        x, upstream, *batches = torch.randn(4, 300, 64, dtype=torch.bfloat16)
    x = x.clone().requires_grad_()
    graph = captured(lambda: step(layer, x, upstream, with_opframe))
    for batch in batches:
        x.detach().copy_(batch)
        torch.testing.assert_close(graph(), step(layer, x, upstream, with_opframe), rtol=0, atol=0)
    opframe.synchronize()


def test_two_gloo_ranks_match_one_process():
    loopback = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *loopback]
    settings = {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]),
    }
    done = subprocess.run(
        [*torchrun, ROOT / "examples" / "expert_parallel.py"],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    for rank in (0, 1):
        assert f"rank {rank} of 2 (gloo) matches one process" in done.stdout
