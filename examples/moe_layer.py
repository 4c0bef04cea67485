"""A mixture-of-experts layer on opframe, checked and timed against plain torch.

    python examples/moe_layer.py

From the logits to the output, only the experts themselves are torch's. Nothing waits for the host,
so on a GPU a whole step, forward and backward, is also captured in one CUDA graph.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import grouped_mm, silu

import opframe

# Takes rows grouped by expert, and where each expert's rows end.
Experts = Callable[[Tensor, Tensor], Tensor]
Routing = Callable[[Tensor, Tensor, int, Experts], Tensor]
# Each expert's rows start at a multiple of this, as many grouped matrix products need.
ALIGN = 16


def with_opframe(x: Tensor, logits: Tensor, k: int, experts: Experts) -> Tensor:
    weights, ids = opframe.run("moe_gate", logits, k=k)
    _, offsets, order, slots = opframe.run("moe_route", ids, logits.shape[1], align=ALIGN)
    y = opframe.run("moe_permute", x, slots, num_rows=len(order))
    return opframe.run("moe_unpermute", experts(y, offsets[1:]), slots, weights)


def with_torch(x: Tensor, logits: Tensor, k: int, experts: Experts) -> Tensor:
    best, ids = logits.topk(k)
    weights = best.softmax(-1).to(x.dtype)
    by_expert, order = ids.flatten().sort(stable=True)
    ends = torch.searchsorted(by_expert, torch.arange(logits.shape[1], device=x.device), right=True)
    slots = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=x.device))
    y = experts(x.index_select(0, order // k), ends)
    return (y.index_select(0, slots).view(*ids.shape, -1) * weights[..., None]).sum(1)


class MixtureOfExperts(torch.nn.Module):
    """Sends each token to its k best experts, each a two-layer perceptron."""

    def __init__(self, width: int, hidden: int, count: int, k: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.k = k
        # Half-precision logits would often tie, and torch does not say which it then picks.
        self.gate = torch.nn.Linear(width, count, bias=False, dtype=torch.float32)
        self.up = torch.nn.Parameter(torch.randn(count, width, hidden, dtype=dtype) / width**0.5)
        self.down = torch.nn.Parameter(torch.randn(count, hidden, width, dtype=dtype) / hidden**0.5)

    def experts(self, y: Tensor, ends: Tensor) -> Tensor:
        ends = ends.int()
        return grouped_mm(silu(grouped_mm(y, self.up, offs=ends)), self.down, offs=ends)

    def forward(self, x: Tensor, routing: Routing = with_opframe) -> Tensor:
        return routing(x, self.gate(x.float()), self.k, self.experts)


def step(layer: MixtureOfExperts, x: Tensor, upstream: Tensor, routing: Routing) -> list[Tensor]:
    """The output, and the gradients of x and of every parameter."""
    out = layer(x, routing)
    return [out.detach(), *torch.autograd.grad(out, [x, *layer.parameters()], upstream)]


def captured(work: Callable[[], list[Tensor]]) -> Callable[[], list[Tensor]]:
    """`work` as one CUDA graph. Each call overwrites the results of the one before."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()  # What is compiled or allocated once stays out of the graph.
    with torch.cuda.graph(graph, stream=stream):
        results = work()

    def replay() -> list[Tensor]:
        graph.replay()
        return results

    return replay


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(3):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / 3 * 1e3

    batch()  # to warm up
    return statistics.median(batch() for _ in range(5))


def report(layer: MixtureOfExperts, x: Tensor, upstream: Tensor, routing: Routing) -> str:
    """Times a step, and its routing alone: from the logits on, and with no experts."""
    logits = layer.gate(x.float()).detach().requires_grad_()

    def route_only() -> None:
        out = routing(x, logits, layer.k, lambda y, ends: y)
        torch.autograd.grad(out, [x, logits], upstream)

    whole = milliseconds(lambda: step(layer, x, upstream, routing), x.device)
    part = milliseconds(route_only, x.device)
    line = f"step {whole:.2f} ms, routing {part:.2f} ms ({part / whole:.0%})"
    if x.is_cuda:
        graph = captured(lambda: step(layer, x, upstream, routing))
        line += f", step as one graph {milliseconds(graph, x.device):.2f} ms"
    return line


def main() -> None:
    gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    sizes = ["tokens", "width", "hidden", "experts", "k"]
    defaults = [16384, 2048, 1024, 64, 8] if gpu else [512, 64, 32, 8, 2]
    for name, default in zip(sizes, defaults, strict=True):
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    args = parser.parse_args()
    dtype, tolerance = (torch.bfloat16, 2e-2) if gpu else (torch.float32, 1e-5)

    torch.manual_seed(0)
    with torch.device("cuda" if gpu else "cpu"):
        layer = MixtureOfExperts(args.width, args.hidden, args.experts, args.k, dtype)
        x = torch.randn(args.tokens, args.width, dtype=dtype, requires_grad=True)
        upstream = torch.randn_like(x)
    print(f"{torch.cuda.get_device_name() if gpu else 'CPU'}, {dtype}, {vars(args)}")

    ours = functools.partial(step, layer, x, upstream, with_opframe)
    results = captured(ours)() if gpu else ours()
    pairs = zip(results, step(layer, x, upstream, with_torch), strict=True)
    errors = [(a.float() - b.float()).norm() / b.float().norm() for a, b in pairs]
    error = float(torch.stack(errors).max())
    opframe.synchronize()
    if not error <= tolerance:
        raise SystemExit(f"the two layers differ: relative error {error:.1e}")
    print(f"outputs and gradients match: relative error at most {error:.1e}")
    print(f"opframe: {report(layer, x, upstream, with_opframe)}")
    print(f"torch:   {report(layer, x, upstream, with_torch)}")


if __name__ == "__main__":
    main()
