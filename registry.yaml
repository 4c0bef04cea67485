# The built-in ops. Each has a folder under kernels/; docs/registry.md explains the keys.
# The anchors on lists of dtypes have the names of the sets in kernels/common/dtypes.py.
format: 1
# The ops of 0.1. Every other one gives way to a user's op of its name, so never add to this list.
reserved: [bincount, number_count, add_n, add_n_grad, shard_index, mode, mode_grad, assign_pos,
  limit_by_capacity, prune_gate_by_capacity, random_routing, moe_route, moe_permute,
  moe_permute_grad, moe_unpermute, moe_unpermute_grad, histogram, repeat_interleave,
  repeat_interleave_grad, repeat_interleave_with_tensor_index,
  repeat_interleave_with_tensor_index_grad, unique_consecutive, segment_pool, segment_pool_grad]
ops:
  bincount:
    doc: Count how often each non-negative integer occurs, or sum its weights.
    inputs:
      x: {dtypes: &countable [int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool], legacy: X}
      weights: {dtypes: &ordered [float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool], optional: true, legacy: Weights}
    attrs:
      minlength: {type: int, default: 0, ge: 0, doc: The fewest bins to give.}
      length: {type: int, nullable: true, default: null, ge: 0, doc: "Exactly this many bins, so that no size is read back from the GPU."}
      deterministic: {type: bool, default: false, doc: Give weighted sums the same bits on every run.}
      axis: {type: int, nullable: true, default: null, doc: "Count each row along it apart, and put the bins in its place."}
    outputs:
      out: {legacy: Out}
    order: [x, weights, minlength]
    tags: [dynamic_shape, nondeterministic]
    backward: bincount_grad
    size: length
    batch: {axis: axis, flattens: true}
    additive: true

  bincount_grad:
    doc: The gradient of bincount, which for each weight is that of its bin.
    inputs:
      x: {dtypes: *countable}
      weights: {dtypes: &floats [float16, bfloat16, float32, float64], no_need_buffer: true}
      out_grad: {dtypes: [float32, float64]}
    attrs:
      axis: {type: int, nullable: true, default: null}
    outputs:
      weights_grad: {}
    dispatch: weights
    tags: [backward]
    batch: {axis: axis, flattens: true}

  number_count:
    doc: Count the tokens of each expert. Values outside [0, upper_range) are ignored.
    inputs:
      numbers: {dtypes: *countable, legacy: gate_idx}
    attrs:
      upper_range: {type: int, ge: 0, doc: The number of experts.}
    outputs:
      out: {legacy: Out}
    additive: true

  add_n:
    doc: Sum a list of arrays of one shape and dtype, left to right, in one pass.
    inputs:
      inputs: {dtypes: &summable [float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool, complex64, complex128], list: true, legacy: X}
    outputs:
      out: {legacy: Out}
    tags: [inplace]
    backward: add_n_grad
    legacy: sum
    batch: {}
    autocast: promote

  add_n_grad:
    doc: The gradient of add_n, which is out_grad for each input.
    inputs:
      inputs: {dtypes: *summable, list: true, no_need_buffer: true}
      out_grad: {dtypes: *summable}
    outputs:
      inputs_grad: {list: true}
    dispatch: out_grad
    tags: [backward, view, identity]
    batch: {}

  shard_index:
    doc: Turn global ids into one shard's local ids, and the other shards' into ignore_value.
    inputs:
      input: {dtypes: &integers [int32, int64, int8, int16, uint8, uint16, uint32, uint64], legacy: X}
    attrs:
      index_num: {type: int, gt: 0, doc: "Ids lie in [0, index_num)."}
      nshards: {type: int, gt: 0}
      shard_id: {type: int}
      ignore_value: {type: int, default: -1}
    outputs:
      out: {legacy: Out}
    tags: [inplace]
    batch: {}

  mode:
    doc: The most frequent value along an axis (the smallest, in a tie) and its last position.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs:
      axis: {type: int, default: -1}
      keepdim: {type: bool, default: false}
    outputs:
      out: {legacy: Out}
      indices: {legacy: Indices}
    backward: mode_grad
    batch: {axis: axis}

  mode_grad:
    doc: The gradient of mode, which is zeros shaped like x, with out_grad at indices.
    inputs:
      x: {dtypes: *ordered, no_need_buffer: true}
      indices: {dtypes: [int64]}
      out_grad: {dtypes: *ordered}
    attrs:
      axis: {type: int, default: -1}
      keepdim: {type: bool, default: false}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    batch: {axis: axis}

  topk:
    doc: The k largest or smallest values along an axis, and their positions. Earlier ones win ties.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs:
      k: {type: int, ge: 0, legacy_tensor: K}
      axis: {type: int, nullable: true, default: null, doc: None is the last.}
      largest: {type: bool, default: true}
      sorted: {type: bool, default: true, doc: "If false, the k may come in any order."}
    outputs:
      out: {legacy: Out}
      indices: {legacy: Indices}
    backward: topk_grad
    legacy: top_k_v2
    batch: {axis: axis}

  topk_grad:
    doc: The gradient of topk, which is zeros shaped like x, with out_grad at indices.
    inputs: &topk_grad_inputs
      x: {dtypes: *floats, no_need_buffer: true}
      indices: {dtypes: [int64]}
      out_grad: {dtypes: *floats}
    attrs:
      k: {type: int, ge: 0}
      axis: {type: int, nullable: true, default: null}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    batch: {axis: axis}

  kthvalue:
    doc: The kth smallest value along an axis, and the first position that holds it.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs: &kthvalue_attrs
      k: {type: int, ge: 1, doc: 1 is the smallest.}
      axis: {type: int, nullable: true, default: null, doc: None is the last.}
      keepdim: {type: bool, default: false}
    outputs:
      out: {legacy: Out}
      indices: {legacy: Indices}
    backward: kthvalue_grad
    batch: {axis: axis}

  kthvalue_grad:
    doc: The gradient of kthvalue, which is zeros shaped like x, with out_grad at indices.
    inputs: *topk_grad_inputs
    attrs: *kthvalue_attrs
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    batch: {axis: axis}

  median:
    doc: The middle value along some axes. A row with a NaN gives NaN.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs: &median_attrs
      axis: {type: "int | list[int]", nullable: true, default: null, doc: None is all axes.}
      keepdim: {type: bool, default: false}
      mode: {type: str, default: avg, default_with_aliases: min, doc: "avg is the mean of the two middle values, and min the lower one."}
    outputs:
      out: {legacy: Out}
      indices: {optional: true, doc: "The value's first position, if mode is min and axis is an int."}
    backward: median_grad
    batch: {axis: axis, flattens: true}

  median_grad:
    doc: The gradient of median, which goes to the middle values.
    inputs:
      x: {dtypes: *floats}
      out_grad: {dtypes: *floats}
      indices: {dtypes: [int64], optional: true, doc: They save selecting again.}
    attrs:
      axis: {type: "int | list[int]", nullable: true, default: null}
      keepdim: {type: bool, default: false}
      mode: {type: str, default: avg}
    outputs:
      x_grad: {}
    tags: [backward]
    batch: {axis: axis, flattens: true}

  nanmedian:
    doc: The middle value along some axes, of those that are not NaN.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs: *median_attrs
    outputs:
      out: {legacy: Out}
      indices: {optional: true, doc: "The value's first position, if mode is min and axis is an int."}
    backward: nanmedian_grad
    batch: {axis: axis, flattens: true}

  nanmedian_grad:
    doc: The gradient of nanmedian, which goes to the middle values.
    inputs:
      x: {dtypes: *floats}
      out_grad: {dtypes: *floats}
      indices: {dtypes: [int64], optional: true, doc: They save selecting again.}
    attrs:
      axis: {type: "int | list[int]", nullable: true, default: null}
      keepdim: {type: bool, default: false}
      mode: {type: str, default: avg}
    outputs:
      x_grad: {}
    tags: [backward]
    batch: {axis: axis, flattens: true}

  quantile:
    doc: The values at the fractions q of each sorted row. A row with a NaN gives NaN.
    inputs:
      x: {dtypes: *ordered}
    attrs: &quantile_attrs
      q: {type: "float | list[float]", ge: 0, le: 1, doc: A list gives the result a leading axis.}
      axis: {type: "int | list[int]", nullable: true, default: null, doc: None is all axes.}
      keepdim: {type: bool, default: false}
      interpolation: {type: str, default: linear, doc: "linear, lower, higher, nearest or midpoint."}
    outputs:
      out: {}
    backward: quantile_grad
    batch: {axis: axis, flattens: true}

  quantile_grad:
    doc: The gradient of quantile, which goes to the values either side of each result.
    inputs:
      x: {dtypes: *floats}
      out_grad: {dtypes: [float32, float64]}
    attrs: *quantile_attrs
    outputs:
      x_grad: {}
    tags: [backward]
    batch: {axis: axis, flattens: true}

  nanquantile:
    doc: The values at the fractions q of each sorted row, without its NaNs.
    inputs:
      x: {dtypes: *ordered}
    attrs: *quantile_attrs
    outputs:
      out: {}
    backward: nanquantile_grad
    batch: {axis: axis, flattens: true}

  nanquantile_grad:
    doc: The gradient of nanquantile, which goes to the values either side of each result.
    inputs:
      x: {dtypes: *floats}
      out_grad: {dtypes: [float32, float64]}
    attrs: *quantile_attrs
    outputs:
      x_grad: {}
    tags: [backward]
    batch: {axis: axis, flattens: true}

  assign_pos:
    doc: The flat positions in x, grouped by expert and ascending within each, padded with -1.
    inputs:
      x: {dtypes: *integers, legacy: X}
      cum_count: {dtypes: *integers}
    attrs:
      eff_num_len: {type: int, ge: 0}
    outputs:
      out: {legacy: Out}

  limit_by_capacity:
    doc: Cut each worker's token counts to what the workers before it left of each expert's capacity.
    inputs:
      expert_count: {dtypes: *integers}
      capacity: {dtypes: *integers}
    attrs:
      n_worker: {type: int, ge: 1}
    outputs:
      out: {legacy: Out}

  prune_gate_by_capacity:
    doc: Keep the first expert_count[e] tokens of each expert e, and set the rest to -1.
    inputs:
      gate_idx: {dtypes: *integers, legacy: GateIdx}
      expert_count: {dtypes: *integers, legacy: ExpertCount}
    attrs:
      n_expert: {type: int, ge: 0}
      n_worker: {type: int, ge: 1}
    outputs:
      out: {legacy: NewGateIdx}

  random_routing:
    doc: Drop a token's second expert where twice its gate is less than prob.
    inputs:
      prob: {dtypes: *floats, legacy: Prob}
      topk_value: {dtypes: *floats, legacy: TopK_Value}
      topk_idx: {dtypes: *integers, legacy: TopK_Idx}
    outputs:
      out: {legacy: Out}
    tags: [inplace]
    batch: {rows: 0}
    autocast: promote

  moe_gate:
    doc: Each token's k best experts, best first, and their weights.
    inputs:
      logits: {dtypes: *ordered}
      bias: {dtypes: [float16, bfloat16, float32, float64, int32, int64], optional: true, doc: "Added to the scores to choose experts, and left out of the weights."}
    attrs:
      k: {type: int, ge: 0}
      scoring: &gate_scoring {type: str, default: softmax, doc: softmax or sigmoid.}
      renormalize: &gate_renormalize {type: bool, default: true, doc: Divide a token's weights by their sum.}
      num_groups: {type: int, default: 1, ge: 1}
      top_groups: {type: int, default: 1, ge: 1, doc: Experts come only from this many of the groups.}
      scale: &gate_scale {type: float, default: 1.0, ge: -3.4e38, le: 3.4e38}
    outputs:
      weights: {}
      expert_ids: {}
    order: [logits, k, bias, scoring, renormalize, num_groups, top_groups, scale]
    tags: [approximate]
    backward: moe_gate_grad
    batch: {rows: 0, shared: [bias]}

  moe_gate_grad:
    doc: The gradient of moe_gate.
    inputs:
      logits: {dtypes: *floats}
      expert_ids: {dtypes: [int64]}
      weights_grad: {dtypes: [float32]}
    attrs:
      scoring: *gate_scoring
      renormalize: *gate_renormalize
      scale: *gate_scale
    outputs:
      logits_grad: {}
    tags: [backward, approximate]
    batch: {rows: 0}

  moe_route:
    doc: Group tokens by expert, earlier tokens first, keeping at most capacity for each.
    inputs:
      expert_ids: {dtypes: *integers}
    attrs:
      num_experts: {type: int, ge: 1}
      capacity: {type: int, nullable: true, default: null, ge: 0}
      align: {type: int, default: 1, ge: 1, doc: Start each expert's rows at a multiple of this.}
    outputs:
      counts: {}
      offsets: {}
      order: {}
      slots: {}
    order: [expert_ids, num_experts, capacity]

  moe_permute:
    doc: Copy each token's row to its slots; the other rows are zero.
    inputs:
      x: {dtypes: &movable [float16, bfloat16, float32, float64, int32, int64, int8, int16, uint8, uint16, uint32, uint64, bool, complex64, complex128, float8_e4m3fn, float8_e5m2]}
      slots: {dtypes: *integers}
    attrs: &moe_permute_attrs
      num_rows: {type: int, nullable: true, default: null, ge: 0, doc: "The rows of y, if not one for each slot."}
    outputs:
      y: {}
    order: [x, slots]
    backward: moe_permute_grad
    batch: {rows: 1, shared: [slots]}

  moe_permute_grad:
    doc: The gradient of moe_permute.
    inputs:
      y_grad: {dtypes: &inexact [float16, bfloat16, float32, float64, complex64, complex128]}
      slots: {dtypes: *integers}
    attrs: *moe_permute_attrs
    outputs:
      x_grad: {}
    order: [y_grad, slots]
    tags: [backward]
    batch: {rows: 1, shared: [slots]}
    tangent: moe_permute

  moe_unpermute:
    doc: Sum the rows at each token's slots, times their weights.
    inputs:
      y: {dtypes: *floats}
      slots: {dtypes: *integers}
      weights: {dtypes: *floats, optional: true}
    outputs:
      out: {}
    backward: moe_unpermute_grad
    batch: {rows: 1, shared: [slots, weights]}

  moe_unpermute_grad:
    doc: The gradients of moe_unpermute.
    inputs:
      y: {dtypes: *floats}
      slots: {dtypes: *integers}
      out_grad: {dtypes: *floats}
      weights: {dtypes: *floats, optional: true}
    outputs:
      y_grad: {}
      weights_grad: {optional: true}
    tags: [backward]
    batch: {rows: 1, shared: [slots, weights]}

  histogram:
    doc: Count the values, or sum their weights, in bins of equal width between min and max.
    inputs:
      input: {dtypes: *ordered, legacy: X}
      weight: {dtypes: *ordered, optional: true, legacy: Weight}
    attrs:
      bins: {type: int, default: 100, ge: 1}
      min: {type: float, default: 0.0, doc: "If min equals max, the range is that of the data."}
      max: {type: float, default: 0.0}
      density: {type: bool, default: false, doc: Scale the bins so that their area is 1.}
      deterministic: {type: bool, default: false, doc: Give weighted sums the same bits on every run.}
      axis: {type: int, nullable: true, default: null, doc: "Count each row along it apart, and put the bins in its place."}
    outputs:
      out: {legacy: Out}
    order: [input, bins, min, max, weight, density]
    tags: [nondeterministic]
    batch: {axis: axis, flattens: true}
    additive: has_fixed_bins

  repeat_interleave:
    doc: Repeat each slice along an axis, or each element of the flattened x.
    inputs:
      x: {dtypes: *movable, legacy: X}
    attrs:
      repeats: {type: int, ge: 0, legacy: Repeats, legacy_tensor: RepeatsTensor, if_array: repeat_interleave_with_tensor_index}
      axis: {type: int, nullable: true, default: null, legacy: dim}
      output_size: {type: int, nullable: true, default: null, ge: 0}
    outputs:
      out: {legacy: Out}
    order: [x, repeats, axis]
    backward: repeat_interleave_grad
    batch: {axis: axis, flattens: true}

  repeat_interleave_grad:
    doc: The gradient of repeat_interleave.
    inputs:
      x: {dtypes: *inexact, no_need_buffer: true}
      out_grad: {dtypes: *inexact}
    attrs:
      repeats: {type: int, ge: 0}
      axis: {type: int, nullable: true, default: null}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    batch: {axis: axis, flattens: true}
    tangent: repeat_interleave

  repeat_interleave_with_tensor_index:
    doc: Repeat each slice along an axis as often as its own count says, or one count for all.
    inputs:
      x: {dtypes: *movable, legacy: X}
      repeats: {dtypes: *integers, legacy: RepeatTensor}
    attrs:
      axis: {type: int, nullable: true, default: null, legacy: dim}
      output_size: {type: int, nullable: true, default: null, ge: 0, doc: "The sum of repeats, so that no size is read back from the GPU."}
    outputs:
      out: {legacy: Out}
    tags: [dynamic_shape]
    backward: repeat_interleave_with_tensor_index_grad
    size: output_size
    batch: {axis: axis, flattens: true, shared: [repeats]}

  repeat_interleave_with_tensor_index_grad:
    doc: The gradient of repeat_interleave_with_tensor_index.
    inputs:
      x: {dtypes: *inexact, no_need_buffer: true}
      repeats: {dtypes: *integers}
      out_grad: {dtypes: *inexact}
    attrs:
      axis: {type: int, nullable: true, default: null}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    batch: {axis: axis, flattens: true, shared: [repeats]}

  unique_consecutive:
    doc: Keep the first of each run of equal elements, or of equal slices along an axis.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs:
      return_inverse: {type: bool, default: false}
      return_counts: {type: bool, default: false}
      axis: {type: int, nullable: true, default: null, legacy: dim}
      dtype: {type: dtype, default: int64, doc: "Of index and counts: int32 or int64."}
    outputs:
      out: {legacy: Out}
      index: {optional: true, legacy: Index, doc: "Each element's run, if return_inverse."}
      counts: {optional: true, legacy: Counts, doc: "Each run's length, if return_counts."}
    tags: [dynamic_shape]

  unique:
    doc: The distinct elements, or the distinct slices along an axis. Each NaN is its own value.
    inputs:
      x: {dtypes: *ordered, legacy: X}
    attrs:
      return_index: {type: bool, default: false}
      return_inverse: {type: bool, default: false}
      return_counts: {type: bool, default: false}
      axis: {type: int, nullable: true, default: null}
      dtype: {type: dtype, default: int64, doc: "Of indices, inverse and counts: int32 or int64."}
      sorted: {type: bool, default: true, legacy: is_sorted, doc: "Ascending, or else in order of first appearance."}
    outputs:
      out: {legacy: Out}
      indices: {optional: true, legacy: Indices, doc: "Each value's first position, if return_index."}
      inverse: {optional: true, legacy: Index, doc: "Each element's place in out, flat, if return_inverse."}
      counts: {optional: true, legacy: Counts, doc: "How often each value occurs, if return_counts."}
    tags: [dynamic_shape]

  nonzero:
    doc: The positions of the elements that are not zero, in row-major order.
    inputs:
      x: {dtypes: *movable, legacy: Condition}
    attrs:
      as_tuple: {type: bool, default: false, doc: "Give an array for each axis, not a row for each position."}
      length: {type: int, nullable: true, default: null, ge: 0, doc: "Exactly this many positions, padded with -1, so that no size is read back from the GPU."}
    outputs:
      out: {legacy: Out, tuple_if: as_tuple}
    tags: [dynamic_shape]
    legacy: where_index
    size: length

  masked_select:
    doc: The elements of x where mask is true, in row-major order. The two are broadcast together.
    inputs:
      x: {dtypes: *movable, legacy: X}
      mask: {dtypes: [bool], legacy: Mask}
    outputs:
      out: {legacy: Y}
    tags: [dynamic_shape]
    backward: masked_select_grad

  masked_select_grad:
    doc: The gradient of masked_select, which is out_grad put back, summed where x was broadcast.
    inputs:
      x: {dtypes: *inexact, no_need_buffer: true}
      mask: {dtypes: [bool]}
      out_grad: {dtypes: *inexact}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
    tangent: masked_select

  segment_pool:
    doc: Reduce the rows of x that share a segment id. A segment with no rows gives zeros.
    inputs:
      x: {dtypes: *ordered, legacy: X}
      segment_ids: {dtypes: *integers, legacy: SegmentIds}
    attrs:
      pooltype: {type: str, default: SUM, doc: "SUM, MEAN, MAX or MIN."}
      num_segments: {type: int, nullable: true, default: null, ge: 0, doc: "Exactly this many rows, so that no size is read back from the GPU."}
      sorted: {type: bool, default: true, doc: False takes ids in any order.}
    outputs:
      out: {legacy: Out}
    order: [x, segment_ids, pooltype]
    tags: [dynamic_shape]
    backward: segment_pool_grad
    size: num_segments
    batch: {axis: 0, shared: [segment_ids]}

  segment_pool_grad:
    doc: The gradient of segment_pool.
    inputs:
      x: {dtypes: *floats}
      segment_ids: {dtypes: *integers}
      out: {dtypes: *floats}
      out_grad: {dtypes: *floats}
    attrs:
      pooltype: {type: str, default: SUM}
      sorted: {type: bool, default: true}
    outputs:
      x_grad: {}
    order: [x, segment_ids, out, out_grad, pooltype]
    dispatch: out_grad
    tags: [backward]
    batch: {axis: 0, shared: [segment_ids]}

  index_add:
    doc: Add the slices of alpha * value to those of x that index names along an axis.
    inputs:
      x: {dtypes: *summable, legacy: X}
      index: {dtypes: *integers, legacy: Index}
      value: {dtypes: *summable, legacy: AddValue}
    attrs:
      axis: {type: int}
      alpha: {type: int | float, default: 1}
    outputs:
      out: {legacy: Out}
    order: [x, index, axis, value, alpha]
    tags: [inplace]
    backward: index_add_grad
    batch: {axis: axis, shared: [index]}
    autocast: promote

  index_add_grad:
    doc: The gradients of index_add, which are out_grad, and alpha times its slices at index.
    inputs:
      index: {dtypes: *integers}
      value: {dtypes: *inexact, no_need_buffer: true}
      out_grad: {dtypes: *inexact}
    attrs:
      axis: {type: int}
      alpha: {type: int | float, default: 1}
    outputs:
      x_grad: {}
      value_grad: {}
    dispatch: out_grad
    tags: [backward, view]
    batch: {axis: axis, shared: [index]}
    tangent: index_add
