// limit * tanh(x / limit), and its gradient from the result.
#pragma once

#include "paddle/extension.h"

template <class T> HOSTDEVICE T soft_clip(T x, T limit) { return limit * tanh(x / limit); }

template <class T> HOSTDEVICE T soft_clip_grad(T out, T out_grad, T limit) {
  return out_grad * (1 - out / limit * out / limit);
}

#ifdef PADDLE_WITH_CUDA
// It fills `result` with the op's result or, given `out_grad`, with its gradient.
void soft_clip_on_gpu(const paddle::Tensor& x, const paddle::Tensor* out_grad, float limit,
                      paddle::Tensor& result);
#endif
