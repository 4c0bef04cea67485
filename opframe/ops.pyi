# Generated from registry.yaml by `python -m opframe.tools.stubs`.

from collections.abc import Callable, Sequence
from typing import Any

# Ops that are added while a program runs.
def __getattr__(name: str) -> Callable[..., Any]: ...
def add_n(
    inputs: Sequence[Any] | Any,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Sum a list of arrays of one shape and dtype, left to right, in one pass.

    Args:
        inputs (list of arrays of float16, bfloat16, float32, float64, int32, int64, int8, int16,
            uint8, uint16, uint32, uint64, bool, complex64, complex128)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def add_n_grad(
    inputs: Sequence[Any] | Any,
    out_grad: Any,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of add_n, which is out_grad for each input.

    Args:
        inputs (list of arrays of float16, bfloat16, float32, float64, int32, int64, int8, int16,
            uint8, uint16, uint32, uint64, bool, complex64, complex128)
        out_grad (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8,
            uint16, uint32, uint64, bool, complex64, complex128)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        inputs_grad (list of arrays)
    """

def assign_pos(
    x: Any,
    cum_count: Any,
    eff_num_len: int,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The flat positions in x, grouped by expert and ascending within each, padded with -1.

    Args:
        x (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        cum_count (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        eff_num_len (int)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def bincount(
    x: Any,
    weights: Any = None,
    minlength: int = 0,
    name: str | None = None,
    *,
    length: int | None = None,
    deterministic: bool = False,
    axis: int | None = None,
    out: Any = None,
) -> Any:
    """Count how often each non-negative integer occurs, or sum its weights.

    Args:
        x (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool)
        weights (optional array of float16, bfloat16, float32, float64, int32, int64, int8, int16,
            uint8, uint16, uint32, uint64, bool)
        minlength (int): The fewest bins to give.
        length (int | None): Exactly this many bins, so that no size is read back from the GPU.
        deterministic (bool): Give weighted sums the same bits on every run.
        axis (int | None): Count each row along it apart, and put the bins in its place.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def histogram(
    input: Any,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Any = None,
    density: bool = False,
    name: str | None = None,
    *,
    deterministic: bool = False,
    axis: int | None = None,
    out: Any = None,
) -> Any:
    """Count the values, or sum their weights, in bins of equal width between min and max.

    Args:
        input (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8,
            uint16, uint32, uint64, bool)
        weight (optional array of float16, bfloat16, float32, float64, int32, int64, int8, int16,
            uint8, uint16, uint32, uint64, bool)
        bins (int)
        min (float): If min equals max, the range is that of the data.
        max (float)
        density (bool): Scale the bins so that their area is 1.
        deterministic (bool): Give weighted sums the same bits on every run.
        axis (int | None): Count each row along it apart, and put the bins in its place.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def limit_by_capacity(
    expert_count: Any,
    capacity: Any,
    n_worker: int,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Cut each worker's token counts to what the workers before it left of each expert's capacity.

    Args:
        expert_count (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        capacity (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        n_worker (int)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def mode(
    x: Any,
    axis: int = -1,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The most frequent value along an axis (the smallest, in a tie) and its last position.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        axis (int)
        keepdim (bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (array)
    """

def mode_grad(
    x: Any,
    indices: Any,
    out_grad: Any,
    axis: int = -1,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of mode, which is zeros shaped like x, with out_grad at indices.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        indices (array of int64)
        out_grad (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8,
            uint16, uint32, uint64, bool)
        axis (int)
        keepdim (bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def moe_permute(
    x: Any,
    slots: Any,
    name: str | None = None,
    *,
    num_rows: int | None = None,
    out: Any = None,
) -> Any:
    """Copy each token's row to its slots; the other rows are zero.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2)
        slots (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        num_rows (int | None): The rows of y, if not one for each slot.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        y (array)
    """

def moe_permute_grad(
    y_grad: Any,
    slots: Any,
    name: str | None = None,
    *,
    num_rows: int | None = None,
    out: Any = None,
) -> Any:
    """The gradient of moe_permute.

    Args:
        y_grad (array of float16, bfloat16, float32, float64, complex64, complex128)
        slots (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        num_rows (int | None): The rows of y, if not one for each slot.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def moe_route(
    expert_ids: Any,
    num_experts: int,
    capacity: int | None = None,
    name: str | None = None,
    *,
    align: int = 1,
    out: Any = None,
) -> Any:
    """Group tokens by expert, earlier tokens first, keeping at most capacity for each.

    Args:
        expert_ids (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        num_experts (int)
        capacity (int | None)
        align (int): Start each expert's rows at a multiple of this.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        counts (array)
        offsets (array)
        order (array)
        slots (array)
    """

def moe_unpermute(
    y: Any,
    slots: Any,
    weights: Any = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Sum the rows at each token's slots, times their weights.

    Args:
        y (array of float16, bfloat16, float32, float64)
        slots (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        weights (optional array of float16, bfloat16, float32, float64)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def moe_unpermute_grad(
    y: Any,
    slots: Any,
    out_grad: Any,
    weights: Any = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradients of moe_unpermute.

    Args:
        y (array of float16, bfloat16, float32, float64)
        slots (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        out_grad (array of float16, bfloat16, float32, float64)
        weights (optional array of float16, bfloat16, float32, float64)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        y_grad (array)
        weights_grad (optional array)
    """

def number_count(
    numbers: Any,
    upper_range: int,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Count the tokens of each expert. Values outside [0, upper_range) are ignored.

    Args:
        numbers (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool)
        upper_range (int): The number of experts.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def prune_gate_by_capacity(
    gate_idx: Any,
    expert_count: Any,
    n_expert: int,
    n_worker: int,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Keep the first expert_count[e] tokens of each expert e, and set the rest to -1.

    Args:
        gate_idx (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        expert_count (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        n_expert (int)
        n_worker (int)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def random_routing(
    prob: Any,
    topk_value: Any,
    topk_idx: Any,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Drop a token's second expert where twice its gate is less than prob.

    Args:
        prob (array of float16, bfloat16, float32, float64)
        topk_value (array of float16, bfloat16, float32, float64)
        topk_idx (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def repeat_interleave(
    x: Any,
    repeats: Any,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
    out: Any = None,
) -> Any:
    """Repeat each slice along an axis, or each element of the flattened x.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2)
        repeats (int)
        axis (int | None)
        output_size (int | None)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def repeat_interleave_grad(
    x: Any,
    out_grad: Any,
    repeats: int,
    axis: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of repeat_interleave.

    Args:
        x (array of float16, bfloat16, float32, float64, complex64, complex128)
        out_grad (array of float16, bfloat16, float32, float64, complex64, complex128)
        repeats (int)
        axis (int | None)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def repeat_interleave_with_tensor_index(
    x: Any,
    repeats: Any,
    axis: int | None = None,
    output_size: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Repeat each slice along an axis as often as its own count says, or one count for all.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2)
        repeats (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        axis (int | None)
        output_size (int | None): The sum of repeats, so that no size is read back from the GPU.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def repeat_interleave_with_tensor_index_grad(
    x: Any,
    repeats: Any,
    out_grad: Any,
    axis: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of repeat_interleave_with_tensor_index.

    Args:
        x (array of float16, bfloat16, float32, float64, complex64, complex128)
        repeats (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        out_grad (array of float16, bfloat16, float32, float64, complex64, complex128)
        axis (int | None)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def segment_pool(
    x: Any,
    segment_ids: Any,
    pooltype: str = "SUM",
    name: str | None = None,
    *,
    num_segments: int | None = None,
    sorted: bool = True,
    out: Any = None,
) -> Any:
    """Reduce the rows of x that share a segment id. A segment with no rows gives zeros.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        segment_ids (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        pooltype (str): SUM, MEAN, MAX or MIN.
        num_segments (int | None): Exactly this many rows, so that no size is read back from the
            GPU.
        sorted (bool): False takes ids in any order.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def segment_pool_grad(
    x: Any,
    segment_ids: Any,
    out: Any,
    out_grad: Any,
    pooltype: str = "SUM",
    name: str | None = None,
    *,
    sorted: bool = True,
) -> Any:
    """The gradient of segment_pool.

    Args:
        x (array of float16, bfloat16, float32, float64)
        segment_ids (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        out (array of float16, bfloat16, float32, float64)
        out_grad (array of float16, bfloat16, float32, float64)
        pooltype (str)
        sorted (bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.

    Returns:
        x_grad (array)
    """

def shard_index(
    input: Any,
    index_num: int,
    nshards: int,
    shard_id: int,
    ignore_value: int = -1,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Turn global ids into one shard's local ids, and the other shards' into ignore_value.

    Args:
        input (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        index_num (int): Ids lie in [0, index_num).
        nshards (int)
        shard_id (int)
        ignore_value (int)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def unique_consecutive(
    x: Any,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Keep the first of each run of equal elements, or of equal slices along an axis.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        return_inverse (bool)
        return_counts (bool)
        axis (int | None)
        dtype (numpy.dtype): Of index and counts: int32 or int64.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        index (optional array): Each element's run, if return_inverse.
        counts (optional array): Each run's length, if return_counts.
    """
