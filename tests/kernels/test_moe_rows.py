"""moe_permute, moe_unpermute and their gradients."""

import numpy as np
import pytest

import opframe
from opframe.kernels.common.moe import sampling
from opframe.kernels.common.moe.rows import cpu as rows_cpu
from opframe.kernels.common.moe.rows import cuda as rows_cuda
from opframe.kernels.moe_route.reference import moe_route
from opframe.kernels.moe_unpermute.reference import moe_unpermute
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same

SLOTS = np.array([[2, 0], [3, -1], [1, -1]])


def check_all_four(backend, slots, width, dtype="float32", weight_dtype="float32"):
    rng = np.random.default_rng(0)
    x = sampling.eighths((len(slots), width), dtype, rng)
    y = sampling.eighths((slots.size, width), dtype, rng)
    backend.check("moe_permute", x, slots)
    backend.check("moe_permute_grad", y, slots)
    weights = sampling.eighths(slots.shape, weight_dtype, rng)
    backend.check("moe_unpermute", y, slots, weights)
    backend.check("moe_unpermute_grad", y, slots, x, weights)
    opframe.synchronize()


def random_slots(tokens, k, dtype="int64"):
    return sampling.slots(tokens, k, dtype, np.random.default_rng(tokens))


def test_permute_copies_bits_and_zeroes_the_other_rows(backend):
    bits = np.array([[0x7F800001], [0x80000000], [1]], np.uint32)  # a signalling NaN, -0, subnormal
    for dtype in (np.float32, np.int32):
        y = backend.run("moe_permute", bits.view(dtype), SLOTS)
        assert y.view(np.uint32).ravel().tolist() == [0x7F800001, 1, 0x7F800001, 0x80000000, 0, 0]


@pytest.mark.parametrize("dtype", ["bool", "float8_e4m3fn", "int16", "complex64", "complex128"])
@pytest.mark.parametrize("width", [1, 6, 16])
def test_permute_moves_any_dtype(backend, dtype, width):
    backend.check("moe_permute", np.arange(3 * width).reshape(3, -1).astype(dtype), SLOTS)


def test_a_complex_gradient_is_summed_by_parts(backend):
    y_grad = np.complex64(np.arange(6) + 1j)[:, None]
    assert backend.run("moe_permute_grad", y_grad, SLOTS).tolist() == [[2 + 2j], [3 + 1j], [1 + 1j]]


@pytest.mark.parametrize("num_rows", [4, 7, rows_cuda.MAX_ONE_BLOCK_MARK + 1])
def test_num_rows_sets_the_rows_of_y(backend, num_rows):
    y = backend.run("moe_permute", np.float32([[1], [2], [3]]), SLOTS, num_rows)
    assert y.ravel().tolist() == [1, 3, 1, 2] + [0] * (num_rows - 4)
    assert backend.run("moe_permute_grad", y, SLOTS, num_rows).tolist() == [[2], [2], [3]]
    with pytest.raises(ValueError, match=r"slots holds 3, which is neither -1 nor in \[0, 3\)"):
        backend.run("moe_permute", y[:3], SLOTS, num_rows=3)
        opframe.synchronize()


def test_a_dropped_slot_adds_nothing_even_beside_nan(backend):
    y = np.array([[1], [2], [4], [8], [np.nan], [np.nan]], np.float32)
    weights = np.array([[1, 3], [0.5, np.nan], [2, np.inf]], np.float32)
    assert backend.run("moe_unpermute", y, SLOTS, weights).tolist() == [[7], [4], [4]]
    assert backend.run("moe_unpermute", y, SLOTS).tolist() == [[5], [8], [2]]
    out_grad = np.ones((3, 1), np.float32)
    y_grad, weights_grad = backend.run("moe_unpermute_grad", y, SLOTS, out_grad, weights)
    assert y_grad.ravel().tolist() == [3, 2, 1, 0.5, 0, 0]
    assert weights_grad.tolist() == [[4, 1], [8, 0], [2, 0]]


