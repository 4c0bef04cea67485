import numpy as np
import pytest

import opframe
from tests.support import Backend, assert_bounded_scratch, assert_same, reference

NAN, INF = np.nan, np.inf
DEEPSEEK = {"scoring": "sigmoid", "num_groups": 8, "top_groups": 4, "scale": 2.5}


@pytest.fixture
def small_teams(monkeypatch):
    """Give a few tokens the threads that many would get."""
    opframe.list_kernels("moe_gate")
    monkeypatch.setattr("opframe.kernels.moe_gate.cuda.MIN_THREADS_PER_SM", 0)


def normal(shape, dtype="float32", spread=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, spread, shape).astype(dtype)


def gate(backend, logits, k, bias=None, **attrs):
    bias = None if bias is None else np.float32(bias)
    return backend.run("moe_gate", np.float32(logits), bias, k=k, **attrs)


def check(backend, logits, k, bias=None, **attrs):
    """The ids exactly, and the weights and their gradient to a few roundings."""
    _, ids = backend.check("moe_gate", logits, bias, k=k, rtol=3e-6, **attrs)
    attrs = {name: value for name, value in attrs.items() if "groups" not in name}
    arguments = "moe_gate_grad", logits, ids, normal(ids.shape, seed=2)
    actual, expected = (np.float64(run(*arguments, **attrs)) for run in (backend.run, reference))
    rtol = {"float16": 2**-10, "bfloat16": 2**-7}.get(logits.dtype.name, 1e-5)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=2e-6)


def test_examples(backend):
    assert_same(gate(backend, [[0] * 8], 2), (np.float32([[0.5, 0.5]]), np.int64([[0, 1]])))
    assert gate(backend, [[NAN] * 8], 3).expert_ids.tolist() == [[0, 1, 2]]
    assert gate(backend, [[18, 20, 25, 1]], 2, scoring="sigmoid").expert_ids.tolist() == [[2, 1]]


def test_its_function_takes_k_second():
    weights, ids = opframe.ops.moe_gate(np.float32([[0, 0, 0]]), 1, np.float32([0, 0, 1]))
    assert (weights.tolist(), ids.tolist()) == ([[1]], [[2]])


@pytest.mark.parametrize(
    ("logits", "bias", "top_groups", "ids"),
    [
        ([9, 0, 5, 5, 6, 1], None, 1, [0, 1]),  # by its best expert
        ([0] * 6, [0.9, 0, 0.5, 0.5, 0.6, 0.1], 1, [2, 3]),  # by its best two
        ([1, 0, 1, 1, 1, 1], None, 1, [0, 1]),  # the earlier of equal groups
        ([-INF, -INF, -INF, 1, -INF, 2], None, 2, [5, 3, 2, 4]),  # a closed one is below -inf
        ([0] * 6, [-9, -9, -5, -4, -8, -1], 1, [3, 2]),  # and below a negative score
        ([9, 9, 0, 0, 0, -NAN], None, 1, [5, 4]),
        ([0] * 6, [9, 9, 0, NAN, 0, 0], 1, [3, 2]),
    ],
)
def test_how_groups_are_rated(backend, logits, bias, top_groups, ids):
    attrs = {"scoring": "sigmoid", "num_groups": 3, "top_groups": top_groups}
    assert gate(backend, [logits], len(ids), bias, **attrs).expert_ids.tolist() == [ids]


@pytest.mark.parametrize("scoring", ["softmax", "sigmoid"])
def test_scores_too_small_for_float32_still_renormalize(backend, scoring):
    weights, ids = gate(backend, [[0, -500, -500, -900]], 2, [0, 2, 2, 0], scoring=scoring)
    assert (weights.tolist(), ids.tolist()) == ([[0.5, 0.5]], [[1, 2]])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_integer_logits_down_to_the_least(backend, dtype):
    least = 0 if dtype == "bool" else np.iinfo(dtype).min
    logits = np.array([[least, least, least, 1]], dtype)
    assert backend.run("moe_gate", logits, k=2, num_groups=2).expert_ids.tolist() == [[3, 2]]


def test_a_float64_logit_is_compared_whole(backend):
    assert backend.run("moe_gate", np.array([[1, 1 + 1e-12]]), k=1).expert_ids.tolist() == [[1]]


