"""Importing this gives Hugging Face transformers the experts implementation "opframe".

    model = AutoModelForCausalLM.from_pretrained(name, experts_implementation="opframe")

The tokens are grouped, moved and summed by our ops. The matrix products stay transformers' own.
"""

from typing import Any

from .interop.entry import run

try:
    import torch
    from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS, _grouped_linear
except ImportError as error:
    raise ImportError(
        f"opframe.transformers needs torch and transformers 5: {error}; "
        "pip install 'opframe[transformers]'"
    ) from None

__all__: list[str] = []


def experts_forward(
    experts: Any, hidden_states: Any, top_k_index: Any, top_k_weights: Any
) -> torch.Tensor:
    # Under expert parallelism, an id past the last expert marks a token that another rank serves.
    ids = top_k_index.masked_fill(top_k_index >= experts.num_experts, -1)
    _, offsets, order, slots = run("moe_route", ids, experts.num_experts)
    ends = offsets[1:].int()

    def project(rows: torch.Tensor, name: str) -> torch.Tensor:
        weight = getattr(experts, name)
        rows = _grouped_linear(rows, weight, offs=ends, is_transposed=experts.is_transposed)
        if not experts.has_bias:
            return rows
        # The products leave the rows past the last token unwritten, in their gradients too.
        bias = getattr(experts, f"{name}_bias")[ids.flatten()[order]]
        return torch.where(order[:, None] >= 0, rows + bias, 0)

    rows = run("moe_permute", hidden_states, slots)
    if experts.has_gate:
        rows = experts._apply_gate(project(rows, "gate_up_proj"))
    else:
        rows = experts.act_fn(project(rows, "up_proj"))
    mixed = run("moe_unpermute", project(rows, "down_proj"), slots, top_k_weights)
    return mixed.to(hidden_states.dtype)


ALL_EXPERTS_FUNCTIONS.register("opframe", experts_forward)
