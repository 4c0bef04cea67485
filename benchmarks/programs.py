"""Time whole torch programs with and without `opframe.torch.accelerate`.

    pip install '.[bench,programs]'
    python -m benchmarks.programs

The models are the libraries' own, with random weights. A step's learning rate is 0, so that every
step does the same work and gives a result that can be compared.
"""

import argparse
import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from opframe.torch import accelerate

Scope = Callable[[], contextlib.AbstractContextManager[Any]]
# opframe replays a call from its 30th time on.
WARM_UP_STEPS = 32


@dataclass
class Program:
    step: Callable[[], torch.Tensor]
    # How far a step's result may be from that of plain torch, as a share of its norm.
    tolerance: float = 0.0
    warm_up_steps: int = WARM_UP_STEPS
    deterministic: bool = False
    ways: dict[str, Scope] = field(
        default_factory=lambda: {"torch": contextlib.nullcontext, "accelerate": accelerate}
    )


def sampling(small: bool) -> Program:
    """GPT-2 draws 16 tokens for each of 256 prompts, from the 50 likeliest."""
    from transformers import AutoModelForCausalLM, GPT2Config

    config = GPT2Config(n_layer=1, n_embd=48) if small else GPT2Config()
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    prompts = torch.randint(config.vocab_size, (2 if small else 256, 16))
    options = {"do_sample": True, "top_k": 50, "max_new_tokens": 16, "min_new_tokens": 16}
    options |= {"attention_mask": torch.ones_like(prompts), "pad_token_id": config.eos_token_id}

    def step() -> torch.Tensor:
        torch.manual_seed(0)
        return model.generate(prompts, **options)

    return Program(step, warm_up_steps=3)


def moe_training(small: bool) -> Program:
    """Two layers of Qwen3-MoE's default widths, with 64 experts, on 4 sequences of 2048 tokens."""
    from transformers import AutoModelForCausalLM, Qwen3MoeConfig

    import opframe.transformers  # noqa: F401

    narrow = {"hidden_size": 64, "moe_intermediate_size": 16} if small else {}
    config = Qwen3MoeConfig(num_hidden_layers=2, num_experts=64, vocab_size=32_000, **narrow)
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    tokens = torch.randint(config.vocab_size, (4, 8 if small else 2048))

    @contextlib.contextmanager
    def with_our_experts() -> Iterator[Any]:
        model.set_experts_implementation("opframe")
        with accelerate() as report:
            yield report
        model.set_experts_implementation("grouped_mm")

    program = Program(training(model, lambda: model(tokens, labels=tokens).loss), 0.05, 16)
    program.ways["accelerate and experts"] = with_our_experts
    return program


def graph_training(model_name: str, small: bool) -> Program:
    """Three layers, 128 wide, on a graph of ogbn-arxiv's size with a heavy tail of degrees."""
    from torch_geometric.nn import models

    nodes, edges = (200, 1000) if small else (169_343, 1_166_243)
    targets = torch.multinomial(torch.arange(1.0, nodes + 1) ** -0.7, edges, replacement=True)
    edge_index = torch.stack([torch.randint(nodes, (edges,)), torch.randperm(nodes)[targets]])
    x, labels = torch.randn(nodes, 128), torch.randint(40, (nodes,))
    model = getattr(models, model_name)(128, 128, num_layers=3, out_channels=40)
    step = training(model, lambda: torch.nn.functional.cross_entropy(model(x, edge_index), labels))
    return Program(step, 1e-3, warm_up_steps=12, deterministic=True)


def training(model: Any, loss: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """A step of AdamW. It gives the gradient of the first parameter, which all others lead to."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.0, fused=True)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        return next(model.parameters()).grad

    return step


def confusion_matrix(small: bool) -> Program:
    """8 masks of 1024 by 2048, in patches of 19 classes. A twentieth is unlabelled."""
    from torchmetrics.classification import MulticlassConfusionMatrix

    patches = torch.randint(20, (8, 16, 32))
    target = patches.kron(torch.ones((2, 2) if small else (64, 64), dtype=torch.int64))
    wrong = (torch.rand(target.shape) < 0.1) | (target == 19)
    predicted = torch.where(wrong, torch.randint_like(target, 19), target)
    target[target == 19] = 255
    metric = MulticlassConfusionMatrix(19, ignore_index=255).to(target.device)

    def step() -> torch.Tensor:
        metric.reset()
        metric.update(predicted, target)
        return metric.compute()

    return Program(step)


def small_calls(small: bool) -> Program:
    """The worst case: a loop of nothing but calls that are too small to take."""
    x, ids = torch.randn(32, 10), torch.randint(32, (32,))

    def step() -> torch.Tensor:
        for _ in range(10 if small else 10_000):
            total = torch.zeros_like(ids).index_add_(0, ids, x.topk(3).indices[:, 0])
            counts = total.bincount()
        return counts

    return Program(step, warm_up_steps=0)


PROGRAMS: dict[str, Callable[[bool], Program]] = {
    "sampling": sampling,
    "moe-training": moe_training,
    "gcn-training": partial(graph_training, "GCN"),
    "gat-training": partial(graph_training, "GAT"),
    "confusion-matrix": confusion_matrix,
    "small-calls": small_calls,
}


@contextlib.contextmanager
def running(program: Program, way: str) -> Iterator[Any]:
    torch.use_deterministic_algorithms(program.deterministic)
    try:
        with program.ways[way]() as report:
            yield report
    finally:
        torch.use_deterministic_algorithms(False)


def prepare(name: str, device: str, small: bool = False) -> Program:
    """Build a program and warm it up. Each way must give what plain torch does."""
    torch.manual_seed(0)
    with torch.device(device):
        program = PROGRAMS[name](small)
    with running(program, "torch"):
        expected = program.step().double()
    for way in list(program.ways)[1:]:
        with running(program, way) as report:
            error = float((program.step() - expected).norm() / expected.norm())
            print(f"{name}, {way}: off by {error:.1g}; in a step, {report}", flush=True)
            for _ in range(0 if small else program.warm_up_steps):
                program.step()
        if not error <= program.tolerance:
            raise SystemExit(f"{name}: the result of {way} is off by {error:.1g} of its norm")
    return program


def measure(program: Program, rounds: int) -> dict[str, list[float]]:
    """Each way's milliseconds for a step. The ways take turns, so that drift meets them all."""
    times: dict[str, list[float]] = {way: [] for way in program.ways}
    for _ in range(rounds):
        for way in program.ways:
            with running(program, way):
                start = time.perf_counter()
                program.step().flatten()[0].item()  # It waits for the GPU.
                times[way].append((time.perf_counter() - start) * 1e3)
    return times


def summary(name: str, times: dict[str, list[float]]) -> str:
    base = statistics.median(times["torch"])
    return "\n".join(
        f"{name:18}{way:24}{statistics.median(ms):8.2f} ms ({min(ms):.2f} to {max(ms):.2f})"
        f"{base / statistics.median(ms):7.2f}x"
        for way, ms in times.items()
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.programs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS))
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try it out")
    options = parser.parse_args(arguments)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # For deterministic products.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "torch", torch.__version__)
    for name in options.only:
        print(summary(name, measure(prepare(name, device, options.small), options.rounds)))


if __name__ == "__main__":
    main()