def test_a_score_is_within_a_few_roundings_over_its_whole_range(backend):
    logits = np.linspace(-110, 30, 7000, dtype="float32")[:, None]
    weights, _ = gate(backend, logits, 1, scoring="sigmoid", renormalize=False)
    np.testing.assert_allclose(weights, 1 / (1 + np.exp(-np.float64(logits))), 2.5e-7, 2e-45)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize(
    ("experts", "k"),
    [
        (1, 1),
        (8, 2),
        (16, 16),
        (17, 3),
        (60, 4),
        (65, 40),
        (384, 8),
        (1101, 128),
        (2049, 16),
        (300, 299),
    ],
)
@pytest.mark.usefixtures("low_shared_memory", "small_teams")
def test_any_number_of_experts(backend, experts, k, dtype):
    logits = normal((37 if experts < 2000 else 3, experts), dtype)
    check(backend, logits, k)
    check(backend, logits, k, renormalize=False, scale=-2.0)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(
    ("experts", "groups", "top", "k"),
    [
        *[(256, 8, 4, 8), (160, 8, 3, 6), (12, 3, 2, 8), (64, 64, 9, 9), (63, 7, 2, 5)],
        *[
            (200, 100, 40, 7),
            (99, 3, 1, 33),
            (600, 3, 1, 129),
            (2046, 2046, 1000, 3),
            (15_000, 5, 2, 4),
        ],
    ],
)
@pytest.mark.usefixtures("low_shared_memory", "small_teams")
def test_any_groups(backend, experts, groups, top, k, biased):
    logits = normal((21 if experts < 2000 else 2, experts), "bfloat16")
    bias = normal(experts, spread=0.1, seed=1) if biased else None
    for scoring in ("softmax", "sigmoid"):
        check(backend, logits, k, bias, scoring=scoring, num_groups=groups, top_groups=top)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("attrs", [{}, {"renormalize": False}, DEEPSEEK])
@pytest.mark.parametrize("biased", [False, True])
def test_ties_and_values_that_are_not_finite(backend, dtype, attrs, biased):
    rng = np.random.default_rng(0)
    pools = [[0.0, -0.0], [0, 1, -INF], [-INF] * 30 + [1], [-INF], [0] * 50 + [NAN, INF]]
    logits = np.concatenate([rng.choice(pool, (4, 96)) for pool in pools]).astype(dtype)
    bias = np.float32(rng.integers(2, size=96)) if biased else None
    _, ids = backend.check("moe_gate", logits, bias, k=6, rtol=3e-6, **attrs)
    assert all(len(set(row)) == 6 for row in ids.tolist())


@pytest.mark.parametrize("scoring", ["softmax", "sigmoid"])
def test_both_backends_choose_alike_where_the_last_bit_decides(cuda, scoring):
    logits = normal(200, spread=3)
    wide = np.exp(np.float64(logits))
    bias = np.float32(-wide / (wide.sum() if scoring == "softmax" else 1 + wide))
    ids = [gate(b, [logits], 200, bias, scoring=scoring)[1] for b in (cuda, Backend("cpu"))]
    assert_same(*ids)


@pytest.mark.parametrize(("experts", "k"), [(64, 8), (64, 13), (256, 40)])
def test_a_tokens_weights_do_not_depend_on_the_batch(backend, experts, k):
    logits = normal((50, experts))
    few, many = (backend.run("moe_gate", np.tile(logits, (n, 1)), k=k) for n in (1, 120))
    assert_same([part[:50] for part in many], few)


def test_many_tokens_take_bounded_scratch():
    logits, bias = normal((100, 256)), normal(256, spread=0.1, seed=1)
    expected = opframe.run("moe_gate", logits, bias, 8)
    result = assert_bounded_scratch("moe_gate", np.tile(logits, (800, 1)), bias, 8)
    assert_same(result, [np.tile(part, (800, 1)) for part in expected])


