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

def bincount_grad(
    x: Any,
    weights: Any,
    out_grad: Any,
    axis: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of bincount, which for each weight is that of its bin.

    Args:
        x (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool)
        weights (array of float16, bfloat16, float32, float64)
        out_grad (array of float32, float64)
        axis (int | None)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        weights_grad (array)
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

def index_add(
    x: Any,
    index: Any,
    axis: int,
    value: Any,
    alpha: int | float = 1,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Add the slices of alpha * value to those of x that index names along an axis.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128)
        index (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        value (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8,
            uint16, uint32, uint64, bool, complex64, complex128)
        axis (int)
        alpha (int | float)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def index_add_grad(
    index: Any,
    value: Any,
    out_grad: Any,
    axis: int,
    alpha: int | float = 1,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradients of index_add, which are out_grad, and alpha times its slices at index.

    Args:
        index (array of int32, int64, int8, int16, uint8, uint16, uint32, uint64)
        value (array of float16, bfloat16, float32, float64, complex64, complex128)
        out_grad (array of float16, bfloat16, float32, float64, complex64, complex128)
        axis (int)
        alpha (int | float)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
        value_grad (array)
    """

def kthvalue(
    x: Any,
    k: int,
    axis: int | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The kth smallest value along an axis, and the first position that holds it.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        k (int): 1 is the smallest.
        axis (int | None): None is the last.
        keepdim (bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (array)
    """

def kthvalue_grad(
    x: Any,
    indices: Any,
    out_grad: Any,
    k: int,
    axis: int | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of kthvalue, which is zeros shaped like x, with out_grad at indices.

    Args:
        x (array of float16, bfloat16, float32, float64)
        indices (array of int64)
        out_grad (array of float16, bfloat16, float32, float64)
        k (int): 1 is the smallest.
        axis (int | None): None is the last.
        keepdim (bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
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

def masked_select(
    x: Any,
    mask: Any,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The elements of x where mask is true, in row-major order. The two are broadcast together.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2)
        mask (array of bool)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def masked_select_grad(
    x: Any,
    mask: Any,
    out_grad: Any,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of masked_select, which is out_grad put back, summed where x was broadcast.

    Args:
        x (array of float16, bfloat16, float32, float64, complex64, complex128)
        mask (array of bool)
        out_grad (array of float16, bfloat16, float32, float64, complex64, complex128)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def median(
    x: Any,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The middle value along some axes. A row with a NaN gives NaN.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        mode (str): avg is the mean of the two middle values, and min the lower one.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (optional array): The value's first position, if mode is min and axis is an int.
    """

def median_grad(
    x: Any,
    out_grad: Any,
    indices: Any = None,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of median, which goes to the middle values.

    Args:
        x (array of float16, bfloat16, float32, float64)
        out_grad (array of float16, bfloat16, float32, float64)
        indices (optional array of int64): They save selecting again.
        axis (int | list[int] | None)
        keepdim (bool)
        mode (str)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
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

def moe_gate(
    logits: Any,
    k: int,
    bias: Any = None,
    scoring: str = "softmax",
    renormalize: bool = True,
    num_groups: int = 1,
    top_groups: int = 1,
    scale: float = 1.0,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Each token's k best experts, best first, and their weights.

    Args:
        logits (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8,
            uint16, uint32, uint64, bool)
        bias (optional array of float16, bfloat16, float32, float64, int32, int64): Added to the
            scores to choose experts, and left out of the weights.
        k (int)
        scoring (str): softmax or sigmoid.
        renormalize (bool): Divide a token's weights by their sum.
        num_groups (int)
        top_groups (int): Experts come only from this many of the groups.
        scale (float)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        weights (array)
        expert_ids (array)
    """

def moe_gate_grad(
    logits: Any,
    expert_ids: Any,
    weights_grad: Any,
    scoring: str = "softmax",
    renormalize: bool = True,
    scale: float = 1.0,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of moe_gate.

    Args:
        logits (array of float16, bfloat16, float32, float64)
        expert_ids (array of int64)
        weights_grad (array of float32)
        scoring (str): softmax or sigmoid.
        renormalize (bool): Divide a token's weights by their sum.
        scale (float)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        logits_grad (array)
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

def nanmedian(
    x: Any,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The middle value along some axes, of those that are not NaN.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        mode (str): avg is the mean of the two middle values, and min the lower one.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (optional array): The value's first position, if mode is min and axis is an int.
    """

def nanmedian_grad(
    x: Any,
    out_grad: Any,
    indices: Any = None,
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of nanmedian, which goes to the middle values.

    Args:
        x (array of float16, bfloat16, float32, float64)
        out_grad (array of float16, bfloat16, float32, float64)
        indices (optional array of int64): They save selecting again.
        axis (int | list[int] | None)
        keepdim (bool)
        mode (str)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def nanquantile(
    x: Any,
    q: float | Sequence[float],
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The values at the fractions q of each sorted row, without its NaNs.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        q (float | list[float]): A list gives the result a leading axis.
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        interpolation (str): linear, lower, higher, nearest or midpoint.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def nanquantile_grad(
    x: Any,
    out_grad: Any,
    q: float | Sequence[float],
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of nanquantile, which goes to the values either side of each result.

    Args:
        x (array of float16, bfloat16, float32, float64)
        out_grad (array of float32, float64)
        q (float | list[float]): A list gives the result a leading axis.
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        interpolation (str): linear, lower, higher, nearest or midpoint.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def nonzero(
    x: Any,
    as_tuple: bool = False,
    length: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The positions of the elements that are not zero, in row-major order.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2)
        as_tuple (bool): Give an array for each axis, not a row for each position.
        length (int | None): Exactly this many positions, padded with -1, so that no size is read
            back from the GPU.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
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

def quantile(
    x: Any,
    q: float | Sequence[float],
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The values at the fractions q of each sorted row. A row with a NaN gives NaN.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        q (float | list[float]): A list gives the result a leading axis.
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        interpolation (str): linear, lower, higher, nearest or midpoint.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
    """

def quantile_grad(
    x: Any,
    out_grad: Any,
    q: float | Sequence[float],
    axis: int | Sequence[int] | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of quantile, which goes to the values either side of each result.

    Args:
        x (array of float16, bfloat16, float32, float64)
        out_grad (array of float32, float64)
        q (float | list[float]): A list gives the result a leading axis.
        axis (int | list[int] | None): None is all axes.
        keepdim (bool)
        interpolation (str): linear, lower, higher, nearest or midpoint.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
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

def topk(
    x: Any,
    k: int,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The k largest or smallest values along an axis, and their positions. Earlier ones win ties.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        k (int)
        axis (int | None): None is the last.
        largest (bool)
        sorted (bool): If false, the k may come in any order.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (array)
    """

def topk_grad(
    x: Any,
    indices: Any,
    out_grad: Any,
    k: int,
    axis: int | None = None,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The gradient of topk, which is zeros shaped like x, with out_grad at indices.

    Args:
        x (array of float16, bfloat16, float32, float64)
        indices (array of int64)
        out_grad (array of float16, bfloat16, float32, float64)
        k (int)
        axis (int | None)
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        x_grad (array)
    """

def unique(
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    sorted: bool = True,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The distinct elements, or the distinct slices along an axis. Each NaN is its own value.

    Args:
        x (array of float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16,
            uint32, uint64, bool)
        return_index (bool)
        return_inverse (bool)
        return_counts (bool)
        axis (int | None)
        dtype (numpy.dtype): Of indices, inverse and counts: int32 or int64.
        sorted (bool): Ascending, or else in order of first appearance.
        name (str | None): Accepted as Paddle accepts it, and ignored.
        out (optional): An array to write the result to, or a tuple of them.

    Returns:
        out (array)
        indices (optional array): Each value's first position, if return_index.
        inverse (optional array): Each element's place in out, flat, if return_inverse.
        counts (optional array): How often each value occurs, if return_counts.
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
