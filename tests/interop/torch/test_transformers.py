"""Models give the same logits and gradients on our routing as on transformers' plain loop."""

import importlib

import pytest

from tests.interop.support import kinds

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

on_both = pytest.mark.parametrize("arrays", kinds("Torch-cpu", "Torch-cuda"), indirect=True)

SMALL = {
    **{"vocab_size": 64, "hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 2},
    **{"num_attention_heads": 4, "num_key_value_heads": 4, "num_experts_per_tok": 2},
}
MODELS = {
    "qwen3_moe": {"num_experts": 8, "moe_intermediate_size": 16},
    "mixtral": {"num_local_experts": 8},
    "deepseek_v3": {
        **{"n_routed_experts": 8, "moe_intermediate_size": 16, "first_k_dense_replace": 1},
        **{"n_group": 4, "topk_group": 2, "kv_lora_rank": 8, "q_lora_rank": 8},
        **{"qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 16},
    },
    # Its weights are transposed, and have biases.
    "gpt_oss": {"num_local_experts": 8, "head_dim": 8},
    # Its experts have no gate.
    "nemotron_h": {
        **{"n_routed_experts": 8, "moe_intermediate_size": 16, "head_dim": 8},
        **{"moe_shared_expert_intermediate_size": 16, "layers_block_type": ["attention", "moe"]},
    },
}


def build(name, device):
    importlib.import_module("opframe.transformers")
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **SMALL, **MODELS[name])
    make = transformers.AutoModelForCausalLM.from_config
    model = make(config, experts_implementation="opframe").to(device)
    for parameter in model.parameters():  # Biases and some routers start as zeros.
        torch.nn.init.normal_(parameter, std=0.2)
    return model, torch.randint(64, (3, 11), device=device)


def logits_and_gradients(model, tokens):
    model.zero_grad()
    output = model(tokens, labels=tokens, use_cache=False)
    output.loss.backward()
    return output.logits, {name: value.grad for name, value in model.named_parameters()}


def experts_of(model):
    return next(module for name, module in model.named_modules() if name.endswith(".experts"))


@on_both
@pytest.mark.parametrize("name", MODELS)
def test_logits_and_gradients_match(arrays, name):
    model, tokens = build(name, arrays.place)
    nodes = []
    experts_of(model).register_forward_hook(lambda _, args, out: nodes.append(out.grad_fn.name()))
    actual = logits_and_gradients(model, tokens)
    model.set_experts_implementation("eager")
    expected = logits_and_gradients(model, tokens)
    assert ["opframe" in node.lower() for node in nodes] == [True, False]
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


@on_both
@pytest.mark.parametrize("name", ["qwen3_moe", "gpt_oss"])
def test_an_id_past_the_last_expert_drops_the_token(arrays, name):
    model, _ = build(name, arrays.place)
    experts = experts_of(model)
    with torch.device(arrays.place):
        x, weights = torch.randn(5, 32, requires_grad=True), torch.rand(5, 2)
        ids = torch.tensor([[0, 8], [8, 9], [3, 0], [7, 8], [8, 3]])

    def run(ids, weights):
        out = experts(x, ids, weights)
        return out, torch.autograd.grad(out.square().sum(), [x, *experts.parameters()])

    actual = run(ids, weights)
    model.set_experts_implementation("eager")
    torch.testing.assert_close(actual, run(ids % 8, weights * (ids < 8)), rtol=1e-4, atol=1e-4)


@on_both
def test_it_generates_in_bfloat16_and_trains_under_autocast(arrays):
    model, tokens = build("qwen3_moe", arrays.place)
    expected = logits_and_gradients(model, tokens)[0]
    with torch.autocast(arrays.place, torch.bfloat16):
        mixed = logits_and_gradients(model, tokens)[0]
    assert (mixed - expected).norm() < 0.05 * expected.norm()
    assert model.bfloat16().generate(tokens, max_new_tokens=2).shape == (3, 13)


def test_the_experts_compile_to_one_graph():
    experts = experts_of(build("qwen3_moe", "cpu")[0]).bfloat16()
    arguments = torch.randn(5, 32).bfloat16(), torch.randint(9, (5, 2)), torch.rand(5, 2)
    compiled = torch.compile(experts, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*arguments), experts(*arguments))
