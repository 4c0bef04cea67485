"""Experts and an embedding table spread over ranks. opframe routes; torch.distributed moves.

    torchrun --standalone --nproc-per-node 2 examples/expert_parallel.py

Each rank checks its tokens against the same model computed in one process. It uses NCCL when each
rank has a GPU, and gloo otherwise.
"""

import os
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

import opframe

VOCABULARY, WIDTH, K = 1001, 32, 2
TOKENS_PER_RANK, EXPERTS_PER_RANK = 300, 4


class Model(NamedTuple):
    table: Tensor  # [words, width]
    gate: Tensor  # [width, experts]
    experts: Tensor  # [experts, width, width]


def exchange(rows: Tensor, send: list[int] | None = None, get: list[int] | None = None) -> Tensor:
    """Sends send[r] rows to rank r and gets get[r] from it: equal shares unless given."""
    received = rows.new_empty((len(rows) if get is None else sum(get), *rows.shape[1:]))
    dist.all_to_all_single(received, rows, get, send)
    return received


def embed(words: Tensor, shard: Tensor) -> Tensor:
    """Every rank answers every rank's words from its shard, with zeros for those it lacks."""
    ranks = dist.get_world_size()
    asked = exchange(words.repeat(ranks))
    local = opframe.run("shard_index", asked, VOCABULARY, ranks, dist.get_rank())
    answers = torch.where(local[:, None] >= 0, shard[local], 0)
    return exchange(answers).view(ranks, len(words), WIDTH).sum(0)


def choose(x: Tensor, gate: Tensor) -> tuple[Tensor, Tensor]:
    scores, ids = (x @ gate).topk(K)
    return ids, scores.softmax(-1)


def run_own_experts(rows: Tensor, counts: Tensor, experts: Tensor) -> Tensor:
    """Rows arrive grouped by sender and then by expert, so they are routed once more."""
    ids = torch.arange(len(counts), device=rows.device).repeat_interleave(counts) % len(experts)
    sizes, _, _, slots = opframe.run("moe_route", ids[:, None], len(experts))
    groups = opframe.run("moe_permute", rows, slots).split(sizes.tolist())
    results = [(group @ expert).tanh() for group, expert in zip(groups, experts, strict=True)]
    return opframe.run("moe_unpermute", torch.cat(results), slots)


def across_ranks(words: Tensor, part: Model) -> Tensor:
    ranks = dist.get_world_size()
    x = embed(words, part.table)
    ids, weights = choose(x, part.gate)
    counts, _, _, slots = opframe.run("moe_route", ids, ranks * EXPERTS_PER_RANK)
    arriving = exchange(counts)
    # A sync: all_to_all_single takes its sizes on the host.
    send, get = torch.stack([counts, arriving]).view(2, ranks, -1).sum(2).tolist()
    rows = exchange(opframe.run("moe_permute", x, slots), send, get)
    y = exchange(run_own_experts(rows, arriving, part.experts), get, send)
    return opframe.run("moe_unpermute", y, slots, weights)


def in_one_process(words: Tensor, model: Model) -> Tensor:
    x = model.table[words]
    ids, weights = choose(x, model.gate)
    y = torch.einsum("si,skio->sko", x, model.experts[ids]).tanh()
    return (y * weights[..., None]).sum(1)


def main() -> None:
    nccl = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if nccl else "cpu")
    if nccl:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if nccl else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)  # Every rank draws the whole model, to check against, and uses its part.
    count = ranks * EXPERTS_PER_RANK
    model = Model(
        table=torch.randn(VOCABULARY, WIDTH).to(device),
        gate=torch.randn(WIDTH, count).to(device) / WIDTH**0.5,
        experts=torch.randn(count, WIDTH, WIDTH).to(device) / WIDTH**0.5,
    )
    part = Model(model.table.chunk(ranks)[rank], model.gate, model.experts.chunk(ranks)[rank])
    words = torch.randint(VOCABULARY, (ranks, TOKENS_PER_RANK))[rank].to(device)

    out = across_ranks(words, part)
    opframe.synchronize()
    torch.testing.assert_close(out, in_one_process(words, model))
    print(f"rank {rank} of {ranks} ({dist.get_backend()}) matches one process\n", end="")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
