"""The CUDA kernels of moe_gate and its gradient."""

import struct

import opframe

from ..common.dtypes import FLOATS, ORDERED, REALS
from ..common.moe.cuda_ids import integers
from ..common.select import Rows, top_k
from .meta import BAD_ID, REPEATED_ID

LANES = (4, 8, 16, 32, 256)
GATE = opframe.CudaKernel("moe_gate.cu", "moe_gate", FLOATS, LANES, (False, False, True), REALS)
WIDEN = opframe.CudaKernel("widen.cu", "widen")
GATE_GRAD = opframe.CudaKernel("moe_gate_grad.cu", "moe_gate_grad", FLOATS, LANES)
ARGUMENTS = struct.Struct("q9if")  # struct Gate, in moe_gate.cu

# As in team.cuh. A team of more lanes than THREADS is a whole block.
THREADS = 128
PACK = 4
# The most experts for each team smaller than a block: with more, a column takes too long to read.
MAX_EXPERTS = (64, 256, 1024, 2048)
# Tokens that fill fewer threads than this with a warp each get one: it is the quickest for a token.
MIN_THREADS_PER_SM = 1024
# More rounds take longer than the shared top-k does, with a launch on each side of it.
# A whole block's round takes barriers.
MAX_ROUNDS, MAX_BLOCK_ROUNDS = 128, 16
# What every GPU gives a block, less what the kernel's reductions take.
MAX_SHARED_BYTES = 47 << 10
# Many more blocks than are resident, so that the last to finish are short.
BLOCKS_PER_SM = 256


def lanes_for(ctx: opframe.CUDAContext, tokens: int, experts: int, k: int) -> int:
    """A part of a warp gets at most two weights a lane, and so adds them as a warp would."""
    lanes = LANES[sum(experts > most for most in MAX_EXPERTS)]
    if tokens * 32 < MIN_THREADS_PER_SM * ctx.device.sm_count:
        return max(lanes, 32)
    return max(lanes, min(1 << ((k - 1) // 2).bit_length(), 32))


def padded(keys: int) -> int:
    """The room for so many keys, in whole packs."""
    keys += -keys % PACK
    return keys + keys // 32 * PACK


@opframe.register_kernel("moe_gate", backend="cuda", dtypes=ORDERED, replay=True)
def moe_gate(
    ctx: opframe.CUDAContext,
    logits: opframe.Tensor,
    bias: opframe.Tensor | None,
    k: int,
    scoring: str,
    renormalize: bool,
    num_groups: int,
    top_groups: int,
    scale: float,
) -> tuple[opframe.Tensor, opframe.Tensor]:
    weights, ids = ctx.output(0), ctx.output(1)
    if not ids.size:
        return weights, ids
    if logits.dtype.kind in "biu":  # They are too rare for a kernel of each type.
        given, logits = struct.pack("2q", *integers(logits)), ctx.empty(logits.shape, "float64")
        ctx.launch(WIDEN, ctx.blocks(logits.size, THREADS), THREADS, given, logits.size, logits)
    tokens, experts = logits.shape
    key_bytes = 8 if bias is None and logits.dtype == "float64" else 4
    words = padded(experts) + padded(max(num_groups, k))
    lanes = lanes_for(ctx, tokens, experts, k)
    while lanes < THREADS and THREADS // lanes * words * key_bytes > MAX_SHARED_BYTES:
        lanes = LANES[LANES.index(lanes) + 1]
    threads = max(lanes, THREADS)
    blocks = ctx.blocks(tokens, threads // lanes, BLOCKS_PER_SM)
    shared, scratch = threads // lanes * words * key_bytes, None
    if shared > max(MAX_SHARED_BYTES, ctx.device.shared_memory // 2):
        blocks = ctx.blocks(tokens, 1)
        shared, scratch = 0, ctx.empty((blocks, words * key_bytes), "uint8")
    sharing = min(max(lanes >> (num_groups - 1).bit_length(), 1), 32)
    arguments = ARGUMENTS.pack(
        tokens, experts, k, num_groups, top_groups, experts // num_groups, sharing, words,
        scoring == "sigmoid", renormalize, scale,
    )  # fmt: skip
    kernel = GATE[logits.dtype, lanes, bias is not None, (logits if bias is None else bias).dtype]
    common = kernel, blocks, threads, arguments, logits, bias, weights, ids, scratch
    by_top_k = k > (MAX_BLOCK_ROUNDS if lanes > 32 else MAX_ROUNDS)
    if by_top_k:
        keys, best = (ctx.empty(like.shape, f"uint{8 * key_bytes}") for like in (logits, ids))
        ctx.launch(*common, keys, False, shared=shared)
        top_k(ctx, keys, Rows(tokens, experts, 1), k, True, True, best, ids)
    ctx.launch(*common, None, by_top_k, shared=shared)
    return weights, ids


@opframe.register_kernel("moe_gate_grad", backend="cuda", dtypes=FLOATS, replay=True)
def moe_gate_grad(
    ctx: opframe.CUDAContext,
    logits: opframe.Tensor,
    expert_ids: opframe.Tensor,
    weights_grad: opframe.Tensor,
    scoring: str,
    renormalize: bool,
    scale: float,
) -> opframe.Tensor:
    if not expert_ids.size:
        return ctx.output(zero=True)
    out, (tokens, experts), k = ctx.output(), logits.shape, expert_ids.shape[1]
    lanes = lanes_for(ctx, tokens, experts, k)
    threads = max(lanes, THREADS)
    blocks = ctx.blocks(tokens, threads // lanes, BLOCKS_PER_SM)
    ctx.launch(
        GATE_GRAD[logits.dtype, lanes], blocks, threads,
        logits, expert_ids, weights_grad, out, tokens, experts, k,
        scoring == "sigmoid", renormalize, scale, ctx.verdict(BAD_ID, wait=False),
        ctx.verdict(REPEATED_ID, wait=False),
    )  # fmt: skip
    return out
