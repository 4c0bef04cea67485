# Uses every key of format 1. Users have files like this one: it must always load, unedited.
format: 1
ops:
  scale:
    doc: Multiply by a factor and add the shifts.
    inputs:
      x: {dtypes: [float32, float64], legacy: X, doc: The values.}
      shifts: {list: true, optional: true}
    attrs:
      factor: {type: float, default: 1e-5, gt: 0, le: 100, legacy: scale, doc: The factor.}
      times: {type: int, default: 1, ge: 1, lt: 10, if_array: scale}
      axes: {type: "list[int]", default: [0], min_length: 1, max_length: 4}
      label: {type: str, default: null, nullable: true}
      exact: {type: bool, default: false}
      dtype: {type: dtype, default: float32}
    outputs:
      out: {legacy: Out, doc: The result.}
      extras: {list: true, optional: true}
    dispatch: x
    order: [x, factor, shifts, times, axes, label, exact, dtype]
    tags: [inplace]
    backward: scale_grad
    legacy: old_scale
  scale_grad:
    inputs:
      x: {no_need_buffer: true}
      out_grad: {}
    attrs:
      factor: {type: float}
    outputs:
      x_grad: {}
    dispatch: out_grad
    tags: [backward]