@pytest.mark.parametrize(("dtype", "big"), [("float16", 2048), ("bfloat16", 256)])
def test_halves_are_summed_in_float32_and_rounded_once(backend, dtype, big):
    y = np.array([[big], [1], [1], [1], [1]]).astype(dtype)
    out = backend.run("moe_unpermute", y, np.arange(5, dtype=np.int32)[None])
    assert_same(out, np.array([[big + 4]]).astype(dtype))


def test_float32_weights_are_not_rounded_to_the_rows_dtype(backend):
    y, weights = np.ones((2, 8), "bfloat16"), np.array([[1 + 2**-20, -1]], np.float32)
    out = backend.run("moe_unpermute", y, np.array([[0, 1]], np.int32), weights)
    assert_same(out, np.full((1, 8), 2**-20, "bfloat16"))


@pytest.mark.parametrize("width", [0, 1, 4, 7, 12, 132, 1001, rows_cpu.SUM_COLUMNS + 4])
def test_any_width(backend, width):
    check_all_four(backend, random_slots(23, 3), width)


@pytest.mark.parametrize(
    ("tokens", "k"),
    [(0, 2), (3, 0), (1, 1), (2, 71), *((rows_cuda.MAX_ONE_BLOCK_MARK + n, 1) for n in (0, 1))],
)
def test_any_number_of_tokens_and_slots(backend, tokens, k):
    check_all_four(backend, random_slots(tokens, k), 4)


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_slots_from_any_order_of_the_experts(backend, arrange):
    *_, slots = moe_route(arrange(40_000, 64).reshape(-1, 2), 64, 500, 1)
    check_all_four(backend, slots, 8)


def test_rows_shared_among_threads(backend):
    check_all_four(backend, random_slots(300, 2), rows_cpu.MIN_BYTES_PER_THREAD // 1024)


def test_every_token_dropped(backend):
    check_all_four(backend, np.full((40, 2), -1), 12)


@pytest.mark.parametrize("width", [24, 25])
def test_halves_with_float32_weights_and_int32_slots(backend, width):
    check_all_four(backend, random_slots(23, 3, "int32"), width, "bfloat16")


@pytest.mark.parametrize("rows", [4, 9000])
def test_y_may_have_any_number_of_rows(backend, rows):
    y = sampling.eighths((rows, 4), "float32", np.random.default_rng(0))
    backend.check("moe_unpermute", y, SLOTS)
    backend.check("moe_unpermute_grad", y, SLOTS, y[:3])


def test_every_run_gives_the_same_sums(cuda):
    rng, slots = np.random.default_rng(0), random_slots(64, 8)
    y, x, weights = (rng.standard_normal(size, "f") for size in [(512, 260), (64, 260), (64, 8)])

    def run():
        out = cuda.run("moe_unpermute", y, slots, weights)
        return out, *cuda.run("moe_unpermute_grad", y, slots, x, weights)

    first = run()
    np.testing.assert_allclose(first[0], moe_unpermute(y, slots, weights), atol=1e-5)
    for _ in range(100):
        assert_same(run(), first)


@pytest.mark.parametrize("bad", [2, -2, 2**32, -(2**63)])
def test_a_slot_out_of_range_is_reported_and_dropped(backend, bad):
    slots, rows = np.array([[1, bad]]), np.array([[3], [5]], np.float32)
    for op, arguments, expected in [
        ("moe_permute", (rows[:1], slots), [0, 3]),
        ("moe_unpermute", (rows, slots), [5]),
        ("moe_unpermute_grad", (rows, slots, rows[:1], rows.T), [0, 9, 15, 0]),
    ]:
        message = rf"{op}: slots holds {bad}, .* \[0, 2\)"
        with pytest.raises(ValueError, match=message), opframe.deferred_checks():
            got = backend.run(op, *arguments)
        assert np.concatenate(got, axis=None).tolist() == expected


def test_two_tokens_may_read_one_row_but_not_write_it(backend):
    slots, rows = np.array([[1], [1]]), np.array([[3], [5]], np.float32)
    assert backend.run("moe_unpermute", rows, slots).tolist() == [[5], [5]]
    opframe.synchronize()
    for call in [("moe_permute", rows, slots), ("moe_unpermute_grad", rows, slots, rows)]:
        with pytest.raises(ValueError, match=f"{call[0]}: slots holds 1 twice"):
            backend.run(*call)
            opframe.synchronize()


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("moe_permute", [(3,)], "x must be 2-D"),
        ("moe_permute", [(4, 5)], "a row for each of the 4 of x"),
        ("moe_permute_grad", [(5, 5)], r"y_grad must have shape \(6, 5\)"),
        ("moe_unpermute", [(6, 5), (2, 3)], r"weights must have shape \(3, 2\)"),
        ("moe_unpermute_grad", [(6, 5), (3, 4)], r"out_grad must have shape \(3, 5\)"),
    ],
)
def test_shapes_that_do_not_fit_the_slots(op, shapes, message):
    first, *rest = map(np.zeros, shapes)
    with pytest.raises(ValueError, match=f"{op}: .*{message}"):
        opframe.run(op, first, SLOTS, *rest)


