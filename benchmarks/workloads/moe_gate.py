from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros, Target
from ..workload import Peer, Workload

PREFILL_TOKENS = 32768
STEPS = 32
DEEPSEEK: dict[str, Any] = {"scoring": "sigmoid", "num_groups": 8, "top_groups": 4, "scale": 2.5}
DEFAULTS = {"scoring": "softmax", "renormalize": True, "num_groups": 1, "top_groups": 1, "scale": 1}


def gate(
    best: Callable[[Any, int], Any],
    logits: Any,
    bias: Any,
    k: int,
    scoring: str,
    renormalize: bool,
    num_groups: int,
    top_groups: int,
    scale: float,
) -> Any:
    """What a model does by hand. `best` gives the indices of the largest along the last axis."""
    scores = logits.float().softmax(1) if scoring == "softmax" else logits.float().sigmoid()
    merits = logits if bias is None else scores + bias
    if top_groups < num_groups:
        groups = merits.reshape(len(merits), num_groups, -1)
        ratings = groups.amax(2) if bias is None else groups.topk(2).values.sum(2)
        closed = ratings.new_ones(ratings.shape).scatter(1, best(ratings, top_groups), 0).bool()
        merits = groups.masked_fill(closed[..., None], -float("inf")).flatten(1)
    ids = best(merits, k)
    weights = scores.gather(1, ids)
    if renormalize:
        weights = weights / weights.sum(1, keepdim=True)
    return weights if scale == 1 else weights * scale, ids


def by_topk(torch: Any, logits: Any, bias: Any = None, **attrs: Any) -> Any:
    return gate(lambda x, k: x.topk(k).indices, logits, bias, **attrs)


def by_stable_sort(torch: Any, logits: Any, bias: Any = None, **attrs: Any) -> Any:
    return gate(lambda x, k: x.argsort(descending=True, stable=True)[:, :k], logits, bias, **attrs)


def case(
    name: str,
    logits: Callable[[Data], Any],
    k: int,
    biased: bool = False,
    cuda: Target | None = None,
    cpu: Target | None = None,
    **attrs: Any,
) -> Workload:
    def inputs(data: Data) -> list[Any]:
        x = logits(data)
        bias = data.cast(data.arange(x.shape[1]), "float32") / (2 * STEPS * x.shape[1])
        return [x, bias] if biased else [x]

    return Workload(
        f"moe_gate/{name}",
        inputs,
        DEFAULTS | attrs | {"k": k},
        [Peer(library, by_topk) for library in ("torch", "compile")],
        cuda=cuda,
        cpu=cpu,
        equivalent=by_stable_sort,
        tolerance=1e-5,
        scratch_per_input=4,
    )


def coarse(data: Data, shape: tuple[int, int]) -> Any:
    """Logits whose sigmoids are whole STEPS. The bias then keeps all scores and their sums apart.

    Were two all but equal, torch's last bits could choose another expert than ours.
    """
    scores = data.cast(data.integers(shape, STEPS, low=1), "float32") / STEPS
    return data.xp.log(scores / (1 - scores))


def prefill(data: Data) -> Any:
    return data.normal((data.scaled(PREFILL_TOKENS), 256), "bfloat16")


WORKLOADS = [
    case("prefill", prefill, 8, cuda=Micros(22, scaled=False), cpu=Faster(1)),
    case("decode", lambda d: d.normal((64, 128), "bfloat16"), 8, cuda=Micros(12, scaled=False)),
    case(
        "deepseek",
        lambda d: coarse(d, (d.scaled(PREFILL_TOKENS), 256)),
        8,
        True,
        Faster(1),
        Faster(1),
        **DEEPSEEK,
    ),
]