@pytest.mark.parametrize(
    ("shape", "attrs", "message"),
    [
        ((8,), {}, r"logits must be 2-D, \[tokens, experts\], got shape \(8,\)"),
        ((2, 8), {"k": 9}, "k must be at most the 8 experts, got 9"),
        ((2, 8), {"k": 3, "num_groups": 4}, "at most the 2 experts in top_groups = 1 of 4, got 3"),
        ((2, 8), {"num_groups": 3}, "num_groups must divide the 8 experts, got 3"),
        ((2, 8), {"top_groups": 2}, "top_groups must be at most num_groups = 1, got 2"),
        ((2, 8), {"scoring": "tanh"}, "scoring must be 'softmax' or 'sigmoid', got 'tanh'"),
        ((2, 8), {"bias": np.ones(7)}, r"bias must have shape \(8,\)"),
        ((2, 8), {"scale": 1e39}, "scale"),
    ],
)
def test_bad_arguments(shape, attrs, message):
    with pytest.raises(ValueError, match=f"moe_gate: .*{message}"):
        opframe.run("moe_gate", np.ones(shape), **{"k": 1} | attrs)


def test_a_dominant_experts_gradient_does_not_cancel(backend):
    logits, ids = np.float32([[20, 0]]), np.array([[0, 1]])
    grad = backend.run("moe_gate_grad", logits, ids, np.float32([[3, 1]]))
    np.testing.assert_allclose(grad, 2 * np.exp(-20) * np.array([[1, -1]]), rtol=1e-6)


@pytest.mark.parametrize(("bad", "fault"), [(-1, ", which"), (4, r", .* \[0, 4\)"), (0, " twice")])
def test_a_bad_id_in_the_gradient_is_an_error_in_the_data(backend, bad, fault):
    with pytest.raises(ValueError, match=f"expert_ids holds {bad}{fault}"):
        backend.run("moe_gate_grad", np.ones((1, 4)), np.array([[0, bad]]), np.ones((1, 2), "f4"))
        opframe.synchronize()


@pytest.mark.parametrize(
    ("model", "router", "config", "attrs"),
    [
        ("mixtral", "MixtralTopKRouter", {"num_local_experts": 8}, {"k": 2}),
        *[
            ("qwen3_moe", "Qwen3MoeTopKRouter", {"norm_topk_prob": r}, {"k": 8, "renormalize": r})
            for r in (False, True)
        ],
        ("deepseek_v3", "DeepseekV3TopkRouter", {}, {"k": 8, **DEEPSEEK}),
    ],
)
def test_weights_and_gradients_are_those_of_transformers(backend, model, router, config, attrs):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers", "5.0")
    modeling = pytest.importorskip(f"transformers.models.{model}.modeling_{model}")
    config = transformers.AutoConfig.for_model(model, hidden_size=32, **config)
    layer = getattr(modeling, router)(config)
    torch.manual_seed(0)
    for values in layer.state_dict().values():
        values.normal_(0, 0.2)
    logits, weights, ids = layer(torch.randn(200, 32))
    bias = getattr(layer, "e_score_correction_bias", None)
    x = logits.detach().to(backend.name).requires_grad_()
    ours = opframe.run("moe_gate", x, None if bias is None else bias.to(x.device), **attrs)

    # DeepSeek-V3's experts come in no order, so compare a weight for every expert.
    dense = torch.zeros_like(x).scatter(1, ours.expert_ids, ours.weights).cpu()
    expected = torch.zeros_like(logits).scatter(1, ids, weights)
    upstream = torch.randn_like(logits)
    torch.testing.assert_close(dense, expected, rtol=2e-6, atol=0)
    (grad,), (expected,) = (
        torch.autograd.grad(y, source, upstream) for y, source in [(dense, x), (expected, logits)]
    )
    torch.testing.assert_close(grad.cpu(), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.large
def test_more_than_2_to_the_31_logits(cuda):
    import cupy

    logits = cupy.zeros((2**23 + 1, 256), "float16")
    logits[-1, [7, 200]] = 1
    weights, ids = opframe.run("moe_gate", logits, k=2)
    assert ids[[0, -1]].tolist() == [[0, 1], [7, 200]] and bool((weights == 0.5).all())
    upstream = cupy.zeros_like(weights)
    upstream[-1, 0] = 1
    grad = opframe.run("moe_gate_grad", logits, ids, upstream)
    assert grad[-1, [0, 7, 200]].tolist() == [0, 0.25, -0.25]