def test_route_permute_and_unpermute_replay_in_one_graph(cuda):
    import cupy

    rng, stream = np.random.default_rng(0), cupy.cuda.Stream()
    shape = (rows_cuda.MAX_ONE_BLOCK_MARK, 2)

    def layer():
        _, _, _, slots = opframe.run("moe_route", ids, experts, 9)
        return opframe.run("moe_unpermute", opframe.run("moe_permute", x, slots), slots, weights)

    for experts in (700, 2000):
        with stream:
            ids, x, weights = cupy.zeros(shape, "int64"), cupy.ones(shape), cupy.ones(shape)
            layer()  # Compiles, and fills CuPy's pool.
            stream.begin_capture()
            out = layer()
            graph = stream.end_capture()
            for _ in range(2):
                new_ids = rng.integers(-1, experts, shape)
                new_x, new_weights = sampling.eighths((2, *shape), "float64", rng)
                ids.set(new_ids), x.set(new_x), weights.set(new_weights)
                graph.launch()
                kept = moe_route(new_ids, experts, 9, 1)[3] >= 0
                assert np.array_equal(out.get(), new_x * (new_weights * kept).sum(1, keepdims=True))
            ids.fill(experts)
            graph.launch()
            with pytest.raises(ValueError, match=f"moe_route: expert_ids holds {experts}"):
                opframe.synchronize()


def test_torch_gradients_match_finite_differences():
    torch = pytest.importorskip("torch")
    slots = torch.from_numpy(SLOTS)

    def layer(x, weights):
        y = opframe.run("moe_permute", x, slots).cos()
        return opframe.run("moe_unpermute", y, slots, weights) + opframe.run(
            "moe_unpermute", y, slots
        )

    x, weights = np.random.default_rng(0).random((2, 3, 2))
    assert torch.autograd.gradcheck(
        layer, [torch.tensor(a, requires_grad=True) for a in (x, weights)]
    )


@pytest.mark.large
@pytest.mark.parametrize(("tokens", "width"), [(2**19 + 1, 2048), (2**30 + 1, 1)])
def test_past_2_to_the_31_elements(cuda, tokens, width):
    import cupy

    x = cupy.ones((tokens, width), "float16")
    x[-1] = 3
    slots = cupy.full((tokens, 2), -1, "int32" if width == 1 else "int64")
    last = min(2 * tokens, 2**31) - 1
    slots[-1, 1] = last
    y = opframe.run("moe_permute", x, slots)
    assert (y[last, -1].item(), y[last - 1, -1].item()) == (3, 0)
    del x
    assert opframe.run("moe_unpermute", y, slots)[-2:, -1].tolist() == [0, 3]
    opframe.synchronize()


@pytest.mark.large
def test_gradients_past_2_to_the_31_elements(cuda):
    import cupy

    y, slots = cupy.zeros((2**20 + 1, 2048), "float16"), cupy.array([[2**20]])
    y[-1] = 0.5
    out_grad, weights = cupy.ones((1, 2048), "float16"), cupy.full((1, 1), 3, "float16")
    y_grad, weights_grad = opframe.run("moe_unpermute_grad", y, slots, out_grad, weights)
    assert (y_grad[-2:, -1].tolist(), weights_grad.item()) == ([0, 3], 1024)
