"""A mixture-of-experts layer routed by opframe, checked and timed against plain torch.

    python examples/moe_layer.py

Both versions share the gate and the experts. On a GPU neither waits for the host.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import grouped_mm, silu

import opframe

# Takes rows grouped by expert, and where each expert's rows end.
Experts = Callable[[Tensor, Tensor], Tensor]
Routing = Callable[[Tensor, Tensor, Tensor, int, Experts], Tensor]


def with_opframe(x: Tensor, ids: Tensor, weights: Tensor, count: int, experts: Experts) -> Tensor:
    _, offsets, _, slots = opframe.run("moe_route", ids, count)
    y = experts(opframe.run("moe_permute", x, slots), offsets[1:])
    return opframe.run("moe_unpermute", y, slots, weights)


def with_torch(x: Tensor, ids: Tensor, weights: Tensor, count: int, experts: Experts) -> Tensor:
    by_expert, order = ids.flatten().sort(stable=True)
    ends = torch.searchsorted(by_expert, torch.arange(count, device=x.device), right=True)
    slots = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=x.device))
    y = experts(x.index_select(0, order // ids.shape[1]), ends)
    return (y.index_select(0, slots).view(*ids.shape, -1) * weights[..., None]).sum(1)


class MixtureOfExperts(torch.nn.Module):
    """Sends each token to its k best experts, each a two-layer perceptron."""

    def __init__(self, width: int, hidden: int, count: int, k: int) -> None:
        super().__init__()
        self.count, self.k = count, k
        self.gate = torch.nn.Linear(width, count, bias=False)
        self.up = torch.nn.Parameter(torch.randn(count, width, hidden) / width**0.5)
        self.down = torch.nn.Parameter(torch.randn(count, hidden, width) / hidden**0.5)

    def choose(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores, ids = self.gate(x).topk(self.k)
        return ids, scores.softmax(-1)

    def experts(self, y: Tensor, ends: Tensor) -> Tensor:
        ends = ends.int()
        return grouped_mm(silu(grouped_mm(y, self.up, offs=ends)), self.down, offs=ends)

    def forward(self, x: Tensor, routing: Routing = with_opframe) -> Tensor:
        return routing(x, *self.choose(x), self.count, self.experts)


def step(layer: MixtureOfExperts, x: Tensor, upstream: Tensor, routing: Routing) -> list[Tensor]:
    """The output, and the gradients of x and of every parameter."""
    out = layer(x, routing)
    return [out.detach(), *torch.autograd.grad(out, [x, *layer.parameters()], upstream)]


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
    """Times a step, and its routing alone: the same step with no gate and no experts."""
    ids, weights = layer.choose(x)
    weights = weights.detach().requires_grad_()

    def route_only() -> None:
        out = routing(x, ids, weights, layer.count, lambda y, ends: y)
        torch.autograd.grad(out, [x, weights], upstream)

    whole = milliseconds(lambda: step(layer, x, upstream, routing), x.device)
    part = milliseconds(route_only, x.device)
    return f"step {whole:.2f} ms, routing {part:.2f} ms ({part / whole:.0%})"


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
        layer = MixtureOfExperts(args.width, args.hidden, args.experts, args.k).to(dtype)
        x = torch.randn(args.tokens, args.width, dtype=dtype, requires_grad=True)
        upstream = torch.randn_like(x)
    print(f"{torch.cuda.get_device_name() if gpu else 'CPU'}, {dtype}, {vars(args)}")

    pairs = zip(*(step(layer, x, upstream, r) for r in (with_opframe, with_torch)), strict=True)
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
